// Gives the spans of a frame and of its neighbours their places: a track for each queue and thread, with lanes.

export const LANE = 20;
export const HEADING = 22;
/** The ruler and the frames' names take this much at the top. */
export const RULER = 34;
export const ELSEWHERE = "#8892a344";
/** @type {Record<string, string>} */
const FILLS = { "gpu.command_buffer": "#b9c2d0", "gpu.pass": "#9fc0f7", "gpu.label": "#c9b6f2", "gpu.barrier": "#f2a3a3", "thread.usual": "#cfe3d4" };

/** @param {Span} span */
function fillOf(span) {
  if (span.category in FILLS) return FILLS[span.category];
  if (span.category === "thread") return span.name === "running" ? "#8fd19e" : "#f4b6c2";
  if (span.category === "cpu" && /Wait|Acquire|Present|QueryPool/.test(span.name)) return "#d5d9e0";
  const hash = [...(span.title ?? span.name)].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 7);
  return `hsl(${span.category === "cpu" ? 150 + (hash % 50) : 22 + (hash % 70)} 70% ${64 + (hash % 13)}%)`;
}

/** @param {FrameTree} chosen @param {FrameTree[]} trees are in order, and include that one @returns {Layout} */
export function layOut(chosen, trees) {
  /** @type {Layout} */
  const layout = { headings: [], boxes: [], height: RULER, frames: [] };
  /** @param {FrameTree} tree @param {Span[]} spans @param {Partial<Box>} [rest] @returns {Box[]} */
  const boxesOf = (tree, spans, rest) => spans.flatMap((span) => {
    if (span.at_ns === undefined) return [];
    const from = tree.start_ns - chosen.start_ns + span.at_ns;
    return [{ span, from, to: from + (span.duration_ns ?? 0), y: 0, fill: fillOf(span), frame: tree.frame, thread: null, ...rest }];
  });
  /** @param {Box} box @param {number} lane */
  const place = (box, lane) => layout.boxes.push({ ...box, y: layout.height + lane * LANE });
  /** Returns the first free lane. @param {FrameTree} tree @param {Span[]} spans @param {number} lane @returns {number} */
  const nest = (tree, spans, lane) => {
    const own = boxesOf(tree, spans);
    own.forEach((box) => place(box, lane));
    return spans.reduce((free, span) => Math.max(free, nest(tree, span.children ?? [], lane + 1)), own.length > 0 ? lane + 1 : 0);
  };
  /** Neighbouring trees repeat what they have in common, and each may have only a part of a state. @param {Box[]} boxes @param {number} firstLane */
  const stack = (boxes, firstLane) => {
    /** @type {Box[]} */
    const latest = [];
    for (const box of boxes.sort((a, b) => a.from - b.from || b.to - a.to)) {
      const isState = box.span.category.startsWith("thread");
      const twin = latest.find((it) => it.span.name === box.span.name && (isState ? box.from < it.to : it.from === box.from && it.to === box.to));
      if (twin && box.to <= twin.to) continue;
      const free = isState ? 0 : latest.findIndex((it) => it.to <= box.from);
      const lane = free < 0 ? latest.length : free;
      latest[lane] = box;
      place(box, firstLane + lane);
    }
    return firstLane + latest.length;
  };
  /** @param {string} title @param {() => number} fillLanes */
  const track = (title, fillLanes) => {
    layout.headings.push({ title, y: layout.height });
    layout.height += HEADING;
    const lanes = fillLanes();
    layout.height += Math.max(1, lanes) * LANE + 2;
  };

  const shown = new Set(trees.map((tree) => `frame ${tree.frame}`));
  const queues = trees.flatMap((tree) => tree.queues.map((queue) => ({ tree, queue, id: `${queue.device} ${queue.queue}` })));
  for (const [id, name] of new Map(queues.map((it) => [it.id, it.queue.name]))) {
    const parts = queues.filter((it) => it.id === id);
    track(`GPU · ${name}`, () => {
      const absent = parts.flatMap(({ tree, queue }) => boxesOf(tree, queue.other_frames.filter((it) => !shown.has(it.name)), { fill: ELSEWHERE, frame: null }));
      new Map(absent.map((box) => [box.from, box])).forEach((box) => place(box, 0));
      const lanes = Math.max(1, ...parts.map(({ tree, queue }) => nest(tree, queue.spans, 0)));
      return stack(parts.flatMap(({ tree, queue }) => boxesOf(tree, queue.crossing)), lanes);
    });
  }
  const threads = new Map(trees.flatMap((tree) => [...tree.threads, ...(tree.thread_states ?? [])]).map((it) => [it.id, it.name]));
  for (const [id, name] of threads) {
    /** @param {(tree: FrameTree) => ThreadTree[] | undefined} pick */
    const all = (pick) => trees.flatMap((tree) => boxesOf(tree, pick(tree)?.find((it) => it.id === id)?.spans ?? [], { frame: null, thread: id }));
    track(`CPU · ${name} ${id}`, () => stack(all((tree) => tree.threads), stack(all((tree) => tree.thread_states), 0)));
  }
  layout.frames = trees.map(({ frame, start_ns, interval_ns }) => ({ frame, from: start_ns - chosen.start_ns, to: start_ns - chosen.start_ns + (interval_ns ?? 0) }));
  return layout;
}
