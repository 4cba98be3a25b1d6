// What the chart and the timeline share.
import { element, inert } from "./text.js";

/** A press that moves less than this many pixels is a click. */
export const CLICK_SLOP = 4;

/** Sizes a canvas for the screen's pixels, and returns its pen with the page's colours. @param {HTMLCanvasElement} canvas @param {number} height */
export function prepare(canvas, height) {
  canvas.style.height = `${height}px`;
  const [width, style] = [canvas.clientWidth, getComputedStyle(canvas)];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  const colours = Object.fromEntries(["page", "card", "ink", "faint", "line", "accent", "gpu", "bad"].map((name) => [name, style.getPropertyValue(`--${name}`)]));
  return { pen, width, colours };
}

/** About that many round numbers between two others. @param {number} from @param {number} to @param {number} wanted */
export function ticks(from, to, wanted) {
  const power = 10 ** Math.floor(Math.log10((to - from) / wanted));
  const step = Math.max(1, power * ([1, 2, 5].find((factor) => power * factor * wanted >= to - from) ?? 10));
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step);
}

/**
 * Returns as much of a name as fits, and the figure after it only if all of that fits too. No number is cut.
 * @param {CanvasRenderingContext2D} pen @param {string} name @param {string} figure @param {number} room
 */
export function fitted(pen, name, figure, room) {
  const whole = [`${name}  ${figure}`.trimEnd(), name].find((text) => pen.measureText(text).width <= room);
  if (whole !== undefined) return whole;
  const letters = [...name].slice(0, Math.ceil(room / 3));
  while (letters.length > 0 && pen.measureText(`${letters.join("")}…`).width > room) letters.pop();
  const kept = letters.join("");
  const start = /^[\d.,%]/.test(name.slice(kept.length)) ? kept.replace(/[\d.,]+$/, "") : kept;
  return start.length < 2 ? "" : `${start}…`;
}

/** @param {HTMLCanvasElement} canvas @param {() => void} draw */
export function redrawWithPage(canvas, draw) {
  let width = 0;
  new ResizeObserver(() => {
    if (canvas.clientWidth !== width) requestAnimationFrame(draw);
    width = canvas.clientWidth;
  }).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
}

const tip = document.body.appendChild(element("div", { className: "tip", hidden: true }));

/** Hides it if there are no lines. @param {MouseEvent} event @param {Maybe<string[]>} rows */
export function showTip(event, rows) {
  tip.hidden = !rows;
  if (!rows) return;
  tip.textContent = rows.map(inert).join("\n");
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
}
