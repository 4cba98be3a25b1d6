// The capture as the page knows it: from the page itself, or from `tickline view`.
import { DATA, countBelow } from "./text.js";

const EMBEDDED = /** @type {{ figures: Figures, held: Held | null }} */ (DATA);
const POLL_MS = 100;
const RETRY_MS = 2000;
const KEPT_TREES = 200;
/** A server that takes longer than this to answer may have been suspended. */
const SILENCE_MS = 3000;
/** The live page asks for a shorter range again, where the whole capture has it in joined frames. */
const LONGEST_RANGE_READ_AGAIN = 4000;

export const isLive = EMBEDDED.held === null;

export const capture = {
  figures: EMBEDDED.figures,
  /** @type {Series} */
  series: { from: 0, is_by_iteration: false, stride: 1, frame: [], interval_ns: [], gpu_ns: [] },
  /** @type {Standing} */
  standing: { state: "", notice: null },
  isConnected: true,
};

/** @type {Map<number, FrameTree>} */
const knownTrees = new Map();
/** @type {Promise<Account | null> | null} */
let wholeAccount = null;
/** The latest answers, which serve while the server is away. @type {{ account: Account | null, sheets: Map<string, Sheet> }} */
const kept = { account: null, sheets: new Map() };
/** @type {Promise<Record<string, Sheet>> | null} */
let heldSheets = null;
/** For each of the capture's pictures that has been asked for, its PNG file in Base64. @type {(string | null)[]} */
const pictureFiles = EMBEDDED.held?.pictures ?? [];

