// The report's tables, of the whole capture or of a range.
import { coveredBy, tablesWithin } from "./account.js";
import { showBreakdown } from "./breakdown.js";
import { pictureColumn, showPictures } from "./pictures.js";
import { askedRange } from "./range.js";
import { accountOf, capture, frameLimits, loadPictures } from "./source.js";
import { tableList } from "./table.js";
import { count } from "./text.js";

const tables = tableList(pictureColumn);
export const tablesNode = tables.node;

/** @param {Table} table @param {Pair | null} range @returns {Table} */
function hitchesWithin(table, range) {
  /** @param {number} frame */
  const isWanted = (frame) => !range || (range[0] <= frame && frame <= range[1]);
  const rows = table.rows.filter((it) => isWanted(Number(it.link?.frame)));
  const all = capture.figures.hitch_frames.filter(isWanted).length;
  const number = all > rows.length ? `the worst ${count(rows.length)} of ${count(all)}; the chart marks all` : count(all);
  return { ...table, rows, remark: number + (range ? ` in ${capture.figures.numbered}s ${range.join(" to ")}` : "") };
}

/** @param {Account} account @param {Pair} range @returns {Table[]} */
function costsWithin(account, range) {
  const covered = coveredBy(account, range);
  const nearest = String(covered) === String(range) ? "" : ", the nearest that this page holds";
  const frames = `${capture.figures.numbered}s ${covered[0]} to ${Math.min(covered[1], frameLimits()?.[1] ?? Infinity)}${nearest}`;
  return tablesWithin(account, covered).map((it) => ({ ...it, remark: it.remark ? `${it.remark}, from ${frames}` : frames }));
}

/** @param {(update: () => void) => void} [apply] runs the change to the page */
export async function showTables(apply = (update) => update()) {
  const range = askedRange();
  const account = range && (await accountOf(range));
  await loadPictures();
  if (String(range) !== String(askedRange())) return;
  const { overview, resources, tables: ofWhole } = capture.figures.document;
  /** @param {Table} table */
  const asWhole = (table) => (range ? { ...table, remark: "of the whole capture" } : table);
  const leading = overview.filter((it) => it.id !== "percentiles").map((it) => (it.id === "hitches" ? hitchesWithin(it, range) : asWhole(it)));
  const costs = range && account ? costsWithin(account, range) : ofWhole.map(asWhole);
  const tree = costs.find((it) => it.id === "breakdown");
  apply(() => {
    showBreakdown(tree);
    showPictures();
    tables.update([...leading, ...costs.filter((it) => it !== tree), ...resources.map(asWhole)], String(range));
  });
}
