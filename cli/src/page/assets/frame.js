// The chosen frame: its figures, its timeline among its neighbours, and the pinned span.
import { asked } from "./address.js";
import { pointName } from "./chart.js";
import { layOut } from "./lanes.js";
import { frameLink, link, sentence } from "./links.js";
import { capture, frameLimits, heldFrames, isLive, treeOf } from "./source.js";
import { bar, capitalised, countBelow, counted, duration, element, faint, keyHelp, lines, refill } from "./text.js";
import { describeSpan, frameTimeline } from "./timeline.js";

const MOST_NEIGHBOURS = 4;
const MOST_FRAMES_OF_ITERATION = 64;

const frameTitle = element("h2");
const frameFacts = faint();
const frameNote = element("p");
const pinnedSpan = element("div", { id: "pinned", hidden: true, ariaLive: "polite" });
export const timeline = frameTimeline(showPinnedSpan);
export const frameCard = element(
  "section",
  { className: "card", id: "frame", tabIndex: -1 },
  bar(frameTitle, frameFacts, element("span", { className: "faint end" }, "Click pins · double-click or Ctrl+wheel zooms · drag pans")),
  frameNote,
  timeline.canvas,
  pinnedSpan,
  keyHelp({ T: "into the timeline, and there:", "← → ↑ ↓": "pin", "W S": "zoom", "A D": "pan", Enter: "zoom to it", Backspace: "whole frame", Esc: "unpin" }),
);
frameCard.addEventListener("reveal", timeline.revealPinned);
/** @type {number | null} */
let defaultFrame = null;
let latestRequest = 0;

/** Without one in the address, it is the newest if the chart follows, or else the one that the tool chose, or one from the middle. */
export function chosenFrame() {
  if (/^\d+$/.test(asked("frame") ?? "")) return Number(asked("frame"));
  const { series, figures } = capture;
  if (asked("follow")) return series.frame.findLast((_, at) => series.interval_ns[at] !== null && series.gpu_ns[at] !== null) ?? null;
  if (defaultFrame !== null) return defaultFrame;
  const held = new Set(heldFrames());
  const frames = isLive ? series.frame : series.frame.filter((it) => held.has(it));
  const cited = figures.notable_frame;
  const usable = frames.length > 0 && cited !== null && cited <= (frameLimits()?.[1] ?? 0) ? cited : frames[Math.floor(frames.length / 2)];
  return (defaultFrame = usable ?? null);
}

export function forgetDefaultFrame() {
  defaultFrame = null;
}

/** @param {Box | undefined} box */
function showPinnedSpan(box) {
  pinnedSpan.hidden = !box;
  if (!box) return;
  const { span, frame } = box;
  const { rows } = capture.figures;
  const row = span.pipeline_id ? rows.find((it) => it.id === span.pipeline_id) : rows.find((it) => it.title === (span.title ?? span.name));
  const other = frame ?? Number(/^frame (\d+)$/.exec(span.name)?.[1] ?? NaN);
  const text = [...describeSpan(box), ...(span.pipeline_id ? [`pipeline ${span.pipeline_id}`] : [])].join("\n");
  const links = [row && link(row.id ? { pipeline: row.key } : { scope: row.key }, `Open ${row.title}`), other >= 0 && other !== chosenFrame() && frameLink(other, `Go to frame ${other}`)];
  refill(pinnedSpan, element("pre", {}, lines(text)), element("p", { className: "links" }, links));
}

/** @param {number} frame */
function whyMissing(frame) {
  const limits = frameLimits();
  if (limits && (frame < limits[0] || frame > limits[1])) return `The capture has frames ${limits.join(" to ")}.`;
  if (isLive) return "This frame could not be read.";
  const held = heldFrames().sort((a, b) => Math.abs(a - frame) - Math.abs(b - frame));
  const command = element("code", {}, `tickline report CAPTURE --frames ${frame}`);
  const why = `To stay small, this page holds the timelines of ${counted(held.length, "frame", "frames")}. For this one, run `;
  return [why, command, " or use ", element("code", {}, "tickline view"), ". The nearest: ", held.slice(0, 1).map((it) => frameLink(it))];
}

/** Returns the frame's tree, and all the trees to show with it. @param {Pair} frames @param {Hitch | undefined} hitch */
async function withNeighbours([frame, last], hitch) {
  const tree = await treeOf(frame);
  if (!tree) return null;
  const running = new Set(tree.queues.flatMap((queue) => queue.other_frames.map((it) => parseInt(it.name.slice("frame ".length)))));
  const nearest = [...running].filter(Number.isInteger).sort((a, b) => Math.abs(a - frame) - Math.abs(b - frame)).slice(0, MOST_NEIGHBOURS);
  const own = Array.from({ length: Math.min(last - frame, MOST_FRAMES_OF_ITERATION) }, (_, at) => frame + at + 1);
  const others = new Set([frame - 1, frame + 1, hitch?.gpu_frame ?? frame, ...nearest, ...own].filter((it) => it !== frame));
  const trees = [tree, ...(await Promise.all([...others].map(treeOf))).flatMap((it) => it ?? [])];
  return { tree, trees: trees.sort((a, b) => a.frame - b.frame) };
}

/** @param {Hitch | undefined} hitch @param {Box} box */
function isCause(hitch, { span, frame, thread, from, to }) {
  if (!hitch) return false;
  if (hitch.gpu_frame !== null) {
    const isSubject = hitch.pipeline_id ? span.pipeline_id === hitch.pipeline_id : span.category === "gpu.pass" && hitch.subject?.endsWith(span.name);
    return frame === hitch.gpu_frame && Boolean(isSubject) && to - from >= (hitch.interval_ns - hitch.typical_ns) / 50;
  }
  const isLong = Math.min(to, hitch.interval_ns) - Math.max(from, 0) >= (hitch.interval_ns - hitch.typical_ns) / 4;
  if (hitch.pipeline_id) return isLong && span.category === "cpu" && span.title !== undefined;
  return isLong && (span.name === hitch.subject || (span.category === "thread" && thread === hitch.thread_id));
}

export async function showFrame() {
  const frame = chosenFrame();
  const request = ++latestRequest;
  const { series, figures } = capture;
  frameCard.hidden = frame === null;
  if (frame === null) return;
  const hitch = figures.hitches.find((it) => it.frame === frame);
  const at = countBelow(series.frame, frame);
  const isPoint = series.frame[at] === frame;
  const isIteration = isPoint && series.is_by_iteration && series.stride === 1;
  /** @type {Pair} */
  const frames = [frame, isIteration ? (series.frame[at + 1] ?? (figures.iterations_end ?? frame) + 1) - 1 : frame];
  const found = await withNeighbours(frames, hitch);
  if (request !== latestRequest) return;
  const interval = `interval ${duration(isPoint ? series.interval_ns[at] : found?.tree.interval_ns)}`;
  const listed = figures.document.overview.find((it) => it.id === "hitches")?.rows.find((it) => it.link?.frame === frame);
  const explanation = listed?.cells.at(-1)?.pieces;
  refill(frameTitle, `${capitalised(figures.numbered)} ${frame}`);
  refill(frameFacts, isIteration && `${pointName(series, at)}: `, (isPoint || found) && interval, isPoint && ` · GPU time ${duration(series.gpu_ns[at])}`);
  refill(frameNote, explanation && [figures.numbered === "frame" ? "A hitch: " : "A stall: ", sentence(explanation), ". "], !found && whyMissing(frame));
  timeline.show(found && layOut(found.tree, found.trees), frames, (box) => isCause(hitch, box));
}
