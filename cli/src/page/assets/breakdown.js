// The usual frame as a tree, beside its parts over the frames.
import { pictureColumn } from "./pictures.js";
import { askedRange } from "./range.js";
import { accountOf, isLive } from "./source.js";
import { stackedChart } from "./stacked.js";
import { tableView } from "./table.js";
import { element } from "./text.js";

/** The server adds up the whole capture for the chart, so a live page asks for that only now and then. */
const LEAST_PAUSE_MS = 3000;
const PAUSE_OVER_WORK = 10;

const treeView = tableView("breakdown", pictureColumn);
const stacked = stackedChart();
export const breakdownNode = element("div", { className: "beside", hidden: true }, treeView.node, stacked.node);
let stackedRange = "";
let nextStackingAt = 0;
let stackingTimer = 0;

/** @param {Table} table */
async function showStacks(table) {
  const [range, began] = [askedRange(), performance.now()];
  stackedRange = String(range);
  nextStackingAt = Infinity;
  const account = await accountOf(range);
  if (account && stackedRange === String(range)) stacked.update(account, range, table.rows.filter((row) => row.parent === null).map((row) => row.key));
  nextStackingAt = performance.now() + Math.max(LEAST_PAUSE_MS, PAUSE_OVER_WORK * (performance.now() - began));
}

/** @param {Table | undefined} table */
export function showBreakdown(table) {
  const range = String(askedRange());
  breakdownNode.hidden = !table;
  treeView.update(table, range);
  clearTimeout(stackingTimer);
  if (!table) return;
  const pause = isLive && range === stackedRange ? Math.min(nextStackingAt - performance.now(), 10 * LEAST_PAUSE_MS) : 0;
  stackingTimer = setTimeout(showStacks, pause, table);
}
