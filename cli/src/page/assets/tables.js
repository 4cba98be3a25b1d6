// The report's tables, of the whole capture or of a range.
import { frameLink, linked, rangeLink, rowLink, rowNamed } from "./links.js";
import { askedRange, coveredBy, rowsWithin, timeOf } from "./range.js";
import { COST_TABLES, capture, courseOf, frameLimits } from "./source.js";
import { table } from "./table.js";
import { count, duration, element, faint, percent } from "./text.js";

/** @template Row @param {string} title @param {(row: Row) => Maybe<number>} value @param {(value: Maybe<number>) => Child} format @returns {Column<Row>} */
const figure = (title, value, format) => ({ title, value, show: (row) => format(value(row)) });
/** @template Row @param {string} title @param {(row: Row) => string} text @param {(row: Row) => Child} [show] @returns {Column<Row>} */
const words = (title, text, show) => ({ title, words: true, value: (row) => text(row) || null, text, show });
/** @param {Maybe<number>} share */
const meter = (share) => [percent(share), element("span", { className: "meter", style: `--share: ${100 * (share ?? 0)}%` })];
/** @param {string} title @param {string} counter @returns {Column<CostRow>} */
const perCall = (title, counter) => figure(`${title}\nper call`, (row) => row.statistics?.[counter] && row.statistics[counter] / (row.counted_calls ?? 1), count);
/** @param {CostRow} row */
const placeOf = (row) => (row.id || !row.place ? "" : ` in ${row.place}`);
/** @param {Maybe<number>} rate */
const oneDecimal = (rate) => rate?.toFixed(1) ?? "–";

/** @type {Column<CostRow>[]} */
export const COST_COLUMNS = [
  words("Name", (row) => (row.title ?? row.name) + placeOf(row), (row) => [rowLink(row), faint(placeOf(row))]),
  { title: "GPU time", value: timeOf, show: (row) => (row.estimated_total_ns === null ? "" : "~") + duration(timeOf(row)) },
  figure("Of that, a slow\nfirst call", (row) => row.slow_first_call_ns, duration),
  { title: "Interval", value: (row) => row.estimated_interval_ns?.[1], show: (row) => row.estimated_interval_ns?.map(duration).join(" to ") },
  figure("Share", (row) => row.share, meter),
  figure("Draws", (row) => ((row.single_draws ?? 0) > row.calls ? row.single_draws : null), count),
  figure("Calls", (row) => row.calls, count),
  figure("Median", (row) => row.median_ns, duration),
  figure("p95", (row) => row.p95_ns, duration),
  figure("Worst", (row) => row.worst_ns, duration),
  figure("Per\ninvocation", (row) => row.ns_per_invocation, duration),
  perCall("Vertices", "input_assembly_vertices"),
  perCall("Mesh", "mesh_shader_invocations"),
  perCall("Fragments", "fragment_shader_invocations"),
  perCall("Compute", "compute_shader_invocations"),
  { title: "Compile", value: (row) => row.compile_ns, show: (row) => (row.compile_blocked ? "up to " : "") + duration(row.compile_ns) },
];

/** @type {Column<Hitch>[]} */
const HITCH_COLUMNS = [
  { title: "Frame", value: (row) => row.frame, text: (row) => `Frame ${row.frame}`, show: (row) => frameLink(row.frame) },
  { title: "Iteration", value: (row) => row.iteration },
  { title: "Time of day", value: (row) => row.time_of_day },
  figure("Interval", (row) => row.interval_ns, duration),
  figure("Typical", (row) => row.typical_ns, duration),
  words("What differed", (row) => row.explanation, (row) => linked(row.explanation)),
];

/** @type {Column<Phase>[]} */
const PHASE_COLUMNS = [
  { title: "Frames", words: true, value: (row) => row.first, show: rangeLink },
  figure("Median", (row) => row.interval.median_ns, duration),
  figure("p95", (row) => row.interval.p95_ns, duration),
  figure("GPU time", (row) => row.gpu_time?.median_ns, duration),
  figure("FPS", (row) => row.fps?.mean, oneDecimal),
  figure("1% low", (row) => row.fps?.low_1_percent, oneDecimal),
  words("Costliest pipeline", (row) => row.pipeline ?? "", ({ pipeline }) => {
    const row = rowNamed(pipeline ?? "");
    return row ? rowLink(row) : pipeline;
  }),
];

