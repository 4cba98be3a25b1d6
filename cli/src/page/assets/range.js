// The chosen range of frames, and its frame times.
import { askedPair } from "./address.js";
import { frameLink } from "./links.js";
import { timesTile } from "./opening.js";
import { capture } from "./source.js";
import { count, countBelow, duration, element, faint, frameRate, tile } from "./text.js";

/** @returns {Pair | null} */
export function askedRange() {
  const range = askedPair("range");
  return range && range[1] >= 0 ? [Math.max(0, Math.floor(range[0])), Math.floor(range[1])] : null;
}

/** @param {string} name @param {number[]} sorted */
function percentilesTile(name, sorted) {
  return sorted.length > 0 && timesTile(name, [0.5, 0.95, 0.99, 1].map((share) => duration(sorted[Math.ceil(share * sorted.length) - 1])));
}

/** @param {number[]} sorted are the frames' intervals */
function frameRateTile(sorted) {
  const [mean, low, lowest] = [1, 100, 1000].map((oneIn) => {
    const slowest = sorted.slice(-Math.max(1, Math.floor(sorted.length / oneIn)));
    return (1e9 * slowest.length) / slowest.reduce((sum, ns) => sum + ns, 0);
  });
  return Number.isFinite(mean) && tile("Mean FPS", frameRate(mean), `1% low ${frameRate(low)} · 0.1% low ${frameRate(lowest)}`);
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
  const longest = intervals.at(-1);
  const slowest = longest === undefined ? null : series.frame[series.interval_ns.indexOf(longest, from)];
  return [
    percentilesTile("Interval", intervals),
    percentilesTile("GPU time", gpuTimes),
    figures.has_frame_rate && frameRateTile(intervals),
    tile(figures.numbered === "frame" ? "Hitches" : "Stalls", count(hitches), `in ${count(intervals.length)} whole ${figures.unit}s`),
    slowest !== null && tile("Slowest", frameLink(slowest, `${figures.numbered} ${slowest}`), `with ${duration(longest)}`),
  ];
}
