// The capture as the page knows it: from the page itself, or from `tickline view`.
import { DATA, countBelow } from "./text.js";

const EMBEDDED = /** @type {{ figures: Figures, held: Held | null }} */ (DATA);
const POLL_MS = 100;
const RETRY_MS = 2000;
const KEPT_TREES = 200;
/** A range of this many stretches is fine enough as the whole capture has it. */
const ENOUGH_STRETCHES = 500;

export const isLive = EMBEDDED.held === null;
export const COST_TABLES = /** @type {const} */ (["pipelines", "passes", "labels"]);

export const capture = {
  figures: withKeys(EMBEDDED.figures),
  /** @type {Series} */
  series: { from: 0, is_by_iteration: false, stride: 1, frame: [], interval_ns: [], gpu_ns: [] },
  /** @type {Standing} */
  standing: { state: "", notice: null },
  isConnected: true,
};

/** @type {Map<number, FrameTree>} */
const knownTrees = new Map();
/** @type {Promise<Course | null> | null} */
let wholeCourse = null;
/** @type {Promise<Record<string, string>> | null} */
let heldSheets = null;

/** @param {Figures} figures */
function withKeys(figures) {
  for (const name of COST_TABLES) figures.report[name].forEach((row, at) => (row.key = figures.keys[name][at]));
  return figures;
}

/** @template T @param {string} text @returns {Promise<T>} */
function unpack(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** Gives null if the server has gone, or does not have that. @template T @param {string} path @returns {Promise<T | null>} */
function ask(path) {
  return fetch(path).then((answer) => (answer.ok ? answer.json() : null)).catch(() => null);
}

export const heldFrames = () => Object.keys(EMBEDDED.held?.trees ?? {}).map(Number);

/** @returns {Pair | null} */
export function frameLimits() {
  const [{ first, last }, { frame }] = [capture.figures.report.frames, capture.series];
  const [lowest, highest] = [first ?? frame[0], Math.max(last ?? -1, frame.at(-1) ?? -1)];
  return highest < 0 ? null : [lowest, highest];
}

/** A live frame may still grow, so what was read earlier serves only if it cannot be read again. @param {number} frame */
export async function treeOf(frame) {
  const [limits, packed] = [frameLimits(), EMBEDDED.held?.trees[frame]];
  if (!limits || frame < limits[0] || frame > limits[1]) return null;
  /** @type {Maybe<FrameTree>} */
  const read = isLive ? await ask(`frames/${frame}`) : (knownTrees.get(frame) ?? (packed ? await unpack(packed) : null));
  const tree = read ?? knownTrees.get(frame) ?? null;
  knownTrees.delete(frame);
  if (tree) knownTrees.set(frame, tree);
  if (knownTrees.size > KEPT_TREES) knownTrees.delete([...knownTrees.keys()][0]);
  return tree;
}

/** It covers at least that range, as finely as can be had. @param {Pair | null} range @returns {Promise<Course | null>} */
export async function courseOf(range) {
  wholeCourse ??= EMBEDDED.held ? unpack(EMBEDDED.held.course) : ask("course");
  const whole = await wholeCourse;
  if (!whole) wholeCourse = null;
  const stretch = whole?.frames_per_stretch ?? 1;
  const isCoarse = range && stretch > 1 && range[1] - range[0] < ENOUGH_STRETCHES * stretch;
  return (isLive && isCoarse && (await ask(`course/${range.join("..")}`))) || whole;
}

/** @param {string} rowKey @returns {Promise<Maybe<string>>} */
export async function sheetOf(rowKey) {
  if (!EMBEDDED.held) return ask(`pipelines/${encodeURIComponent(rowKey)}`);
  heldSheets ??= unpack(EMBEDDED.held.sheets);
  return (await heldSheets)[rowKey];
}

/** @param {Series} news */
function addFrames(news) {
  const old = capture.series;
  const kept = countBelow(old.frame, news.from);
  /** @template T @param {T[]} before @param {T[]} after */
  const joined = (before, after) => before.slice(0, kept).concat(after);
  capture.series = {
    ...news,
    stride: kept > 0 ? old.stride : news.stride,
    frame: joined(old.frame, news.frame),
    interval_ns: joined(old.interval_ns, news.interval_ns),
    gpu_ns: joined(old.gpu_ns, news.gpu_ns),
  };
}

/**
 * Calls `show` when the capture has been loaded, and for a live one again at each look.
 * @param {(change: { isFirst: boolean, isAnother: boolean, hasFigures: boolean, framesFrom: number | null }) => void} show
 */
export async function followCapture(show) {
  if (EMBEDDED.held) {
    capture.series = await unpack(EMBEDDED.held.series);
    return show({ isFirst: true, isAnother: false, hasFigures: true, framesFrom: 0 });
  }
  // A click is lost if what lies under the pointer moves between the press and the release.
  let isPressed = false;
  for (const kind of ["pointerdown", "pointerup", "pointercancel", "pointermove"]) {
    addEventListener(kind, (event) => (isPressed = /** @type {PointerEvent} */ (event).buttons === 1), true);
  }
  /** @type {News["seen"] | null} */
  let seen = null;
  for (;;) {
    /** @type {News | null} */
    const news = await ask(`news/${seen ? btoa(JSON.stringify(seen)) : ""}`);
    capture.isConnected = news !== null;
    if (news && !isPressed) {
      const [isFirst, isAnother] = [seen === null, seen !== null && seen.generation !== news.seen.generation];
      [seen, capture.standing] = [news.seen, news.standing];
      if (isAnother) knownTrees.clear();
      if (news.frames) addFrames(news.frames);
      if (news.figures) [capture.figures, wholeCourse] = [withKeys(news.figures), null];
      show({ isFirst, isAnother, hasFigures: news.figures !== null, framesFrom: news.frames?.from ?? null });
    } else if (!news) show({ isFirst: false, isAnother: false, hasFigures: false, framesFrom: null });
    await new Promise((resume) => setTimeout(resume, news ? POLL_MS : RETRY_MS));
  }
}