/** @template T @param {string} text @returns {Promise<T>} */
function unpack(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** Undoes what `compact.rs` has done. @param {string} text @returns {Promise<FrameTree>} */
async function unpackTree(text) {
  /** @type {[FrameTree, SpanKind[], SpanRow[][]]} */
  const [tree, kinds, rowsOfQueues] = await unpack(text);
  /** @param {SpanRow[]} rows @param {number} startNs @returns {Span[]} */
  function spansOf(rows, startNs) {
    let endNs = startNs;
    return rows.map(([kind, gapNs, duration_ns, commands, draws, values, inside]) => {
      const [name, category, title, pipelineId, counters] = kinds[kind];
      const atNs = endNs + (gapNs ?? 0);
      endNs = atNs + (duration_ns ?? 0);
      return {
        name,
        category,
        at_ns: gapNs === null ? undefined : atNs,
        duration_ns,
        title: title ?? undefined,
        pipeline_id: pipelineId ?? undefined,
        commands: commands ?? undefined,
        draws: draws ?? undefined,
        statistics: counters.length > 0 ? Object.fromEntries(counters.map((counter, at) => [counter, values[at]])) : undefined,
        children: inside.length > 0 ? spansOf(inside, atNs) : undefined,
      };
    });
  }
  tree.queues.forEach((queue, at) => (queue.spans = spansOf(rowsOfQueues[at], 0)));
  return tree;
}

/** Gives null if the server has gone, or does not have that. @template T @param {string} path @returns {Promise<T | null>} */
function ask(path) {
  return fetch(path).then((answer) => (answer.ok ? answer.json() : null)).catch(() => null);
}

/** Does not wait for a server that is known to be away. @template T @param {string} path @returns {Promise<T | null>} */
const askIfConnected = (path) => (capture.isConnected ? ask(path) : Promise.resolve(null));

export const heldFrames = () => Object.keys(EMBEDDED.held?.trees ?? {}).map(Number);

/** @returns {Pair | null} */
export function frameLimits() {
  const { figures: { frames }, series: { frame } } = capture;
  const highest = Math.max(frames?.[1] ?? -1, frame.at(-1) ?? -1);
  return highest < 0 ? null : [frames?.[0] ?? frame[0], highest];
}

/** A live frame may still grow, so what was read earlier serves only if it cannot be read again. @param {number} frame */
export async function treeOf(frame) {
  const [limits, packed] = [frameLimits(), EMBEDDED.held?.trees[frame]];
  if (!limits || frame < limits[0] || frame > limits[1]) return null;
  /** @type {Maybe<FrameTree>} */
  const read = isLive ? await askIfConnected(`frames/${frame}`) : (knownTrees.get(frame) ?? (packed ? await unpackTree(packed) : null));
  const tree = read ?? knownTrees.get(frame) ?? null;
  knownTrees.delete(frame);
  if (tree) knownTrees.set(frame, tree);
  if (knownTrees.size > KEPT_TREES) knownTrees.delete([...knownTrees.keys()][0]);
  return tree;
}

/** It covers at least that range, as finely as can be had. @param {Pair | null} range @returns {Promise<Account | null>} */
export async function accountOf(range) {
  wholeAccount ??= EMBEDDED.held ? unpack(EMBEDDED.held.account) : askIfConnected("account");
  const fresh = await wholeAccount;
  if (!fresh) wholeAccount = null;
  kept.account = fresh ?? kept.account;
  const isJoined = range && kept.account?.blocks.some(([[first, last]]) => first < last && last >= range[0] && first <= range[1]);
  const isWorthReading = isLive && isJoined && range[1] - range[0] < LONGEST_RANGE_READ_AGAIN;
  return (isWorthReading && (await askIfConnected(`account/${range.join("..")}`))) || kept.account;
}

/** @param {string} rowKey @returns {Promise<Maybe<Sheet>>} */
export async function sheetOf(rowKey) {
  if (EMBEDDED.held) return (await (heldSheets ??= unpack(EMBEDDED.held.sheets)))[rowKey];
  /** @type {Sheet | null} */
  const sheet = await askIfConnected(`pipelines/${encodeURIComponent(rowKey)}`);
  if (sheet !== null) kept.sheets.set(rowKey, sheet);
  return kept.sheets.get(rowKey);
}

export async function loadPictures() {
  for (const [at, picture] of capture.figures.pictures.entries()) {
    if (isLive && !picture.lack) pictureFiles[at] ??= await askIfConnected(`pictures/${at}`);
  }
}

/** @param {Picture} picture */
export function addressOf(picture) {
  const file = pictureFiles[capture.figures.pictures.indexOf(picture)];
  return file && `data:image/png;base64,${file}`;
}

/** @param {Series} news */
function addFrames(news) {
  const old = capture.series;
  const keptPoints = countBelow(old.frame, news.from);
  /** @template T @param {T[]} before @param {T[]} after */
  const joined = (before, after) => before.slice(0, keptPoints).concat(after);
  capture.series = {
    ...news,
    stride: keptPoints > 0 ? old.stride : news.stride,
    frame: joined(old.frame, news.frame),
    interval_ns: joined(old.interval_ns, news.interval_ns),
    gpu_ns: joined(old.gpu_ns, news.gpu_ns),
  };
}

/**
 * Calls `show` when the capture has been loaded, and for a live one again at each poll.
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
  function showSilence() {
    capture.isConnected = false;
    show({ isFirst: false, isAnother: false, hasFigures: false, framesFrom: null });
  }
  /** @type {News | null} */
  let latest = null;
  for (;;) {
    const silence = setTimeout(showSilence, SILENCE_MS);
    /** @type {News | null} */
    const news = await ask(`news/${latest ? btoa(JSON.stringify(latest.seen)) : ""}`);
    clearTimeout(silence);
    if (!news) showSilence();
    else if (!isPressed) {
      const isFirst = latest === null;
      const isAnother = latest !== null && String(latest.capture) !== String(news.capture);
      // New pictures may come before those that are there.
      if (isAnother || (news.figures && news.figures.pictures.length !== capture.figures.pictures.length)) pictureFiles.length = 0;
      latest = news;
      Object.assign(capture, { isConnected: true, standing: news.standing, figures: news.figures ?? capture.figures });
      if (isAnother) forgetCapture();
      if (news.frames) addFrames(news.frames);
      if (news.figures) wholeAccount = null;
      show({ isFirst, isAnother, hasFigures: news.figures !== null, framesFrom: news.frames?.from ?? null });
    }
    await new Promise((resume) => setTimeout(resume, news ? POLL_MS : RETRY_MS));
  }
}

function forgetCapture() {
  knownTrees.clear();
  kept.sheets.clear();
  kept.account = null;
}
