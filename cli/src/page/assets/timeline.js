// One frame's CPU and GPU timeline.
import { prepare, redrawWithPage, ticks } from "./chart.js";
import { count, duration, element, inert, showTip } from "./text.js";

const LANE = 20;
const HEADING = 24;
const SHORTEST_VIEW_NS = 200;
const FILLS = { "gpu.command_buffer": "#b9c2d0", "gpu.pass": "#9fc0f7", "gpu.label": "#c9b6f2", "gpu.barrier": "#f2a3a3" };
const ELSEWHERE = "#8892a344";

function fillOf(span) {
  if (span.category in FILLS) return FILLS[span.category];
  if (/Wait|Acquire|Present|QueryPool/.test(span.name)) return "#d5d9e0";
  const hash = [...(span.title ?? span.name)].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 7);
  return `hsl(${span.category === "cpu" ? 150 + (hash % 50) : 22 + (hash % 70)} 70% ${64 + (hash % 13)}%)`;
}

/** Gives each timed span a place: a track for each thread and queue, with a lane for each depth. */
function layOut(tree) {
  const [headings, boxes] = [[], []];
  let y = HEADING;
  const add = (span, lane, fill = fillOf(span)) => {
    if (span.at_ns !== undefined) boxes.push({ span, fill, y: y + lane * LANE });
  };
  const nest = (spans, lane) => spans.reduce((lanes, span) => {
    add(span, lane);
    return Math.max(lanes, nest(span.children ?? [], lane + 1));
  }, lane);
  const stack = (spans, firstLane) => {
    const ends = [];
    for (const span of spans.filter((span) => span.at_ns !== undefined)) {
      const free = ends.findIndex((end) => end <= span.at_ns);
      const lane = free < 0 ? ends.length : free;
      ends[lane] = span.at_ns + span.duration_ns;
      add(span, firstLane + lane);
    }
    return firstLane + ends.length;
  };
  const track = (title, place) => {
    headings.push({ title, y });
    y += HEADING;
    const lanes = place();
    y += Math.max(1, lanes) * LANE + 4;
  };
  for (const thread of tree.threads) track(`CPU · ${thread.name} ${thread.id}`, () => stack(thread.spans, 0));
  for (const queue of tree.queues) {
    track(`GPU · ${queue.name}`, () => {
      queue.other_frames.forEach((batch) => add(batch, 0, ELSEWHERE));
      return stack(queue.crossing, Math.max(1, nest(queue.spans, 0)));
    });
  }
  return { headings, boxes, height: y };
}

function describe(span) {
  const counters = Object.entries(span.statistics ?? {}).map(([name, sum]) => `${name.replaceAll("_", " ")}: ${count(sum)}`);
  const commands = span.commands > 1 ? ` × ${count(span.commands)}` : "";
  const time = `${duration(span.duration_ns)}, from ${duration(span.at_ns)}`;
  const draws = span.draws && `${count(span.draws)} draws`;
  const cache = span.cache_hit !== undefined && (span.cache_hit ? "found in the pipeline cache" : "not in the pipeline cache");
  return [span.title, span.name + commands, draws, cache, time, ...counters].filter(Boolean);
}

export function frameTimeline() {
  const canvas = element("canvas", { id: "timeline", role: "img", ariaLabel: "The frame's CPU and GPU timeline" });
  let [tree, layout, whole, view, grabbedNs] = [null, null, null, null, null];
  const toX = (ns) => ((ns - view[0]) / (view[1] - view[0])) * canvas.clientWidth;
  const toNs = (x) => view[0] + (x / canvas.clientWidth) * (view[1] - view[0]);

  function draw() {
    if (!tree) return;
    const { pen, width, colour } = prepare(canvas, layout.height);
    if (tree.interval_ns !== null) {
      pen.fillStyle = colour("page");
      pen.fillRect(toX(0), HEADING - 4, toX(tree.interval_ns) - toX(0), layout.height);
    }
    for (const ns of ticks(...view, Math.max(2, width / 130))) {
      pen.fillStyle = colour("line");
      pen.fillRect(toX(ns), 0, 1, layout.height);
      pen.fillStyle = colour("faint");
      const [scale, unit] = view[1] - view[0] > 1e6 ? [1e6, "ms"] : [1e3, "µs"];
      pen.fillText(`${(ns / scale).toLocaleString("en-US")} ${unit}`, toX(ns) + 4, 8);
    }
    for (const { span, fill, y } of layout.boxes) {
      const [left, right] = [Math.max(0, toX(span.at_ns)), Math.min(width, toX(span.at_ns + span.duration_ns))];
      if (right < 0 || left > width) continue;
      pen.fillStyle = fill;
      pen.fillRect(left, y, Math.max(0.6, right - left - (right - left > 3 ? 1 : 0)), LANE - 1);
      if (right - left < 28) continue;
      pen.save();
      pen.beginPath();
      pen.rect(left, y, right - left - 3, LANE);
      pen.clip();
      pen.fillStyle = fill === ELSEWHERE ? colour("faint") : "#1b2330";
      pen.fillText(`${inert(span.title ?? span.name)}  ${duration(span.duration_ns)}`, left + 4, y + LANE / 2);
      pen.restore();
    }
    pen.fillStyle = colour("ink");
    pen.font = "600 12px system-ui, sans-serif";
    layout.headings.forEach(({ title, y }) => pen.fillText(inert(title), 2, y + HEADING / 2));
  }

  function boxAt({ offsetX: x, offsetY: y }) {
    const isUnder = ({ span, y: top }) =>
      top <= y && y < top + LANE && toX(span.at_ns) - 1 <= x && x <= toX(span.at_ns + span.duration_ns) + 1;
    return layout?.boxes.findLast(isUnder);
  }

  function look(from, length) {
    const kept = Math.min(Math.max(length, SHORTEST_VIEW_NS), whole[1] - whole[0]);
    const start = Math.min(Math.max(from, whole[0]), whole[1] - kept);
    view = [start, start + kept];
    draw();
  }

  canvas.addEventListener("wheel", (event) => {
    if (!tree || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    const [pivot, factor] = [toNs(event.offsetX), event.deltaY > 0 ? 1.3 : 1 / 1.3];
    look(pivot - (pivot - view[0]) * factor, (view[1] - view[0]) * factor);
  });
  canvas.onpointerdown = (event) => (grabbedNs = tree && toNs(event.offsetX));
  canvas.onpointermove = (event) => {
    if (event.buttons === 1 && grabbedNs !== null) look(view[0] + grabbedNs - toNs(event.offsetX), view[1] - view[0]);
    const box = boxAt(event);
    showTip(event, box && describe(box.span));
  };
  canvas.onpointerleave = (event) => showTip(event, null);
  canvas.ondblclick = (event) => {
    const span = boxAt(event)?.span;
    if (span) look(span.at_ns - 0.05 * span.duration_ns, 1.1 * span.duration_ns);
    else if (tree) look(whole[0], Infinity);
  };

  /** Hides the timeline if there is no tree. */
  function show(newTree) {
    tree = newTree;
    canvas.style.display = tree ? "" : "none";
    if (!tree) return;
    layout = layOut(tree);
    const ends = tree.queues.flatMap((queue) => queue.spans).map((span) => (span.at_ns ?? 0) + (span.duration_ns ?? 0));
    const end = ends.reduce((a, b) => Math.max(a, b), Math.max(SHORTEST_VIEW_NS, tree.interval_ns ?? 0));
    view = whole = [-0.01 * end, 1.01 * end];
    draw();
  }

  redrawWithPage(canvas, draw);
  return { canvas, show };
}
