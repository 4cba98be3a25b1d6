// The top of the page: what was captured, the findings and the main figures.
import { frameLink, linked } from "./links.js";
import { capture, isLive } from "./source.js";
import { count, counted, duration, element, faint, list, percent, refill, tile, warnings } from "./text.js";

const MOST_TRIGGERS = 5;

const heading = element("header");
const standingNotice = element("p", { id: "notice", role: "alert", hidden: true });
// A live page gives its findings a fixed height, so that the chart stays where it is.
const findings = element("div", { id: "findings", className: isLive ? "steady" : "" });
const mainTiles = element("div", { className: isLive ? "tiles steady" : "tiles", id: "figures" });
export const opening = [standingNotice, heading, findings, mainTiles];

/** @param {string} title @param {Maybe<Percentiles>} times */
export function timesTile(title, times) {
  const spread = times && `p95 ${duration(times.p95_ns)} · p99 ${duration(times.p99_ns)} · worst ${duration(times.worst_ns)}`;
  return tile(title, duration(times?.median_ns), spread ?? "no whole frame after start-up");
}

/** Submits are no frames that anybody sees. @param {Maybe<Fps>} fps */
export function fpsTile(fps) {
  const isPresenting = capture.figures.report.frames.ended_by.some((end) => end !== "submit");
  return fps && isPresenting && tile("Mean FPS", fps.mean.toFixed(1), `1% low ${fps.low_1_percent.toFixed(1)} · 0.1% low ${fps.low_0_1_percent.toFixed(1)}`);
}

/** Where an iteration has several submits, the time of one submit says little. @param {CaptureReport} report */
function paceTiles({ frames, iterations }) {
  if (iterations && iterations.submits > 1) {
    const shape = `of ${count(iterations.submits)} submits each`;
    return [timesTile("Median iteration", iterations.interval), timesTile("Median GPU time", iterations.gpu_time), tile("Iterations", count(iterations.count), shape)];
  }
  return [timesTile("Median frame interval", frames.interval), timesTile("Median GPU time", frames.gpu_time), fpsTile(frames.fps)];
}

/** @param {CaptureReport} report */
function whatIsMissing({ totals, settings, pipelines }) {
  if (totals.submissions === 0) {
    return capture.standing.state === "live"
      ? "The capture has no GPU work yet."
      : "The capture has no GPU work. The program ended before it had submitted any, or the file was cut short. `tickline run` says how far the layer got.";
  }
  const isCoarse = pipelines.every((it) => it.total_ns === null) && ["timing", "structure"].includes(settings.level ?? "");
  return isCoarse && `The level "${settings.level}" times no single draw or dispatch, so no pipeline has a time. Capture without --level, or with --budget 2%, to get those.`;
}

export function showStanding() {
  const { figures: { report }, standing, isConnected } = capture;
  const state = isConnected || standing.state !== "live" ? standing.state : "disconnected";
  const text = isConnected ? standing.notice : "`tickline view` has stopped. The page keeps what it has, and can load nothing more.";
  const devices = new Set(report.devices.map((it) => `${it.name}, ${it.driver_name} ${it.driver_info}`));
  const range = report.range && `, frames ${report.frames.first} to ${report.frames.last}`;
  const facts = [report.started && `Captured ${report.started}`, report.settings.level && `level ${report.settings.level}`, ...devices];
  document.title = `${report.program || "No capture"} · Tickline`;
  refill(
    heading,
    element("h1", {}, report.program || "An empty capture", range && faint(range), state && element("span", { className: `badge ${state}` }, state)),
    element("p", {}, faint(facts.filter(Boolean).join(" · "))),
    report.note && element("p", {}, report.note),
  );
  refill(standingNotice, text);
  standingNotice.hidden = !text;
}

export function showOpening() {
  const { report } = capture.figures;
  const { frames, totals, calibration, overhead } = report;
  const missing = whatIsMissing(report);
  refill(
    findings,
    element("div", {}, report.triggers.slice(0, MOST_TRIGGERS).map((it) => element("section", { className: "card trigger" }, element("h2", {}, linked(it.explanation))))),
    element("div", {}, warnings([...(missing ? [missing] : []), ...report.warnings].map(linked))),
    element("div", {}, report.findings.map(({ kind, summary, evidence, frames: cited }) => {
      const unlinked = cited.filter((frame) => ![summary, ...evidence].some((it) => new RegExp(`rame ${frame}\\b`).test(it)));
      const links = unlinked.length > 0 && element("p", { className: "links" }, unlinked.map((frame) => frameLink(frame)));
      return element("section", { className: `card finding ${kind}` }, element("h2", {}, linked(summary)), list(evidence.map(linked)), links);
    })),
    report.hints.map((hint) => element("p", {}, faint(hint))),
  );
  refill(mainTiles, totals.submissions > 0 && [
    paceTiles(report),
    tile("Frames", count(frames.count), frames.startup_ns === null ? "" : `start-up took ${duration(frames.startup_ns)}`),
    tile("Draws, dispatches", count(totals.single_draws + totals.dispatches), `${counted(totals.passes, "pass", "passes")} · ${counted(totals.barriers, "barrier", "barriers")}`),
    overhead && tile("Overhead", `${overhead.is_lower_bound ? "≥ " : ""}${percent(overhead.share)}`, `of the GPU time is the measuring (${overhead.method === "estimated" ? "estimated, without any lost overlap" : overhead.method})`),
    tile("GPU clock", calibration.method, calibration.error_ns === null ? "" : `within ${duration(calibration.error_ns)} of the CPU's`),
  ]);
}