/** @type {Record<string, string>} */
const STAGE_NAMES = { startup: "Start-up", lead_in: "Before the iterations", iterations: "The iterations", after: "After them" };
/** @type {Column<Stage>[]} */
const STAGE_COLUMNS = [
  { title: "Stage", words: true, value: (row) => STAGE_NAMES[row.stage] },
  { title: "Frames", value: (row) => row.first, show: rangeLink },
  figure("Time", (row) => row.time_ns, duration),
  figure("GPU time", (row) => row.gpu_ns, duration),
];

/** @type {Column<QueueRow>[]} */
const QUEUE_COLUMNS = [
  words("Name", (row) => row.name),
  { title: "Device", value: (row) => (capture.figures.report.devices.length > 1 ? row.device : null) },
  figure("Busy", (row) => row.busy_share, meter),
  figure("GPU time", (row) => row.gpu_ns, duration),
  figure("Batches", (row) => row.submissions, count),
];

/** @param {string} title @returns {Column<ThreadRow>} */
const stateColumn = (title) => figure(title, ({ states_ns, watched_ns }) => states_ns[title.toLowerCase()] / watched_ns || null, percent);
/** @type {Column<ThreadRow>[]} */
const THREAD_COLUMNS = [
  words("Name", (row) => `${row.name} ${row.id}`),
  ...["Running", "Preempted", "Sleeping", "Disk", "Pipe", "Lock", "Waiting", "Events", "Unknown"].map(stateColumn),
];

/** @type {Column<FunctionRow>[]} */
const FUNCTION_COLUMNS = [
  words("Name", (row) => [row.name, ...row.callers].join(" ← "), (row) => [row.name, faint(row.callers.map((name) => ` ← ${name}`))]),
  figure("Own time", (row) => row.self_ns, duration),
  figure("Share", (row) => row.share, meter),
  figure("With callees", (row) => row.total_ns, duration),
  words("Thread", (row) => row.thread),
];

const TABLES = {
  hitches: table("Hitches", HITCH_COLUMNS, (row) => String(row.frame)),
  phases: table("Phases", PHASE_COLUMNS, (row) => String(row.first)),
  stages: table("Stages", STAGE_COLUMNS, (row) => row.stage),
  pipelines: table("Pipelines", COST_COLUMNS, (row) => row.key),
  passes: table("Passes", COST_COLUMNS, (row) => row.key),
  labels: table("Labels", COST_COLUMNS, (row) => row.key),
  queues: table("Queues", QUEUE_COLUMNS, (row) => `${row.device} ${row.name}`),
  threads: table("Threads", THREAD_COLUMNS, (row) => String(row.id)),
  functions: table("Functions", FUNCTION_COLUMNS, (row) => row.name),
};
export const tableNodes = Object.values(TABLES).map(({ node }) => node);

export async function showTables() {
  const range = askedRange();
  const course = range && (await courseOf(range));
  if (String(range) !== String(askedRange())) return;
  const { report, rows, hitch_frames } = capture.figures;
  const ofWhole = range ? "of the whole capture" : "";
  /** @param {number} frame */
  const isWanted = (frame) => !range || (range[0] <= frame && frame <= range[1]);
  const [hitches, allHitches] = [report.hitches.filter((it) => isWanted(it.frame)), hitch_frames.filter(isWanted).length];
  const cut = allHitches > hitches.length ? `the worst ${count(hitches.length)} of ${count(allHitches)}; the chart marks all` : count(allHitches);
  TABLES.hitches.update(hitches, cut + (range ? ` in frames ${range.join(" to ")}` : ""));
  TABLES.phases.update(report.phases.length > 1 ? report.phases : [], ofWhole);
  TABLES.stages.update(report.iterations && report.iterations.submits > 1 ? report.iterations.stages : [], ofWhole);
  for (const name of COST_TABLES) {
    const first = rows[name] > report[name].length ? `the first ${count(report[name].length)} of ${count(rows[name])}; --json has all` : "";
    if (range && course) {
      const [from, to] = coveredBy(course, range);
      const covered = `frames ${from} to ${Math.min(to, frameLimits()?.[1] ?? to)}`;
      const nearest = course.frames_per_stretch > 1 ? ", the nearest that this page holds" : "";
      TABLES[name].update(rowsWithin(course, range, report[name]), [covered + nearest, first].filter(Boolean).join("; "));
    } else TABLES[name].update(report[name], first || ofWhole);
  }
  TABLES.queues.update(report.queues, ofWhole);
  TABLES.threads.update(report.threads, ofWhole);
  TABLES.functions.update(report.functions, ofWhole);
}
