// The report's page, offline or live.
import { frameChart, pointName } from "./chart.js";
import { NAME, table } from "./table.js";
import { DATA, count, counted, duration, element, faint, fill, key, list, percent, tile, warnings } from "./text.js";
import { frameTimeline } from "./timeline.js";

const { series, trees } = DATA;
const isLive = trees === null;
let report = DATA.figures.report;
let selected = null;

const chart = frameChart(series, select);
const timeline = frameTimeline();
const [opening, frameTitle, frameFacts, frameNote] = [element("div"), element("h2"), faint(""), element("p")];
const chartTitle = element("h2");
const status = element("span", { className: "badge", hidden: !isLive });

const meter = (share) => [percent(share), element("span", { className: "meter", style: `--share: ${100 * (share ?? 0)}%` })];
const time = (title, field) => ({ title, value: (row) => row[field], show: duration });
const perCall = (title, counter) => ({
  title: `${title}\nper call`,
  value: (row) => (row.statistics?.[counter] === undefined ? null : row.statistics[counter] / row.counted_calls),
  show: count,
});
const COSTS = [
  {
    title: "GPU time",
    value: (row) => row.estimated_total_ns ?? row.total_ns,
    show: (ns, row) => (row.estimated_total_ns === null ? "" : "~") + duration(ns),
  },
  time("Of that, a slow\nfirst call", "slow_first_call_ns"),
  { title: "Interval", value: (row) => row.estimated_interval_ns?.[1] ?? null, show: (_, row) => row.estimated_interval_ns?.map(duration).join(" to ") },
  { title: "Share", value: (row) => row.share, show: meter },
  { title: "Draws", value: (row) => (row.single_draws > row.calls ? row.single_draws : null), show: (draws) => (draws === null ? "–" : count(draws)) },
  { title: "Calls", value: (row) => row.calls, show: count },
  time("Median", "median_ns"),
  time("p95", "p95_ns"),
  time("Worst", "worst_ns"),
  time("Per\ninvocation", "ns_per_invocation"),
  perCall("Vertices", "input_assembly_vertices"),
  perCall("Mesh", "mesh_shader_invocations"),
  perCall("Fragments", "fragment_shader_invocations"),
  perCall("Compute", "compute_shader_invocations"),
];
const tables = {
  hitches: table("Hitches", [
    { title: "Frame", value: (row) => row.frame, show: frameButton },
    time("Interval", "interval_ns"),
    time("Typical", "typical_ns"),
    { title: "What differed", words: true, value: (row) => row.explanation },
  ]),
  phases: table("Phases", [
    { title: "From", value: (row) => row.first, show: frameButton },
    { title: "To frame", value: (row) => row.last },
    { title: "Median", value: (row) => row.interval.median_ns, show: duration },
    { title: "p95", value: (row) => row.interval.p95_ns, show: duration },
    { title: "GPU time", value: (row) => row.gpu_time?.median_ns, show: duration },
    { title: "Costliest pipeline", words: true, value: (row) => row.pipeline, show: (title) => title },
  ]),
  pipelines: table("Pipelines", [{ ...NAME, show: (_, row) => row.title }, ...COSTS, time("Compile", "compile_ns")]),
  passes: table("Passes", [NAME, ...COSTS]),
  labels: table("Labels", [NAME, ...COSTS]),
  queues: table("Queues", [
    NAME,
    { title: "Device", value: (row) => (report.devices.length > 1 ? row.device : null) },
    { title: "Busy", value: (row) => row.busy_share, show: meter },
    time("GPU time", "gpu_ns"),
    { title: "Batches", value: (row) => row.submissions, show: count },
  ]),
};

function frameButton(frame) {
  const onclick = () => select(frame).then(() => frameTitle.scrollIntoView({ block: "center", behavior: "smooth" }));
  return element("button", { onclick }, `Frame ${frame}`);
}

function timesTile(title, times) {
  const spread = times && `p95 ${duration(times.p95_ns)} · p99 ${duration(times.p99_ns)} · worst ${duration(times.worst_ns)}`;
  return tile(title, duration(times?.median_ns), spread ?? "no whole frame after start-up");
}

/** Where an iteration has several submits, the time of one submit says little. */
function paceTiles({ frames, iterations }) {
  if (iterations?.submits > 1) {
    const shape = `of ${count(iterations.submits)} submits each`;
    return [timesTile("Median iteration", iterations.interval), timesTile("Median GPU time", iterations.gpu_time), tile("Iterations", count(iterations.count), shape)];
  }
  const { fps } = frames;
  const isShown = fps && frames.ended_by.some((end) => end !== "submit");
  return [
    timesTile("Median frame interval", frames.interval),
    timesTile("Median GPU time", frames.gpu_time),
    isShown && tile("Mean FPS", fps.mean.toFixed(1), `1% low ${fps.low_1_percent.toFixed(1)} · 0.1% low ${fps.low_0_1_percent.toFixed(1)}`),
  ];
}

