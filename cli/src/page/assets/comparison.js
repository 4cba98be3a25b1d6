// The comparison's page. The tool words all of it, so that it says what the terminal does.
import { table } from "./table.js";
import { DATA, MAIN, duration, element, faint, fill, key, warnings } from "./text.js";

const COMPARISONS = /** @type {Sections[]} */ (DATA);
const [PLOT_WIDTH, PLOT_HEIGHT, PLOT_INSET] = [100, 26, 6];

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, String(value)));
  return fill(node, children);
}

/**
 * A dot for each run, the old above the new. The scale is never finer than the margin, so that noise looks like noise.
 * @param {{ old: number[], new: number[] }} runs @param {number} margin
 */
function plot(runs, margin) {
  const all = [...runs.old, ...runs.new];
  const [least, most] = [Math.min(...all), Math.max(...all)];
  const [middle, range] = [(least + most) / 2, Math.max(most - least, 2 * margin * most, 1)];
  /** @param {number} ns */
  const x = (ns) => PLOT_WIDTH / 2 + ((ns - middle) / range) * (PLOT_WIDTH - 2 * PLOT_INSET);
  /** @param {number[]} times @param {number} y @param {string} colour */
  const side = (times, y, colour) => [
    shape("line", { x1: 0, x2: PLOT_WIDTH, y1: y, y2: y, stroke: "var(--line)" }),
    times.map((ns) => shape("circle", { cx: x(ns), cy: y, r: 4, fill: `var(${colour})`, opacity: 0.6 }, shape("title", {}, duration(ns)))),
  ];
  return shape("svg", { width: PLOT_WIDTH, height: PLOT_HEIGHT }, side(runs.old, 7, "--accent"), side(runs.new, 19, "--gpu"));
}

/** @param {Sections["tables"][number]} source @param {number} margin @returns {Column<Line>[]} */
function columnsOf(source, margin) {
  /** @param {Line} line */
  const place = (line) => line.place && ` in ${line.place}`;
  /** @type {Column<Line>[]} */
  const cells = source.columns.map(([title], at) => ({
    title: title[0].toUpperCase() + title.slice(1),
    value: (line) => line.cells[at].number ?? line.cells[at].text,
    show: (line) => element("span", { className: (title === "verdict" && line.verdict) || "" }, line.cells[at].text ?? "–"),
  }));
  return [
    { title: "Name", words: true, value: (line) => line.name, text: (line) => line.name + place(line), show: (line) => [line.name, faint(place(line))] },
    ...cells,
    { title: "Runs", value: (line) => line.runs_ns?.new.length, show: (line) => line.runs_ns && plot(line.runs_ns, margin) },
  ];
}

/** @param {Sections} sections @param {number} index */
function article(sections, index) {
  const tables = sections.tables.map((source) => {
    const id = source.title.toLowerCase().replace(/\W+/g, "-") + (index > 0 ? `-${index + 1}` : "");
    return table(source.title, columnsOf(source, sections.margin), (line) => `${line.place} ${line.name}`, id).update(source.lines);
  });
  return element(
    "article",
    {},
    element("h1", {}, sections.title),
    element("p", {}, key(`Old is ${sections.sides[0]}`, "--accent")),
    element("p", {}, key(`New is ${sections.sides[1]}`, "--gpu")),
    warnings(sections.warnings),
    element("section", { className: "card finding" }, element("h2", {}, sections.conclusion), element("p", {}, faint(sections.legend))),
    tables,
  );
}

document.title = `${COMPARISONS.map((it) => it.title).join(", ")} · Tickline`;
fill(MAIN, COMPARISONS.map(article));
