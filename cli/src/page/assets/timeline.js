// Draws a layout of spans, and lets the user zoom, pan and pin. The address has the zoom and the pinned span.
import { asked, askedPair, go, onAddress } from "./address.js";
import { CLICK_SLOP, fitted, prepare, redrawWithPage, showTip, ticks } from "./canvas.js";
import { ELSEWHERE, HEADING, LANE, RULER } from "./lanes.js";
import { count, duration, element, inert } from "./text.js";

const SHORTEST_VIEW_NS = 200;

/** @param {Box} box */
const spanKey = (box) => `${box.span.category}_${box.from}_${box.to}`;

/** @param {Box} box */
export function describeSpan({ span, from }) {
  const counters = Object.entries(span.statistics ?? {}).map(([name, sum]) => `${name.replaceAll("_", " ")}: ${count(sum)}`);
  const commands = (span.commands ?? 0) > 1 ? ` × ${count(span.commands)}` : "";
  const draws = span.draws && `${count(span.draws)} draws`;
  const cache = span.cache_hit !== undefined && (span.cache_hit ? "in the program's cache" : "not in the program's cache");
  const rows = [span.title, span.name + commands, draws, cache, `${duration(span.duration_ns)}, from ${duration(from)}`, span.stack?.join(" ← "), ...counters];
  return rows.flatMap((row) => row || []);
}

