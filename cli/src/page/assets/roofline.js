// Each kernel's FLOP/s against its FLOP for each byte, under the device's peaks.
import { fitted, prepare, redrawWithPage, showTip } from "./canvas.js";
import { choose } from "./links.js";
import { capture } from "./source.js";
import { bar, element, faint, inert, refill } from "./text.js";

const ROOFLINE_HEIGHT = 300;
const ROOFLINE_MARGINS = { left: 56, right: 16, top: 10, bottom: 34 };
const NAMED_POINTS = 6;

/** @type {{ x: number, y: number, point: RooflinePoint }[]} */
let drawnPoints = [];

const rooflineCanvas = element("canvas", { role: "img", ariaLabel: "Roofline. The table of bounds has the same figures." });
const rooflineNote = faint();
export const rooflineCard = element(
  "section",
  { className: "card", id: "roofline", hidden: true },
  bar(element("h2", {}, "Roofline"), rooflineNote),
  rooflineCanvas,
  element("p", { className: "faint" }, "A dot goes by the bytes that were asked for. Its line leads to where it would be if each bound byte were read once."),
);

/** @param {number} power of ten */
function decade(power) {
  const prefix = Math.min(Math.max(Math.floor(power / 3), 0), 5);
  return `${Number((10 ** (power - 3 * prefix)).toPrecision(1))}${["", " k", " M", " G", " T", " P"][prefix]}`;
}

/** Returns the powers of ten around those numbers. @param {number[]} values @returns {Pair} */
const decadesAround = (values) => [Math.floor(Math.log10(Math.min(...values) / 1.5)), Math.ceil(Math.log10(Math.max(...values) * 1.5))];

function drawRoofline() {
  const roofline = capture.figures.roofline;
  if (!roofline) return;
  const { pen, width, colours } = prepare(rooflineCanvas, ROOFLINE_HEIGHT);
  const { peaks, points } = roofline;
  const ridge = peaks ? [peaks[0] / peaks[1]] : [];
  const across = decadesAround([...points.flatMap((it) => it.flops_per_byte), ...ridge]);
  const up = decadesAround([...points.map((it) => it.flops_per_second), ...(peaks ? [peaks[0]] : [])]);
  const { left, top } = ROOFLINE_MARGINS;
  const right = width - ROOFLINE_MARGINS.right;
  const bottom = ROOFLINE_HEIGHT - ROOFLINE_MARGINS.bottom;
  /** @param {number} value */
  const xOf = (value) => left + ((Math.log10(value) - across[0]) / (across[1] - across[0])) * (right - left);
  /** @param {number} value */
  const yOf = (value) => bottom - ((Math.log10(value) - up[0]) / (up[1] - up[0])) * (bottom - top);
  /** @param {string} colour @param {Pair[]} corners */
  function stroke(colour, ...corners) {
    pen.strokeStyle = colour;
    pen.beginPath();
    corners.forEach(([x, y]) => pen.lineTo(x, y));
    pen.stroke();
  }
  pen.fillStyle = colours.faint;
  pen.textAlign = "center";
  pen.fillText("FLOP for each byte", (left + right) / 2, bottom + 26);
  for (let power = across[0]; power <= across[1]; power++) {
    stroke(colours.line, [xOf(10 ** power), top], [xOf(10 ** power), bottom]);
    pen.fillText(decade(power), xOf(10 ** power), bottom + 10);
  }
  pen.textAlign = "right";
  pen.fillText("FLOP/s", left - 6, bottom + 26);
  for (let power = up[0]; power <= up[1]; power++) {
    stroke(colours.line, [left, yOf(10 ** power)], [right, yOf(10 ** power)]);
    pen.fillText(decade(power), left - 6, yOf(10 ** power));
  }
  pen.lineWidth = 2;
  if (peaks) {
    const start = Math.max(10 ** across[0], 10 ** up[0] / peaks[1]);
    stroke(colours.accent, [xOf(start), yOf(start * peaks[1])], [xOf(ridge[0]), yOf(peaks[0])], [right, yOf(peaks[0])]);
  }
  pen.lineWidth = 1;
  pen.textAlign = "left";
  drawnPoints = points.map((point) => ({ x: xOf(point.flops_per_byte[0]), y: yOf(point.flops_per_second), point }));
  /** @type {number[]} */
  const namedHeights = [];
  for (const { x, y, point } of drawnPoints) {
    stroke(colours.gpu, [x, y], [xOf(point.flops_per_byte[1]), y]);
    pen.fillStyle = colours.gpu;
    pen.beginPath();
    pen.arc(x, y, 4, 0, 2 * Math.PI);
    pen.fill();
    if (namedHeights.length >= NAMED_POINTS || namedHeights.some((it) => Math.abs(it - y) < 12)) continue;
    namedHeights.push(y);
    pen.fillStyle = colours.ink;
    pen.fillText(fitted(pen, inert(point.title), "", right - x - 6), x + 6, y - 8);
  }
}

/** @param {MouseEvent} event */
const pointAt = (event) => drawnPoints.find(({ x, y }) => Math.hypot(x - event.offsetX, y - event.offsetY) < 8)?.point;

rooflineCanvas.addEventListener("pointermove", (event) => {
  const point = pointAt(event);
  rooflineCanvas.style.cursor = point ? "pointer" : "";
  showTip(event, point && [point.title, ...point.facts]);
});
rooflineCanvas.addEventListener("pointerleave", (event) => showTip(event, null));
rooflineCanvas.addEventListener("click", (event) => {
  const point = pointAt(event);
  if (point) choose({ pipeline: point.row }, "step");
});
redrawWithPage(rooflineCanvas, drawRoofline);

export function showRoofline() {
  const roofline = capture.figures.roofline;
  rooflineCard.hidden = !roofline;
  refill(rooflineNote, roofline?.remark);
  drawRoofline();
}
