// Puts the report's page together, offline or live, and gives it its keys.
import { asked, askedNames, go, onAddress } from "./address.js";
import { breakdownNode } from "./breakdown.js";
import { frameChart } from "./chart.js";
import { closeDetails, detailsCard, showDetails } from "./details.js";
import { chosenFrame, forgetDefaultFrame, frameCard, showFrame, timeline } from "./frame.js";
import { heapsNode, showHeaps } from "./heaps.js";
import { choose, revealAddress } from "./links.js";
import { factsCard, findings, heading, mainTiles, showOpening, showStanding, standingNotice } from "./opening.js";
import { picturesCard } from "./pictures.js";
import { askedRange, rangeTiles } from "./range.js";
import { rooflineCard, showRoofline } from "./roofline.js";
import { capture, followCapture, frameLimits, isLive } from "./source.js";
import { showTables, tablesNode } from "./tables.js";
import { MAIN, bar, capitalised, countBelow, element, faint, fill, key, keyHelp, refill } from "./text.js";

const FOLLOWED_POINTS = 300;
/** These scroll, and so need the arrow keys for themselves. */
const BOXES = ".scroll, pre";

let capturesSeen = 0;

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
  heapsNode,
);

function showChart() {
  const [{ series, figures }, limits, range] = [capture, frameLimits(), askedRange()];
  chartCard.hidden = !limits;
  if (!limits) return;
  followBox.checked = asked("follow") !== null;
  allFrames.hidden = !range;
  refill(chartTitle, `${capitalised(figures.unit)} times`, range && ` of ${figures.numbered}s ${range.join(" to ")}`);
  refill(chartNote, series.stride > 1 && `each bar is the longest of ${series.stride} frames or more`);
  /** @type {Pair} */
  const newest = [series.frame.at(-FOLLOWED_POINTS) ?? 0, limits[1]];
  chart.update({ series, subject: String(capturesSeen), range: followBox.checked ? newest : range, selected: chosenFrame() ?? -1, hitches: figures.hitch_frames, lastFrame: limits[1] });
  showHeaps((followBox.checked ? newest : range) ?? limits);
}

/** @param {(update: () => void) => void} [apply] runs the change to the tables */
function showRange(apply) {
  const range = askedRange();
  refill(rangeFigures, range && rangeTiles(range));
  return showTables(apply);
}

/** Scrolls by as much as the update moves what is under the pointer, so that a click gets what it aimed at. @param {() => void} update */
function holdStill(update) {
  const held = [...document.querySelectorAll("tr:hover, canvas:hover")].at(-1);
  const top = held?.getBoundingClientRect().top ?? 0;
  update();
  if (held?.isConnected && held.getClientRects().length > 0) scrollBy(0, held.getBoundingClientRect().top - top);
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
  const focused = document.activeElement;
  const hasMoreToClose = asked("span") !== null || !detailsCard.hidden;
  if (focused?.matches(`input, ${BOXES}`) || (focused?.closest(BOXES) && !hasMoreToClose)) return focused.closest("section")?.focus({ preventScroll: true });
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
  const isScrolling = event.key.startsWith("Arrow") && event.target instanceof Element && event.target.closest(BOXES);
  if (event.defaultPrevented || (isTyping && event.key !== "Escape") || isScrolling || event.metaKey || event.ctrlKey !== event.altKey) return;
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

// A live page has its findings beside the chart, which then stays where it is as they change.
const overview = isLive
  ? [mainTiles, element("div", { className: "columns" }, element("div", {}, chartCard, frameCard), findings), breakdownNode, picturesCard]
  : [findings, mainTiles, breakdownNode, picturesCard, chartCard, frameCard];
MAIN.classList.toggle("live", isLive);
fill(MAIN, standingNotice, heading, overview, rooflineCard, detailsCard, tablesNode, factsCard);
onAddress(["frame", "range", "follow"], showChart);
onAddress(["frame", "follow"], showFrame);
onAddress(["range"], () => showRange());
onAddress(["frame", "range", "pipeline", "scope"], showDetails);
followCapture(async ({ isFirst, isAnother, hasFigures, framesFrom }) => {
  if (isAnother) {
    capturesSeen++;
    forgetDefaultFrame();
    go({ frame: null, range: null, zoom: null, span: null, pipeline: null, scope: null }, "adjustment");
  }
  showStanding();
  if (hasFigures) holdStill(showOpening);
  if (hasFigures) showRoofline();
  const tablesShown = hasFigures && showRange(holdStill);
  if (framesFrom === null && !hasFigures) return;
  showChart();
  // A frame's timeline shows the next frame too. One that follows is renewed with the figures, once a second.
  const isStale = asked("follow") ? hasFigures : (chosenFrame() ?? 0) + 1 >= (framesFrom ?? Infinity);
  await Promise.all([tablesShown, (isStale || frameCard.hidden) && showFrame(), hasFigures && showDetails()]);
  if (isFirst) revealAddress(askedNames());
});
