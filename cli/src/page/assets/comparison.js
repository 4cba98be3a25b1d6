// The comparison's page.
import { NAME, table } from "./table.js";
import { DATA, count, counted, duration, element, faint, fill, key, percent, tile, warnings } from "./text.js";

const [PLOT_WIDTH, PLOT_HEIGHT, PLOT_INSET] = [170, 26, 6];

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  return fill(node, ...children);
}

/** A dot for each run, the old above the new. The scale is never finer than the margin, so that noise looks like noise. */
function plot(runs, margin) {
  const all = [...runs.old, ...runs.new];
  const [least, most] = [Math.min(...all), Math.max(...all)];
  const [middle, range] = [(least + most) / 2, Math.max(most - least, 2 * margin * most, 1)];
  const x = (ns) => PLOT_WIDTH / 2 + ((ns - middle) / range) * (PLOT_WIDTH - 2 * PLOT_INSET);
  const side = (times, y, colour) => [
    shape("line", { x1: 0, x2: PLOT_WIDTH, y1: y, y2: y, stroke: "var(--line)" }),
    ...times.map((ns) => shape("circle", { cx: x(ns), cy: y, r: 4, fill: `var(${colour})`, opacity: 0.6 }, shape("title", {}, duration(ns)))),
  ];
  return shape("svg", { width: PLOT_WIDTH, height: PLOT_HEIGHT }, side(runs.old, 7, "--accent"), side(runs.new, 19, "--gpu"));
}

const ratio = (value) => value?.toFixed(3) ?? "–";
const interval = (row) => (row.low === null ? "–" : `${ratio(row.low)} to ${ratio(row.high)}`);
const sides = (pick, show) => ["old", "new"].map((side) => ({ title: side === "old" ? "Old" : "New", value: (row) => pick(row, side), show }));

function changeColumns(margin) {
  return [
    NAME,
    ...sides((row, side) => row[`${side}_ns`], duration),
    { title: "Runs", value: (row) => row.ratio, show: (_, row) => plot(row.runs_ns, margin) },
    { title: "Ratio", value: (row) => row.ratio, show: ratio },
    { title: "95% interval", value: (row) => row.low, show: (_, row) => interval(row) },
    { title: "Effect", value: (row) => row.effect_ns, show: (ns) => (ns > 0 ? "+" : "") + duration(ns) },
    { title: "Verdict", value: (row) => row.verdict, show: (verdict) => element("span", { className: verdict }, verdict) },
    { title: "Work", value: (row) => row.same_work, show: (same) => (same === null ? "–" : same ? "same" : "other") },
    { title: "Matched by", value: (row) => row.matched_by?.replaceAll("_", " "), show: (how) => how },
  ];
}

function details({ unit, pipelines, only_old, only_new }) {
  const what = { title: "What", words: true, value: (row) => row.what };
  const work = pipelines.filter((row) => row.same_work === false).flatMap(({ title: name, work }) =>
    Object.entries(work).filter(([, both]) => both.old !== both.new).map(([figure, both]) => ({ name, what: figure.replaceAll("_", " "), ...both })));
  const statistics = pipelines.flatMap((row) =>
    (row.shader_statistics ?? []).map((own) => ({ ...own, name: row.title, what: `${own.executable}: ${own.name}` })));
  const alone = [NAME, { title: "Kind", value: (row) => row.kind }, { title: `Per ${unit}`, value: (row) => row.frame_ns, show: duration }];
  return [
    table(`Other work per ${unit}`, [NAME, what, ...sides((row, side) => row[side], (amount) => amount.toLocaleString("en-US"))]).update(work),
    table("Shader statistics", [NAME, what, ...sides((row, side) => row[side], String)]).update(statistics),
    table("Compile times", [NAME, ...sides((row, side) => row.compile_ns[side], duration)]).update(pipelines),
    table("Only in the old", alone).update(only_old),
    table("Only in the new", alone).update(only_new),
  ];
}

function section(comparison) {
  const { old, frame, margin } = comparison;
  const side = (it, colour) => element("p", {}, key(it.name, colour), faint(`: ${counted(it.runs, "run", "runs")} on ${it.drivers.join(" and ")}`));
  const tally = (verdict) => count(comparison.pipelines.filter((row) => row.verdict === verdict).length);
  const columns = changeColumns(margin);
  const unit = comparison.unit === "frame" ? "Frame" : "Iteration";
  const frames = [{ name: "GPU time", ...frame }, { name: "Interval", ...comparison.frame_interval }];
  return element(
    "article",
    { style: "margin-bottom: 40px" },
    element("h1", {}, `${comparison.new.name} against ${old.name}`),
    side(old, "--accent"),
    side(comparison.new, "--gpu"),
    warnings(comparison.warnings),
    element(
      "div",
      { className: "tiles" },
      tile(`${unit}'s GPU time`, `${frame.verdict}`, `ratio ${ratio(frame.ratio)} · ${interval(frame)}`),
      tile("Slower pipelines", tally("slower"), "proven, allowing for their number"),
      tile("Faster pipelines", tally("faster"), "proven, allowing for their number"),
      tile("The same", tally("same"), `shown to be within ${percent(margin)}`),
      tile("Inconclusive", tally("inconclusive"), "more runs may decide them"),
    ),
    table(unit, columns).update(frames),
    table("Pipelines", columns).update(comparison.pipelines),
    table("Passes", columns).update(comparison.passes),
    table("Labels", columns).update(comparison.labels),
    details(comparison),
  );
}

document.title = `${DATA.map((comparison) => comparison.new.name).join(", ")} against ${DATA[0].old.name} · Tickline`;
fill(document.querySelector("main"), DATA.map(section));
