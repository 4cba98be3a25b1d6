// The outermost nodes of the breakdown, stacked, over the frames.
import { prepare, redrawWithPage, showTip, ticks } from "./canvas.js";
import { pointName } from "./chart.js";
import { seriesOf } from "./history.js";
import { choose } from "./links.js";
import { count, countBelow, duration, element, key, refill } from "./text.js";

const STACK = { left: 58, top: 8, floor: 250, height: 270 };
/** The style sheet has a colour for each, and one for all the others together. */
const MOST_BANDS = 8;
/** A hitch would flatten all the rest, so the few highest stacks may be cut. */
const UNCUT_SHARE = 0.95;

/** @typedef {{ name: string, colour: string, times: (number | null)[] }} Band */

/** @param {(number | null)[]} times @param {number} from @param {number} to */
const totalOf = (times, from, to) => times.slice(from, to).reduce((/** @type {number} */ sum, ns) => sum + (ns ?? 0), 0);

export function stackedChart() {
  const canvas = element("canvas", { id: "stacked", role: "img", ariaLabel: "The parts of the GPU's time in each frame" });
  const legend = element("p", { className: "keys" });
  /** @type {Series | null} */
  let points = null;
  /** @type {Band[]} */
  let bands = [];
  /** The first point that is shown, and the one after the last. */
  let [from, to] = [0, 0];
  /** Each is one point, or the mean of those that share a pixel. @type {{ at: number, times: number[] }[]} */
  let stacks = [];

  function draw() {
    const { pen, width, colours } = prepare(canvas, STACK.height);
    const number = Math.max(0, Math.min(to - from, Math.floor(width - STACK.left)));
    stacks = Array.from({ length: number }, (_, index) => {
      const [at, end] = [index, index + 1].map((edge) => from + Math.floor((edge * (to - from)) / number));
      return { at, times: bands.map((band) => totalOf(band.times, at, end) / (end - at)) };
    });
    if (!points || number === 0) return;
    const heights = stacks.map((it) => totalOf(it.times, 0, Infinity)).sort((a, b) => a - b);
    const most = Math.max(1, Math.min(heights[number - 1], 1.3 * heights[Math.floor(UNCUT_SHARE * (number - 1))]));
    /** @param {number} ns */
    const y = (ns) => STACK.floor - Math.min(ns / most, 1) * (STACK.floor - STACK.top);
    pen.textAlign = "right";
    for (const ns of ticks(0, most, 4)) {
      pen.fillStyle = colours.line;
      pen.fillRect(STACK.left, y(ns), width, 1);
      pen.fillStyle = colours.faint;
      pen.fillText(duration(ns), STACK.left - 6, y(ns));
    }
    pen.textAlign = "center";
    const fills = bands.map((band) => getComputedStyle(canvas).getPropertyValue(band.colour));
    let labelledUntil = 0;
    for (const [index, { at, times }] of stacks.entries()) {
      const [x, end] = [index, index + 1].map((edge) => Math.round(STACK.left + (edge * (width - STACK.left)) / number));
      let below = 0;
      times.forEach((ns, band) => {
        pen.fillStyle = fills[band];
        pen.fillRect(x, y(below + ns), end - x - Number(end - x > 4), y(below) - y(below + ns));
        below += ns;
      });
      if (x < labelledUntil || end > width - 30) continue;
      pen.fillStyle = colours.faint;
      pen.fillText(count(points.frame[at]), (x + end) / 2, STACK.floor + 12);
      labelledUntil = x + 90;
    }
  }

  /** @param {MouseEvent} event @returns {(typeof stacks)[number] | undefined} */
  const stackAt = ({ offsetX }) => stacks[Math.floor(((offsetX - STACK.left) / (canvas.clientWidth - STACK.left)) * stacks.length)];

  canvas.onpointermove = (event) => {
    const stack = stackAt(event);
    const parts = stack?.times.flatMap((ns, band) => (ns > 0 ? [`${duration(ns)}  ${bands[band].name}`] : [])) ?? [];
    showTip(event, points && stack && [pointName(points, stack.at), ...parts.reverse()]);
  };
  canvas.onpointerleave = (event) => showTip(event, null);
  canvas.onclick = (event) => {
    const stack = stackAt(event);
    if (points && stack) choose({ frame: points.frame[stack.at] }, "step");
  };
  redrawWithPage(canvas, draw);

  /** @param {Account} account @param {Pair | null} range @param {string[]} order has the keys of the rows that get a colour first */
  function update(account, range, order) {
    const outermost = account.rows.filter((it) => it.kind === "breakdown" && it.row.parent === null);
    const all = outermost.map(({ row }) => ({ row, series: seriesOf(account, row.key) }));
    points = all[0]?.series ?? null;
    const frames = points?.frame ?? [];
    // Start-up is no frame, and may be as long as thousands.
    [from, to] = range ? [Math.max(0, countBelow(frames, range[0] + 1) - 1), countBelow(frames, range[1] + 1)] : [countBelow(frames, 1), frames.length];
    const named = order.flatMap((rowKey) => all.filter((it) => it.row.key === rowKey)).slice(0, MOST_BANDS);
    const others = all.filter((it) => !named.includes(it) && totalOf(it.series.gpu_ns, from, to) > 0);
    bands = named.map(({ row, series }, at) => ({ name: row.name, colour: `--band-${at}`, times: series.gpu_ns }));
    const times = frames.map((_, at) => others.reduce((sum, it) => sum + (it.series.gpu_ns[at] ?? 0), 0));
    if (others.length > 0) bands.push({ name: "All else", colour: "--band-rest", times });
    refill(legend, bands.map((band) => key(band.name, band.colour)));
    draw();
  }

  return { node: element("div", { className: "card" }, element("h2", {}, "The breakdown over time"), canvas, legend), update };
}