/** @param {(pinned: Box | undefined) => void} showPinned */
export function frameTimeline(showPinned) {
  const canvas = element("canvas", { id: "timeline", tabIndex: 0, role: "img", ariaLabel: "The frame's CPU and GPU timeline", hidden: true });
  /** @type {{ layout: Layout, frames: Pair, start: Pair, whole: Pair, isMarked: (box: Box) => boolean } | null} */
  let shown = null;
  /** @type {{ x: number, ns: number, hasMoved: boolean } | null} */
  let grab = null;
  /** @type {Pair} */
  let view = [0, 1];
  /** @param {number} x */
  const toNs = (x) => view[0] + (x / canvas.clientWidth) * (view[1] - view[0]);

  /** The address may ask for the worst call of the open pipeline. */
  function pinned() {
    const boxes = shown?.layout.boxes ?? [];
    const wanted = asked("span");
    if (wanted !== "worst") return wanted === null ? undefined : boxes.findLast((box) => spanKey(box) === wanted);
    const calls = boxes.filter((box) => box.frame === shown?.frames[0] && [box.span.pipeline_id, box.span.title].includes(asked("pipeline") ?? ""));
    return calls.sort((a, b) => (b.to - b.from) / (b.span.commands ?? 1) - (a.to - a.from) / (a.span.commands ?? 1))[0];
  }

  function draw() {
    if (!shown) return;
    const { layout, frames, isMarked } = shown;
    const zoom = askedPair("zoom");
    view = zoom && zoom[1] > zoom[0] ? zoom : shown.start;
    const { pen, width, colours } = prepare(canvas, layout.height);
    /** @param {number} ns */
    const toX = (ns) => Math.min(Math.max(((ns - view[0]) / (view[1] - view[0])) * width, -2), width + 2);
    for (const { frame, from, to } of layout.frames) {
      const [left, right, isChosen] = [toX(from), toX(to), frames[0] <= frame && frame <= frames[1]];
      pen.fillStyle = colours.page;
      if (isChosen) pen.fillRect(left, RULER / 2, right - left, layout.height);
      pen.fillStyle = isChosen ? colours.ink : colours.faint;
      pen.fillRect(left, RULER / 2, 1, RULER / 2);
      pen.fillText(fitted(pen, `Frame ${frame}`, duration(to - from), right - left - 8), Math.max(0, left) + 4, RULER * 0.75);
    }
    const [scale, unit] = view[1] - view[0] > 1e6 ? [1e6, "ms"] : [1e3, "µs"];
    for (const ns of ticks(...view, Math.max(2, width / 130))) {
      const text = `${(ns / scale + 0).toLocaleString("en-US")} ${unit}`;
      pen.fillStyle = colours.line;
      pen.fillRect(toX(ns), 0, 1, RULER / 2);
      pen.fillRect(toX(ns), RULER, 1, layout.height);
      pen.fillStyle = colours.faint;
      if (toX(ns) + 4 + pen.measureText(text).width <= width) pen.fillText(text, toX(ns) + 4, 8);
    }
    const [visible, held] = [layout.boxes.filter((box) => box.to >= view[0] && box.from <= view[1]), pinned()];
    for (const { span, from, to, fill, y } of visible) {
      const [left, right] = [Math.max(0, toX(from)), Math.min(width, toX(to))];
      pen.fillStyle = fill;
      pen.fillRect(left, y, Math.max(0.6, right - left - (right - left > 3 ? 1 : 0)), LANE - 1);
      if (right - left < 28) continue;
      const name = span.stack ? `${span.name} in ${span.stack.slice(0, 3).join(" ← ")}` : (span.title ?? span.name);
      pen.fillStyle = fill === ELSEWHERE ? colours.faint : "#1b2330";
      pen.fillText(fitted(pen, inert(name), duration(span.duration_ns), right - left - 8), left + 4, y + LANE / 2);
    }
    pen.lineWidth = 2;
    for (const box of visible.filter((it) => it === held || isMarked(it))) {
      pen.strokeStyle = box === held ? colours.ink : colours.bad;
      pen.strokeRect(toX(box.from), box.y, toX(box.to) - toX(box.from), LANE - 1);
    }
    pen.fillStyle = colours.ink;
    pen.font = "600 12px system-ui, sans-serif";
    layout.headings.forEach(({ title, y }) => pen.fillText(fitted(pen, inert(title), "", width - 4), 2, y + HEADING / 2));
    showPinned(held);
  }

  /** @param {MouseEvent} event */
  function boxAt({ offsetX: x, offsetY: y }) {
    const [from, to] = [toNs(x - 1), toNs(x + 1)];
    return shown?.layout.boxes.findLast((box) => box.y <= y && y < box.y + LANE && box.from <= to && from <= box.to);
  }

  /** @param {number} from @param {number} length */
  function setView(from, length) {
    if (!shown) return;
    const { whole } = shown;
    const kept = Math.min(Math.max(length, SHORTEST_VIEW_NS), whole[1] - whole[0]);
    const start = Math.min(Math.max(from, whole[0]), whole[1] - kept);
    go({ zoom: `${Math.round(start)}..${Math.round(start + kept)}` }, "adjustment");
  }

  /** @param {number} pivot @param {number} factor */
  const zoomBy = (pivot, factor) => setView(pivot - (pivot - view[0]) * factor, (view[1] - view[0]) * factor);
  /** @param {Box | undefined} box */
  const zoomTo = (box) => (box ? setView(box.from - 0.05 * (box.to - box.from), 1.1 * (box.to - box.from)) : go({ zoom: null }, "adjustment"));

  /** Pins the next span along the lane, or the nearest in the next lane. The first is a hitch's cause. @param {number} along @param {number} down */
  function movePin(along, down) {
    const [boxes, held] = [shown?.layout.boxes ?? [], pinned()];
    const [y, middle] = held ? [held.y, (held.from + held.to) / 2] : [0, (view[0] + view[1]) / 2];
    /** @param {Box} box */
    const distance = (box) => Math.max(box.from - middle, middle - box.to, 0);
    /** @param {Box} box */
    const isThatWay = (box) => !held || (spanKey(box) !== spanKey(held) && (down ? (box.y - y) * down > 0 : box.y === y && (box.from - held.from) * along > 0));
    const marked = held ? [] : boxes.filter((box) => shown?.isMarked(box));
    const next = (marked.length > 0 ? marked : boxes).filter(isThatWay).sort((a, b) => Math.abs(a.y - y) - Math.abs(b.y - y) || distance(a) - distance(b))[0];
    if (!next) return;
    go({ span: spanKey(next) }, "adjustment");
    if (next.to < view[0] || next.from > view[1]) setView(next.from - (view[1] - view[0]) / 2, view[1] - view[0]);
  }

  canvas.onkeydown = (event) => {
    const [length, held] = [view[1] - view[0], pinned()];
    const pivot = held ? Math.min(Math.max((held.from + held.to) / 2, view[0]), view[1]) : view[0] + length / 2;
    const action = {
      ArrowLeft: () => movePin(-1, 0), ArrowRight: () => movePin(1, 0), ArrowUp: () => movePin(0, -1), ArrowDown: () => movePin(0, 1),
      w: () => zoomBy(pivot, 0.6), s: () => zoomBy(pivot, 1 / 0.6),
      a: () => setView(view[0] - length / 5, length), d: () => setView(view[0] + length / 5, length),
      Enter: () => zoomTo(held), Backspace: () => zoomTo(undefined),
    }[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  };
  canvas.addEventListener("wheel", (event) => {
    if (!(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    zoomBy(toNs(event.offsetX), event.deltaY > 0 ? 1.3 : 1 / 1.3);
  }, { passive: false });
  canvas.onpointerdown = (event) => (grab = { x: event.offsetX, ns: toNs(event.offsetX), hasMoved: false });
  canvas.onpointermove = (event) => {
    if (grab && event.buttons === 1 && (grab.hasMoved ||= Math.abs(event.offsetX - grab.x) > CLICK_SLOP)) {
      setView(view[0] + grab.ns - toNs(event.offsetX), view[1] - view[0]);
    }
    const box = boxAt(event);
    showTip(event, box && describeSpan(box));
  };
  canvas.onclick = (event) => {
    const box = boxAt(event);
    if (box && !grab?.hasMoved) go({ span: spanKey(box) }, "adjustment");
  };
  canvas.ondblclick = (event) => zoomTo(boxAt(event));
  canvas.onpointerleave = (event) => showTip(event, null);
  redrawWithPage(canvas, draw);
  onAddress(["zoom", "span", "pipeline"], draw);

  /**
   * It opens on those frames, with their GPU work and whatever is marked. Without a layout it is hidden.
   * @param {Layout | null} layout @param {Pair} frames @param {(box: Box) => boolean} isMarked
   */
  function show(layout, frames, isMarked) {
    /** @param {{ from: number, to: number }[]} parts @param {number} margin @returns {Pair} */
    const extent = (parts, margin) => {
      const [from, to] = parts.reduce(([from, to], it) => [Math.min(from, it.from), Math.max(to, it.to)], [0, SHORTEST_VIEW_NS]);
      return [from - margin * (to - from), to + margin * (to - from)];
    };
    const all = layout ? [...layout.boxes, ...layout.frames] : [];
    const own = all.filter((it) => (it.frame !== null && frames[0] <= it.frame && it.frame <= frames[1]) || ("span" in it && isMarked(it)));
    shown = layout && { layout, frames, isMarked, start: extent(own, 0.06), whole: extent(all, 0.06) };
    canvas.hidden = !shown;
    if (shown) draw();
    else showPinned(undefined);
  }

  /** With many threads the timeline is taller than the window, and the pinned span may lie far down. */
  function revealPinned() {
    const box = pinned();
    if (!box) return;
    const bottom = canvas.getBoundingClientRect().top + box.y + LANE;
    if (bottom > innerHeight * 0.75) scrollBy(0, bottom - innerHeight / 2);
    if (box.to < view[0] || box.from > view[1]) zoomTo(box);
  }

  return { canvas, show, revealPinned };
}
