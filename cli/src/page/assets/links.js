// Links to frames, ranges, pipelines, passes and labels.
import { go } from "./address.js";
import { capture } from "./source.js";
import { element } from "./text.js";

/** Each key of the address makes these others void, and is shown in that part of the page. */
const DESTINATIONS = {
  frame: { voids: { zoom: null, span: null, follow: null }, part: "frame" },
  range: { voids: { follow: null }, part: "times" },
  pipeline: { voids: { scope: null }, part: "details" },
  scope: { voids: { pipeline: null }, part: "details" },
};

/** @param {Changes} changes */
const destinationOf = (changes) => Object.entries(DESTINATIONS).find(([name]) => name in changes)?.[1];

/** @param {Changes} changes @param {"step" | "adjustment"} kind */
export function choose(changes, kind) {
  go({ ...destinationOf(changes)?.voids, ...changes }, kind);
}

/** Brings the part of the page that shows those keys into view, and gives it the keyboard. @param {Changes} changes */
export function reveal(changes) {
  const part = document.getElementById(destinationOf(changes)?.part ?? "");
  part?.focus({ preventScroll: true });
  part?.scrollIntoView();
}

/** @param {Record<string, string>} changes @param {Child[]} children */
export const link = (changes, ...children) => element("a", { href: `#${new URLSearchParams(changes)}` }, children);
/** @param {number} frame */
export const frameLink = (frame, text = `Frame ${frame}`) => link({ frame: String(frame) }, text);
/** @param {{ first: number, last: number }} frames */
export const rangeLink = ({ first, last }) => link({ range: `${first}..${last}` }, first === last ? `Frame ${first}` : `Frames ${first} to ${last}`);
/** @param {CostRow} row */
export const rowLink = (row, text = row.title ?? row.name) => link(row.id ? { pipeline: row.key } : { scope: row.key }, text);

/** A sentence cuts long hashes short. @param {string} title */
export function rowNamed(title) {
  const { pipelines, passes, labels } = capture.figures.report;
  const isIt = title.includes("…")
    ? (/** @type {CostRow} */ row) => row.title?.replace(/([0-9a-f]{8})[0-9a-f]{12,}/gi, "$1…") === title
    : (/** @type {CostRow} */ row) => (row.title ?? row.name) === title || `${row.place} > ${row.name}` === title;
  return pipelines.find(isIt) ?? passes.find(isIt) ?? labels.find(isIt);
}

/** Makes links of the frames and the quoted names in a sentence. @param {string} sentence @returns {Child[]} */
export function linked(sentence) {
  return sentence.split(/("[^"]+"|\b[Ff]rame \d+\b(?![.,]\d))/).map((part, at) => {
    if (at % 2 === 0) return part;
    if (!part.startsWith('"')) return frameLink(Number(part.slice("frame ".length)), part);
    const row = rowNamed(part.slice(1, -1));
    return row ? ['"', rowLink(row, part.slice(1, -1)), '"'] : part;
  });
}

// A link keeps the rest of the address, unless it is opened in another tab.
addEventListener("click", (event) => {
  const anchor = event.target instanceof Element ? event.target.closest("a") : null;
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const changes = Object.fromEntries(new URLSearchParams(anchor.hash.slice(1)));
  choose(changes, "step");
  reveal(changes);
});