function showFigures(figures) {
  report = figures.report;
  const { frames, totals, calibration } = report;
  const devices = new Set(report.devices.map((it) => `${it.name}, ${it.driver_name} ${it.driver_info}`));
  const range = report.range && `, frames ${frames.first} to ${frames.last}`;
  document.title = `${report.program} · Tickline`;
  fill(status, report.complete ? "complete" : "live");
  fill(
    opening,
    element("h1", {}, report.program || "Waiting for the capture", range && faint(range), status),
    element("p", {}, faint([`Captured ${report.started} at level ${report.settings.level}`, ...devices].join(" · "))),
    report.note && element("p", {}, report.note),
    report.triggers.slice(0, 5).map(({ explanation, frame }) =>
      element("section", { className: "card trigger" }, element("h2", {}, explanation), frameButton(frame))),
    warnings(report.warnings),
    report.findings.map(({ kind, summary, evidence, frames }) =>
      element("section", { className: `card finding ${kind}` }, element("h2", {}, summary), list(evidence), frames.map(frameButton))),
    report.hints.map((hint) => element("p", {}, faint(hint))),
    element(
      "div",
      { className: "tiles" },
      paceTiles(report),
      tile("Frames", count(frames.count), frames.startup_ns === null ? "" : `start-up took ${duration(frames.startup_ns)}`),
      tile("Draws and dispatches", count(totals.single_draws + totals.dispatches), `${counted(totals.passes, "pass", "passes")} · ${counted(totals.barriers, "barrier", "barriers")}`),
      report.overhead && tile("Overhead", percent(report.overhead.share), `of the GPU time is the measuring (${report.overhead.method})`),
      tile("GPU clock", calibration.method, calibration.error_ns === null ? "" : `within ${duration(calibration.error_ns)} of the CPU's`),
    ),
  );
  const rows = { ...report, phases: report.phases.length > 1 ? report.phases : [] };
  Object.entries(tables).forEach(([name, { update }]) => update(rows[name], figures.rows[name]));
  fill(chartTitle, report.iterations?.submits > 1 ? "Iteration times" : "Frame times");
  chart.update({ hitches: new Set(report.hitches.map((hitch) => hitch.frame)) });
}

async function treeOf(frame) {
  if (isLive) return fetch(`frames/${frame}`).then((answer) => (answer.ok ? answer.json() : null), () => null);
  if (!(frame in trees)) return null;
  const packed = Uint8Array.from(atob(trees[frame]), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function whyMissing(frame) {
  if (isLive) return "This frame could not be read.";
  const held = Object.keys(trees).map(Number).sort((a, b) => Math.abs(a - frame) - Math.abs(b - frame));
  const command = element("code", {}, `tickline report CAPTURE --frames ${frame}`);
  const why = `To stay small, this page holds the timelines of ${counted(held.length, "frame", "frames")}. For this one, run `;
  return [why, command, " or use ", element("code", {}, "tickline view"), ". The nearest: ", held.slice(0, 1).map(frameButton)].flat();
}

async function select(frame) {
  selected = frame;
  chart.update({ selected });
  const tree = await treeOf(frame);
  if (selected !== frame) return;
  const at = series.frame.indexOf(frame);
  const hitch = report.hitches.find((hitch) => hitch.frame === frame);
  fill(frameTitle, `Frame ${frame}`);
  const [whole, ofTree] = series.is_by_iteration ? [`${pointName(series, at)}: `, null] : ["", tree?.interval_ns];
  const facts = `${whole}interval ${duration(ofTree ?? series.interval_ns[at])} · GPU time ${duration(series.gpu_ns[at])}`;
  fill(frameFacts, at < 0 && series.is_by_iteration ? null : facts);
  fill(frameNote, tree ? hitch && `A hitch: ${hitch.explanation}.` : whyMissing(frame));
  timeline.show(tree);
}

/** The worst hitch, or else a frame from the middle. */
function selectFirst() {
  const frames = isLive ? series.frame : Object.keys(trees).map(Number);
  const frame = report.hitches[0]?.frame ?? frames[Math.floor(frames.length / 2)];
  if (frame !== undefined) select(frame);
}

function addFrames(news) {
  const kept = series.frame.findLastIndex((frame) => frame < news.from) + 1;
  for (const column of ["frame", "interval_ns", "gpu_ns"]) series[column] = series[column].slice(0, kept).concat(news[column]);
  series.is_by_iteration = news.is_by_iteration;
  chart.update({});
  if (selected === null) selectFirst();
  else if (selected >= news.from) select(selected);
}

const bar = (...children) => element("div", { className: "bar" }, ...children);
const hint = (text) => element("span", { className: "faint end" }, text);
fill(
  document.querySelector("main"),
  opening,
  element(
    "section",
    { className: "card" },
    bar(
      chartTitle,
      [key("interval", "--accent"), key("GPU time", "--gpu"), key("hitch", "--bad")],
      series.stride > 1 && faint(`each bar is the longest of ${series.stride} frames or more`),
      hint("Click a frame · drag to zoom · double-click for all"),
    ),
    chart.canvas,
  ),
  element(
    "section",
    { className: "card", id: "frame" },
    bar(frameTitle, frameFacts, hint("Double-click a span, or Ctrl and the wheel, to zoom · drag to pan")),
    frameNote,
    timeline.canvas,
  ),
  Object.values(tables).map(({ node }) => node),
);
showFigures(DATA.figures);
selectFirst();
if (isLive) {
  const events = new EventSource("events");
  events.addEventListener("frames", (event) => addFrames(JSON.parse(event.data)));
  events.addEventListener("figures", (event) => showFigures(JSON.parse(event.data)));
  events.onerror = () => fill(status, "disconnected");
}
