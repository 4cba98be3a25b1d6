// A chart with a bar for each frame.
import { asked } from "./address.js";
import { CLICK_SLOP, prepare, redrawWithPage, showTip, ticks } from "./canvas.js";
import { choose } from "./links.js";
import { capture } from "./source.js";
import { capitalised, count, countBelow, duration, element } from "./text.js";

const AXIS = { left: 58, bottom: 20, top: 18 };
/** Times far above the usual share this part of the height, on a logarithmic scale. */
const UPPER_BAND = 0.35;
const MOST_HEIGHT_LABELS = 8;

/** @typedef {{ at: number, first: number, end: number, x: number, width: number, isHitch: boolean }} Bar */
/** @typedef {{ series: Series, subject: string, range: Pair | null, selected: number, hitches: number[], lastFrame: number }} ChartState */

/** A burst of presents is a frame, and keeps the number of its first. @param {Series} series */
const isNumberedApart = (series) => series.is_by_iteration && capture.figures.unit === "iteration";

/** An iteration counts from 1, and goes by its first frame. @param {Series} series @param {number} at */
export function pointName(series, at) {
  const { unit, numbered } = capture.figures;
  const frame = `${numbered} ${series.frame[at]}`;
  return isNumberedApart(series) ? `${capitalised(unit)} ${at * series.stride + 1}, from ${frame}` : capitalised(frame);
}

/** Returns how high a time stands, from 0 to 1, and the times to mark. @param {number[]} lengths */
function scaleFor(lengths) {
  lengths.sort((a, b) => a - b);
  const [most, knee] = [Math.max(1, lengths.at(-1) ?? 0), 1.5 * lengths[Math.floor(lengths.length * 0.8)]];
  if (!(knee > 0 && most > 2 * knee)) return { knee: null, marks: ticks(0, most, 4), height: (/** @type {number} */ ns) => Math.min(ns / most, 1) };
  /** @param {number} ns */
  const height = (ns) => (ns <= knee ? (ns / knee) * (1 - UPPER_BAND) : 1 - UPPER_BAND * Math.max(0, Math.log(most / ns) / Math.log(most / knee)));
  return { knee, marks: [...ticks(0, knee, 4), most], height };
}

