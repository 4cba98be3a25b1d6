// Puts the report's page together, offline or live, and gives it its keys.
import { asked, go, onAddress } from "./address.js";
import { frameChart } from "./chart.js";
import { closeDetails, detailsCard, showDetails } from "./details.js";
import { chosenFrame, forgetDefaultFrame, frameCard, showFrame, timeline } from "./frame.js";
import { choose, reveal } from "./links.js";
import { opening, showOpening, showStanding } from "./opening.js";
import { askedRange, rangeTiles } from "./range.js";
import { capture, followCapture, frameLimits, isLive } from "./source.js";
import { showTables, tableNodes } from "./tables.js";
import { MAIN, bar, countBelow, element, faint, fill, key, keyHelp, refill } from "./text.js";

const FOLLOWED_POINTS = 300;

const chart = frameChart("chart", "Frame times", 190);
const [chartTitle, chartNote, rangeFigures] = [element("h2"), faint(), element("div", { className: "tiles", id: "range" })];
const allFrames = element("button", { onclick: () => choose({ range: null }, "step") }, "All frames");
const followBox = element("input", { type: "checkbox", id: "follow", onchange: toggleFollowing });
const frameBox = element("input", { id: "go", placeholder: "Go to frame", ariaLabel: "Go to frame", size: 11 });
const chartCard = element(
  "section",
  { className: "card", id: "times", tabIndex: -1 },
  bar(
    chartTitle,
    [key("interval", "--accent"), key("GPU time", "--gpu"), key("hitch", "--bad")],
    chartNote,
    element("span", { className: "end" }, allFrames, isLive && element("label", {}, followBox, " Follow the newest"), frameBox),
  ),
  chart.canvas,
  keyHelp({
    Click: "a frame", Drag: "a range", "← →": "step", "H Shift+H": "hitches", G: "go to", "[ ]": "range from, to here",
    "Double-click 0": "all frames", "/": "filter", ...(isLive && { F: "follow" }),
  }),
  rangeFigures,
);

function showChart() {
  const [{ series, figures }, limits, range] = [capture, frameLimits(), askedRange()];
  chartCard.hidden = !limits;
  if (!limits) return;
  followBox.checked = asked("follow") !== null;
  allFrames.hidden = !range;
  refill(chartTitle, series.is_by_iteration ? "Iteration times" : "Frame times", range && ` of frames ${range.join(" to ")}`);
  refill(chartNote, series.stride > 1 && `each bar is the longest of ${series.stride} frames or more`);
  /** @type {Pair} */
  const newest = [series.frame.at(-FOLLOWED_POINTS) ?? 0, limits[1]];
  chart.update({ series, range: followBox.checked ? newest : range, selected: chosenFrame() ?? -1, hitches: figures.hitch_frames, lastFrame: limits[1] });
}

function showRange() {
  const range = askedRange();
  refill(rangeFigures, range && rangeTiles(range));
  showTables();
}

function toggleFollowing() {
  if (!isLive) return;
  go(asked("follow") ? { follow: null, frame: chosenFrame() } : { follow: 1, frame: null, range: null, zoom: null, span: null }, "step");
}

/** Goes to the next of those frames, or to the one before. @param {number[]} frames @param {1 | -1} step @param {"step" | "adjustment"} kind */
function stepAmong(frames, step, kind) {
  const frame = chosenFrame() ?? 0;
  const next = frames[step > 0 ? countBelow(frames, frame + 1) : countBelow(frames, frame) - 1];
  if (next !== undefined) choose({ frame: next }, kind);
}

/** @param {0 | 1} end */
function endRangeHere(end) {
  const [frame, limits] = [chosenFrame(), frameLimits()];
  if (frame === null || !limits) return;
  const [first, last] = askedRange() ?? limits;
  choose({ range: end === 0 ? `${frame}..${last < frame ? limits[1] : last}` : `${first > frame ? limits[0] : first}..${frame}` }, "step");
}

function escape() {
  if (document.activeElement === timeline.canvas) frameCard.focus();
  if (asked("span") && !detailsCard.contains(document.activeElement)) go({ span: null }, "adjustment");
  else if (!detailsCard.hidden) closeDetails();
}

frameBox.addEventListener("input", () => frameBox.setCustomValidity(""));
frameBox.addEventListener("keydown", (event) => {
  const limits = frameLimits();
  if (event.key !== "Enter" || !limits) return;
  const frame = Number(/^(?:frame)?#?(\d+)$/i.exec(frameBox.value.replace(/[\s,_]/g, ""))?.[1]);
  const isThere = limits[0] <= frame && frame <= limits[1];
  frameBox.setCustomValidity(isThere ? "" : `Type a frame from ${limits.join(" to ")}.`);
  if (!frameBox.reportValidity()) return;
  frameBox.value = "";
  choose({ frame }, "step");
  chart.canvas.focus();
});

addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof HTMLInputElement && event.target.type !== "checkbox";
  if (event.defaultPrevented || isTyping || event.metaKey || event.ctrlKey !== event.altKey) return;
  const action = {
    arrowleft: () => stepAmong(capture.series.frame, -1, "adjustment"),
    arrowright: () => stepAmong(capture.series.frame, 1, "adjustment"),
    h: () => stepAmong(capture.figures.hitch_frames, event.shiftKey ? -1 : 1, "step"),
    g: () => frameBox.focus(),
    t: () => timeline.canvas.focus(),
    f: toggleFollowing,
    "[": () => endRangeHere(0),
    "]": () => endRangeHere(1),
    0: () => choose({ range: null }, "step"),
    "/": () => (document.activeElement?.closest("section:has(table)") ?? document.getElementById("pipelines"))?.querySelector("input")?.focus(),
    escape,
  }[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
});

fill(MAIN, opening, chartCard, frameCard, detailsCard, tableNodes);
onAddress(["frame", "range", "follow"], showChart);
onAddress(["frame", "follow"], showFrame);
onAddress(["range"], showRange);
onAddress(["frame", "range", "pipeline", "scope"], showDetails);
followCapture(async ({ isFirst, isAnother, hasFigures, framesFrom }) => {
  if (isAnother) {
    forgetDefaultFrame();
    go({ frame: null, range: null, zoom: null, span: null, pipeline: null, scope: null }, "adjustment");
  }
  showStanding();
  if (hasFigures) {
    showOpening();
    showRange();
  }
  if (framesFrom === null && !hasFigures) return;
  showChart();
  // A frame's timeline shows the next frame too. One that follows is renewed with the figures, once a second.
  const isStale = asked("follow") ? hasFigures : (chosenFrame() ?? 0) + 1 >= (framesFrom ?? Infinity);
  await Promise.all([(isStale || frameCard.hidden) && showFrame(), hasFigures && showDetails()]);
  const linkedKeys = ["pipeline", "scope", "frame", "range"].filter((name) => asked(name) !== null);
  if (isFirst && linkedKeys.length > 0) reveal({ [asked("span") ? "frame" : linkedKeys[0]]: null });
});
