// Works out the figures of a range of frames.
import { askedPair } from "./address.js";
import { fpsTile, timesTile } from "./opening.js";
import { capture } from "./source.js";
import { count, countBelow, element, faint, tile } from "./text.js";

/** @returns {Pair | null} */
export function askedRange() {
  const range = askedPair("range");
  return range && range[1] >= 0 ? [Math.max(0, Math.floor(range[0])), Math.floor(range[1])] : null;
}

/** @param {number[]} sorted @returns {Percentiles | null} */
function percentilesOf(sorted) {
  const [median_ns, p95_ns, p99_ns, worst_ns] = [0.5, 0.95, 0.99, 1].map((share) => sorted[Math.ceil(share * sorted.length) - 1]);
  return sorted.length > 0 ? { median_ns, p95_ns, p99_ns, worst_ns } : null;
}

/** @param {number[]} sorted @returns {Fps | null} */
function fpsOf(sorted) {
  const [mean, low_1_percent, low_0_1_percent] = [1, 100, 1000].map((oneIn) => {
    const slowest = sorted.slice(-Math.max(1, Math.floor(sorted.length / oneIn)));
    return (1e9 * slowest.length) / slowest.reduce((sum, ns) => sum + ns, 0);
  });
  return Number.isFinite(mean) ? { mean, low_1_percent, low_0_1_percent } : null;
}

/** As in the report, start-up and a frame without an end count in no percentile. @param {Pair} range */
export function rangeTiles([first, last]) {
  const { series, figures } = capture;
  const hitches = countBelow(figures.hitch_frames, last + 1) - countBelow(figures.hitch_frames, first);
  if (series.stride > 1) {
    return element("p", {}, faint(`The chart has too few of the frames for percentiles. \`tickline report CAPTURE --frames ${first}..${last}\` has those.`));
  }
  const [from, to] = [countBelow(series.frame, Math.max(1, first)), countBelow(series.frame, last + 1)];
  const [intervals, gpuTimes] = [series.interval_ns, series.gpu_ns].map((times) => {
    const known = times.slice(from, to).filter((ns, at) => ns !== null && series.interval_ns[from + at] !== null);
    return [...Float64Array.from(known, Number).sort()];
  });
  const unit = series.is_by_iteration ? "iteration" : "frame";
  return [
    timesTile(`Median ${unit} interval`, percentilesOf(intervals)),
    timesTile("Median GPU time", percentilesOf(gpuTimes)),
    fpsTile(fpsOf(intervals)),
    tile("Hitches", count(hitches), `in ${count(intervals.length)} whole ${unit}s`),
  ];
}

/** Gives each stretch's first frame, with the amount in it. @param {Course} course @param {Columns | undefined} columns @param {(frame: number, amount: Amount) => void} visit */
export function eachStretch(course, columns, visit) {
  let frame = 0;
  columns?.step.forEach((step, at) => {
    frame += step * course.frames_per_stretch;
    visit(frame, { calls: columns.calls[at], timed_calls: columns.timed_calls[at], ns: columns.ns[at] });
  });
}

/** Widens a range to whole stretches. @param {Course} course @param {Pair} range @returns {Pair} */
export function coveredBy({ frames_per_stretch: length }, [first, last]) {
  return [first - (first % length), last - (last % length) + length - 1];
}

/** Gives a row for a part of another's calls. A sampled part is scaled up as the whole was. @param {CostRow} row @param {Amount} amount @returns {CostRow} */
export function partOf({ key, id, name, title, place, ...whole }, { calls, timed_calls, ns }) {
  const isScaled = whole.estimated_total_ns !== null && timed_calls > 0;
  const correction = ((whole.estimated_total_ns ?? 0) / whole.calls) / ((whole.total_ns || 1) / whole.timed_calls);
  return { key, id, name, title, place, calls, timed_calls, total_ns: timed_calls > 0 ? ns : null, estimated_total_ns: isScaled ? (correction * ns * calls) / timed_calls : null };
}

/** @param {CostRow} row */
export const timeOf = (row) => row.estimated_total_ns ?? row.total_ns;
/** @param {CostRow[]} rows */
export const costliestFirst = (rows) => rows.sort((a, b) => (timeOf(b) ?? 0) - (timeOf(a) ?? 0));

/** @param {Course} course @param {Pair} range @param {CostRow[]} rows */
export function rowsWithin(course, range, rows) {
  const [first, last] = coveredBy(course, range);
  /** @param {Columns | undefined} columns */
  const sum = (columns) => {
    const total = { calls: 0, timed_calls: 0, ns: 0 };
    eachStretch(course, columns, (frame, { calls, timed_calls, ns }) => {
      if (first <= frame && frame <= last) Object.assign(total, { calls: total.calls + calls, timed_calls: total.timed_calls + timed_calls, ns: total.ns + ns });
    });
    return total;
  };
  const parts = rows.map((row) => partOf(row, sum(course.rows[row.key]))).filter((row) => row.calls > 0);
  const isSampled = parts.some((row) => row.estimated_total_ns !== null);
  const wholeNs = isSampled ? parts.reduce((all, row) => all + (timeOf(row) ?? 0), 0) : sum(course.batches).ns;
  // A pass or a label may take in idle time, which is no share of the GPU's work.
  for (const row of parts) row.share = row.id && row.total_ns !== null && wholeNs > 0 ? (timeOf(row) ?? 0) / wholeNs : null;
  return costliestFirst(parts);
}