/** A click chooses a frame, and a drag a range. @param {string} id @param {string} label @param {number} height */
export function frameChart(id, label, height) {
  const canvas = element("canvas", { id, tabIndex: 0, role: "img", ariaLabel: label });
  /** @type {ChartState | null} */
  let state = null;
  /** @type {Bar[]} */
  let bars = [];
  /** @type {Pair | null} */
  let drag = null;
  /** @type {Changes} */
  let beforeClick = {};
  /** The newest state, if it waits for the pointer to leave. @type {ChartState | null} */
  let waiting = null;
  let shownRange = "";
  const floor = height - AXIS.bottom;

  /** Each bar is one point, or the longest of those that share a pixel. @param {ChartState} shown @param {(at: number) => number} length */
  function barsFor({ series: { frame, interval_ns }, range, hitches }, length) {
    const [from, to] = range ? [Math.max(0, countBelow(frame, range[0] + 1) - 1), countBelow(frame, range[1] + 1)] : [0, frame.length];
    const room = canvas.clientWidth - AXIS.left;
    const number = Math.max(0, Math.min(to - from, Math.floor(room)));
    return Array.from({ length: number }, (_, index) => {
      const [first, end] = [index, index + 1].map((edge) => from + Math.floor((edge * (to - from)) / number));
      let at = first;
      for (let other = first; other < end; other++) if (length(other) > length(at)) at = other;
      const own = hitches.slice(countBelow(hitches, frame[first]), countBelow(hitches, frame[end - 1] + 1));
      const isHitch = own.length > 0;
      // A hitch goes by its interval: the GPU time of a frame may be far longer, and hold up the next.
      if (isHitch && end - first > 1) at = own.map((it) => countBelow(frame, it)).reduce((a, b) => ((interval_ns[b] ?? 0) > (interval_ns[a] ?? 0) ? b : a));
      return { at, first, end, x: AXIS.left + (index * room) / number, width: room / number, isHitch };
    });
  }

  function draw() {
    const { pen, width, colours } = prepare(canvas, height);
    if (!state) return;
    const { series, selected } = state;
    /** @param {number} at */
    const length = (at) => Math.max(series.interval_ns[at] ?? 0, series.gpu_ns[at] ?? 0);
    bars = barsFor(state, length);
    if (bars.length === 0) return;
    // Start-up would flatten all the rest.
    const scale = scaleFor(bars.filter((it) => series.frame[it.at] > 0 || bars.length === 1).map((it) => length(it.at)));
    /** @param {Maybe<number>} ns */
    const y = (ns) => floor - scale.height(ns ?? 0) * (floor - AXIS.top);
    /** @param {string} colour @param {number} x @param {number} thickness @param {Maybe<number>} ns */
    const column = (colour, x, thickness, ns) => {
      pen.fillStyle = colour;
      pen.fillRect(x, y(ns), thickness, floor - y(ns));
    };
    if (scale.knee !== null) {
      pen.fillStyle = colours.page;
      pen.fillRect(AXIS.left, AXIS.top, width, y(scale.knee) - AXIS.top);
    }
    pen.textAlign = "right";
    for (const ns of scale.marks) {
      pen.fillStyle = colours.line;
      pen.fillRect(AXIS.left, y(ns), width, 1);
      pen.fillStyle = colours.faint;
      pen.fillText(duration(ns), AXIS.left - 6, y(ns));
    }
    if (scale.knee !== null) pen.fillText("log scale", AXIS.left - 6, (AXIS.top + y(scale.knee)) / 2 + 4);
    pen.textAlign = "center";
    let labelledUntil = 0;
    for (const { at, first, x, width: thickness } of bars) {
      const [gap, inset] = thickness > 4 ? [1, thickness * 0.2] : [0, 0];
      pen.globalAlpha = 0.45;
      column(series.frame[at] === 0 ? colours.faint : colours.accent, x, thickness - gap, series.interval_ns[at]);
      pen.globalAlpha = 1;
      column(colours.gpu, x + inset, thickness - gap - 2 * inset, series.gpu_ns[at]);
      if (x < labelledUntil || x + thickness / 2 > width - 30) continue;
      pen.fillStyle = colours.faint;
      pen.fillText(count(isNumberedApart(series) ? first * series.stride + 1 : series.frame[first]), x + thickness / 2, floor + 12);
      labelledUntil = x + 90;
    }
    // Hitches come last, so that nothing covers them.
    for (const { at, x, width: thickness } of bars.filter((it) => it.isHitch)) {
      column(colours.bad, x, Math.max(2, thickness - 1), series.interval_ns[at]);
      if (thickness > 12) column(colours.gpu, x + thickness * 0.35, thickness * 0.3, series.gpu_ns[at]);
    }
    /** @param {Bar} bar */
    const labelOf = ({ at, isHitch }) => (isHitch ? (series.interval_ns[at] ?? 0) : length(at));
    const tall = bars.filter((it) => it.isHitch || y(length(it.at)) <= y(scale.knee ?? Infinity)).sort((a, b) => labelOf(b) - labelOf(a));
    /** @type {number[]} */
    const labelled = [];
    for (const tallBar of tall) {
      const { at, x, width: thickness, isHitch } = tallBar;
      const middle = Math.min(Math.max(x + thickness / 2, AXIS.left + 20), width - 24);
      const isStartup = series.frame[at] === 0;
      if (labelled.length === MOST_HEIGHT_LABELS || labelled.some((other) => Math.abs(other - middle) < 52)) continue;
      if (isStartup && tall.some((other) => other.isHitch && other.x - x < 72)) continue;
      labelled.push(middle);
      const ns = labelOf(tallBar);
      // A taller bar beside it would hide its first or last digit.
      const labelWidth = pen.measureText(duration(ns)).width + 4;
      pen.fillStyle = colours.card;
      pen.fillRect(middle - labelWidth / 2, y(ns) - 15, labelWidth, 13);
      pen.fillStyle = isHitch ? colours.bad : colours.faint;
      pen.fillText(duration(ns), middle, y(ns) - 8);
    }
    const chosen = bars.find((it) => series.frame[it.first] <= selected && selected < (series.frame[it.end] ?? Infinity));
    pen.strokeStyle = pen.fillStyle = colours.ink;
    if (chosen) pen.strokeRect(chosen.x - 1.5, AXIS.top, Math.max(2, chosen.width - 1) + 3, floor - AXIS.top);
    pen.globalAlpha = 0.2;
    if (drag && Math.abs(drag[1] - drag[0]) > CLICK_SLOP) pen.fillRect(drag[0], 0, drag[1] - drag[0], floor);
  }

  /** @param {number} x @returns {Bar | undefined} */
  const barAt = (x) => bars.findLast((it) => it.x <= x) ?? bars[0];

  /** A thin hitch is hard to hit, so one within a few pixels counts. @param {number} x */
  function pointAt(x) {
    const near = bars.filter((it) => it.isHitch && it.width < CLICK_SLOP && Math.abs(it.x - x) <= CLICK_SLOP);
    return (near.sort((a, b) => Math.abs(a.x - x) - Math.abs(b.x - x))[0] ?? barAt(x))?.at;
  }

  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    drag = [event.offsetX, event.offsetX];
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    const at = pointAt(event.offsetX);
    if (!state || at === undefined) return;
    const { series } = state;
    const interval = series.interval_ns.length > 0 ? [`interval ${duration(series.interval_ns[at])}`] : [];
    showTip(event, [pointName(series, at), ...interval, `GPU ${duration(series.gpu_ns[at])}`]);
    if (!drag) return;
    drag[1] = event.offsetX;
    draw();
  };
  canvas.onclick = (event) => {
    const [from, to] = [drag?.[0] ?? event.offsetX, event.offsetX].sort((a, b) => a - b);
    const [left, right, at] = [barAt(from), barAt(to), pointAt(to)];
    drag = null;
    if (!state || !left || !right || at === undefined || event.detail > 1) return;
    const { frame } = state.series;
    beforeClick = Object.fromEntries(["frame", "zoom", "span"].map((name) => [name, asked(name)]));
    if (to - from > CLICK_SLOP) choose({ range: `${frame[left.first]}..${(frame[right.end] ?? state.lastFrame + 1) - 1}` }, "step");
    else choose({ frame: frame[at] }, "step");
    showWaiting();
  };
  // A click must answer at once, so a double click takes back what its first half chose.
  canvas.ondblclick = () => choose({ ...beforeClick, range: null }, "adjustment");
  canvas.onpointercancel = () => (drag = null);
  canvas.onpointerleave = (event) => {
    showTip(event, null);
    showWaiting();
  };
  redrawWithPage(canvas, draw);

  function showWaiting() {
    state = waiting ?? state;
    waiting = null;
    draw();
  }

  /** New frames would move the bars, so they wait while the pointer is at one. @param {ChartState} newState */
  function update(newState) {
    const isHeld = bars.length > 0 && canvas.matches(":hover") && state?.subject === newState.subject && String([asked("range"), asked("follow")]) === shownRange;
    shownRange = String([asked("range"), asked("follow")]);
    waiting = isHeld ? newState : null;
    state = isHeld && state ? { ...state, selected: newState.selected } : newState;
    draw();
  }

  return { canvas, update };
}
