// The frame-time chart.
import { count, duration, element, showTip } from "./text.js";

const AXIS = { left: 58, bottom: 20, top: 8 };
const CHART_HEIGHT = 230;
const CLICK_SLOP = 4;

/** Sizes a canvas for the screen's pixels, and returns its pen with the page's colours. */
export function prepare(canvas, height) {
  const [width, style] = [canvas.clientWidth, getComputedStyle(canvas)];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  canvas.style.height = `${height}px`;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return { pen, width, colour: (name) => style.getPropertyValue(`--${name}`) };
}

/** About that many round numbers between two others. */
export function ticks(from, to, wanted) {
  const power = 10 ** Math.floor(Math.log10((to - from) / wanted));
  const step = Math.max(1, power * [1, 2, 5, 10].find((factor) => power * factor * wanted >= to - from));
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step);
}

export function redrawWithPage(canvas, draw) {
  let width = 0;
  new ResizeObserver(() => {
    if (canvas.clientWidth !== width) requestAnimationFrame(draw);
    width = canvas.clientWidth;
  }).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
}

/** An iteration counts from 1, and goes by its first frame. */
export function pointName(series, at) {
  return series.is_by_iteration ? `Iteration ${at * series.stride + 1}, from frame ${series.frame[at]}` : `Frame ${series.frame[at]}`;
}

/** `series` may be changed between calls of `draw`. */
export function frameChart(series, onPick) {
  const canvas = element("canvas", { id: "chart", tabIndex: 0, role: "img", ariaLabel: "Frame times" });
  const state = { selected: null, hitches: new Set(), zoom: null, drag: null };
  const length = (at) => Math.max(series.interval_ns[at] ?? 0, series.gpu_ns[at] ?? 0);

  /** Each bar is one frame, or the longest of those that share a pixel. */
  function bars() {
    const [from, to] = state.zoom ?? [0, series.frame.length];
    const points = Math.min(to, series.frame.length) - from;
    const room = canvas.clientWidth - AXIS.left;
    const number = Math.max(0, Math.min(points, Math.floor(room)));
    return Array.from({ length: number }, (_, bar) => {
      const [first, end] = [bar, bar + 1].map((edge) => from + Math.floor((edge * points) / number));
      let at = first;
      for (let other = first; other < end; other++) if (length(other) > length(at)) at = other;
      return { at, first, end, x: AXIS.left + (bar * room) / number, width: room / number };
    });
  }

  function draw() {
    const { pen, width, colour } = prepare(canvas, CHART_HEIGHT);
    const [all, floor] = [bars(), CHART_HEIGHT - AXIS.bottom];
    if (all.length === 0) return;
    // Start-up, or one loading screen, would flatten all the rest.
    const lengths = all.filter((bar) => series.frame[bar.at] > 0 || all.length === 1).map((bar) => length(bar.at));
    lengths.sort((a, b) => a - b);
    const top = 1.08 * Math.max(1, Math.min(lengths.at(-1), 8 * lengths[Math.floor(lengths.length * 0.8)]));
    const y = (ns) => floor - Math.min(ns / top, 1) * (floor - AXIS.top);
    pen.textAlign = "right";
    for (const ns of ticks(0, top, 5)) {
      pen.fillStyle = colour("line");
      pen.fillRect(AXIS.left, y(ns), width, 1);
      pen.fillStyle = colour("faint");
      pen.fillText(duration(ns), AXIS.left - 6, y(ns));
    }
    pen.textAlign = "center";
    let labelledUntil = 0;
    for (const bar of all) {
      const [frame, gap] = [series.frame[bar.at], bar.width > 4 ? 1 : 0];
      const [interval, gpu] = [series.interval_ns[bar.at] ?? 0, series.gpu_ns[bar.at] ?? 0];
      pen.fillStyle = colour(state.hitches.has(frame) ? "bad" : frame === 0 ? "faint" : "accent");
      pen.globalAlpha = state.hitches.has(frame) ? 1 : 0.45;
      pen.fillRect(bar.x, y(interval), bar.width - gap, floor - y(interval));
      pen.globalAlpha = 1;
      pen.fillStyle = colour("gpu");
      const inset = bar.width > 4 ? bar.width * 0.2 : 0;
      pen.fillRect(bar.x + inset, y(gpu), bar.width - gap - 2 * inset, floor - y(gpu));
      pen.fillStyle = colour("ink");
      if (length(bar.at) > top) pen.fillText("▲", bar.x + bar.width / 2, AXIS.top);
      if (series.frame[bar.first] <= state.selected && state.selected <= series.frame[bar.end - 1]) {
        pen.strokeStyle = colour("ink");
        pen.strokeRect(bar.x - 0.5, AXIS.top, bar.width + 1 - gap, floor - AXIS.top);
      }
      if (bar.x >= labelledUntil && bar.x < width - 30) {
        pen.fillStyle = colour("faint");
        pen.fillText(count(series.is_by_iteration ? bar.first * series.stride + 1 : series.frame[bar.first]), bar.x + bar.width / 2, floor + 12);
        labelledUntil = bar.x + 90;
      }
    }
    if (state.drag) {
      pen.globalAlpha = 0.2;
      pen.fillStyle = colour("ink");
      pen.fillRect(state.drag.from, 0, state.drag.to - state.drag.from, floor);
    }
  }

  function barAt(x) {
    const all = bars();
    return all.findLast((bar) => bar.x <= x) ?? all[0];
  }

  canvas.onpointerdown = (event) => {
    state.drag = { from: event.offsetX, to: event.offsetX };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    const at = barAt(event.offsetX)?.at;
    const times = () => [`interval ${duration(series.interval_ns[at])}`, `GPU ${duration(series.gpu_ns[at])}`];
    showTip(event, at !== undefined && [pointName(series, at), ...times()]);
    if (state.drag) {
      state.drag.to = event.offsetX;
      draw();
    }
  };
  canvas.onpointerup = (event) => {
    const [from, to] = [state.drag?.from ?? event.offsetX, event.offsetX].sort((a, b) => a - b);
    state.drag = null;
    if (series.frame.length === 0) return;
    if (to - from > CLICK_SLOP) state.zoom = [barAt(from).first, barAt(to).end];
    else onPick(series.frame[barAt(to).at]);
    draw();
  };
  canvas.onpointerleave = (event) => showTip(event, null);
  canvas.ondblclick = () => update({ zoom: null });
  canvas.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const frame = series.frame[series.frame.findLastIndex((frame) => frame <= state.selected) + step];
    if (frame !== undefined) onPick(frame);
  };

  function update(changes) {
    Object.assign(state, changes);
    draw();
  }

  redrawWithPage(canvas, draw);
  return { canvas, update };
}
