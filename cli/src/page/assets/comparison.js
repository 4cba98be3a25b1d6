// The comparison's page. The tool words all of it, so that it says what the terminal does.
import { conclusionCard } from "./links.js";
import { tableView } from "./table.js";
import { DATA, MAIN, duration, element, faint, fill, key, warnings } from "./text.js";

const COMPARISONS = /** @type {{ documents: ReportDocument[], margin: number }} */ (DATA);
const [PLOT_WIDTH, PLOT_HEIGHT, PLOT_INSET] = [100, 26, 6];

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, String(value)));
  return fill(node, children);
}

/**
 * A dot for each run, the old above the new. The scale is never finer than the margin, so that noise looks like noise.
 * @param {number[][]} runs @param {number} margin
 */
function plot(runs, margin) {
  const all = runs.flat();
  const [least, most] = [Math.min(...all), Math.max(...all)];
  const [middle, range] = [(least + most) / 2, Math.max(most - least, 2 * margin * most, 1)];
  /** @param {number} ns */
  const x = (ns) => PLOT_WIDTH / 2 + ((ns - middle) / range) * (PLOT_WIDTH - 2 * PLOT_INSET);
  /** @param {number[]} times @param {number} y @param {string} colour */
  const side = (times, y, colour) => [
    shape("line", { x1: 0, x2: PLOT_WIDTH, y1: y, y2: y, stroke: "var(--line)" }),
    times.map((ns) => shape("circle", { cx: x(ns), cy: y, r: 4, fill: `var(${colour})`, opacity: 0.6 }, shape("title", {}, duration(ns)))),
  ];
  return shape("svg", { width: PLOT_WIDTH, height: PLOT_HEIGHT }, side(runs[0], 7, "--accent"), side(runs[1], 19, "--gpu"));
}

/** @param {Table} table */
function runsColumn(table) {
  /** @param {Row} row */
  const show = (row) => row.runs_ns && plot(row.runs_ns, COMPARISONS.margin);
  return table.rows.some((row) => row.runs_ns) ? [{ title: "Runs", words: false, value: (/** @type {Row} */ row) => row.runs_ns?.[1].length, show }] : [];
}

/** @param {ReportDocument} comparison @param {number} index */
function article({ title, subtitles, warnings: caveats, conclusions, tables, notes }, index) {
  return element(
    "article",
    {},
    element("h1", {}, title),
    subtitles.map((side, at) => element("p", {}, key(side, at === 0 ? "--accent" : "--gpu"))),
    warnings(caveats),
    conclusions.map(conclusionCard),
    tables.map((table) => tableView(table.id + (index > 0 ? `-${index + 1}` : ""), runsColumn).update(table)),
    notes.map((note) => element("p", {}, faint(note))),
  );
}

document.title = `${COMPARISONS.documents.map((it) => it.title).join(", ")} · Tickline`;
fill(MAIN, COMPARISONS.documents.map(article));
