// What each heap holds, under the frames.
import { prepare, redrawWithPage, showTip } from "./canvas.js";
import { capture } from "./source.js";
import { bar, count, countBelow, element, key } from "./text.js";

const HEAP_PLOT = { left: 58, title: 16, height: 72, gap: 6 };
const MOST_HEAPS = 6;
/** A budget further above the allocations than this would flatten them, and is left out. */
const MOST_HEADROOM = 3;

/** The first frame that is shown, and the last. @type {Pair} */
let heapFrames = [0, 0];

const heapsCanvas = element("canvas", { role: "img", ariaLabel: "Memory over the frames. The table of heaps has its peaks." });
export const heapsNode = element("div", { id: "heap-chart", hidden: true }, bar(element("h2", {}, "Memory"), [key("allocated", "--band-rest"), key("bound", "--accent"), key("budget", "--bad")]), heapsCanvas);

/** @param {number} bytes */
function binarySize(bytes) {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log2(bytes) / 10)));
  return `${(bytes / 1024 ** power).toFixed(power > 0 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** Returns a function that gives the bytes as a frame ended. @param {Pair[]} steps */
function levelsOf(steps) {
  const frames = steps.map((it) => it[0]);
  return (/** @type {number} */ frame) => steps[countBelow(frames, frame + 1) - 1]?.[1] ?? 0;
}

/** @param {number} x */
const frameAtPixel = (x) => heapFrames[0] + Math.floor(((x - HEAP_PLOT.left) / (heapsCanvas.clientWidth - HEAP_PLOT.left)) * (heapFrames[1] - heapFrames[0] + 1));

function drawHeaps() {
  const heaps = capture.figures.heaps.slice(0, MOST_HEAPS);
  const { pen, width, colours } = prepare(heapsCanvas, heaps.length * HEAP_PLOT.height);
  const frames = Array.from({ length: Math.max(0, width - HEAP_PLOT.left) }, (_, x) => frameAtPixel(HEAP_PLOT.left + x));
  const allocatedColour = getComputedStyle(heapsCanvas).getPropertyValue("--band-rest");
  for (const [index, heap] of heaps.entries()) {
    const [top, floor] = [index * HEAP_PLOT.height + HEAP_PLOT.title, (index + 1) * HEAP_PLOT.height - HEAP_PLOT.gap];
    const [allocated, bound, budget] = [heap.allocated, heap.bound, heap.budget].map((steps) => frames.map(levelsOf(steps)));
    const highest = Math.max(1, ...allocated);
    const most = Math.max(highest, ...budget.filter((bytes) => bytes <= MOST_HEADROOM * highest));
    /** @param {number} bytes */
    const y = (bytes) => floor - (bytes / most) * (floor - top);
    frames.forEach((_, at) => {
      const x = HEAP_PLOT.left + at;
      pen.fillStyle = allocatedColour;
      pen.fillRect(x, y(allocated[at]), 1, floor - y(allocated[at]));
      pen.fillStyle = colours.accent;
      pen.fillRect(x, y(bound[at]), 1, floor - y(bound[at]));
      pen.fillStyle = colours.bad;
      if (budget[at] > 0 && budget[at] <= most) pen.fillRect(x, y(budget[at]) - 1, 1, 2);
    });
    pen.fillStyle = colours.faint;
    pen.textAlign = "left";
    pen.fillText(heap.name, HEAP_PLOT.left, top - HEAP_PLOT.title / 2);
    pen.textAlign = "right";
    pen.fillText(binarySize(most), HEAP_PLOT.left - 4, top + 4);
  }
}

heapsCanvas.addEventListener("pointermove", (event) => {
  const frame = frameAtPixel(event.offsetX);
  const heap = frame >= heapFrames[0] ? capture.figures.heaps[Math.floor(event.offsetY / HEAP_PLOT.height)] : undefined;
  /** @param {"allocated" | "bound" | "budget"} name */
  const line = (name) => (heap?.[name].length ? [`${binarySize(levelsOf(heap[name])(frame))}  ${name}`] : []);
  showTip(event, heap && [`${heap.name}, ${capture.figures.numbered} ${count(frame)}`, ...line("allocated"), ...line("bound"), ...line("budget")]);
});
heapsCanvas.addEventListener("pointerleave", (event) => showTip(event, null));
redrawWithPage(heapsCanvas, drawHeaps);

/** @param {Pair} frames */
export function showHeaps(frames) {
  heapFrames = frames;
  heapsNode.hidden = capture.figures.heaps.length === 0;
  drawHeaps();
}
