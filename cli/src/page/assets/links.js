// A document's sentences, and its links to frames, ranges, pipelines, passes and labels.
import { go, onArrival } from "./address.js";
import { element, list } from "./text.js";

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
export const choose = (changes, kind) => go({ ...destinationOf(changes)?.voids, ...changes }, kind);

/** Brings the part of the page that shows those keys into view, and gives it the keyboard. It then gets a `reveal` event. @param {Changes} changes */
function reveal(changes) {
  const part = document.getElementById(destinationOf(changes)?.part ?? "");
  part?.focus({ preventScroll: true });
  part?.scrollIntoView();
  part?.dispatchEvent(new Event("reveal"));
}

/** Does so for an address from outside the page. @param {string[]} names are the keys that it has, or has changed */
export function revealAddress(names) {
  const name = names.includes("span") ? "frame" : ["pipeline", "scope", "frame", "range"].find((it) => names.includes(it));
  if (name) reveal({ [name]: null });
}

/** @param {Record<string, string>} changes @param {Child[]} children */
export const link = (changes, ...children) => element("a", { href: `#${new URLSearchParams(changes)}` }, children);
/** @param {number} frame */
export const frameLink = (frame, text = `Frame ${frame}`) => link({ frame: String(frame) }, text);
/** @param {Target} target @param {string} text */
export const targetLink = (target, text) => link(Object.fromEntries(Object.entries(target).map(([name, value]) => [name, [value].flat().join("..")])), text);

/** @param {Piece} piece */
const textOf = (piece) => piece.text ?? piece.figure?.[0] ?? piece.link?.[0] ?? "";
/** @param {Piece[]} pieces */
export const plain = (pieces) => pieces.map(textOf).join("");
/** @param {Piece[]} pieces @returns {Child[]} */
export const sentence = (pieces) => pieces.map((piece) => (piece.link ? targetLink(piece.link[1], textOf(piece)) : textOf(piece)));

/** @param {Conclusion} conclusion */
export function conclusionCard({ kind, summary, evidence, frames }) {
  const links = frames.length > 0 && element("p", { className: "links" }, frames.map((frame) => frameLink(frame)));
  return element("section", { className: `card finding ${kind ?? ""}` }, element("h2", {}, sentence(summary)), evidence.length > 0 && list(evidence.map(sentence)), links);
}

onArrival(revealAddress);

// A link keeps the rest of the address, unless it is opened in another tab.
addEventListener("click", async (event) => {
  const anchor = event.target instanceof Element ? event.target.closest("a") : null;
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const changes = Object.fromEntries(new URLSearchParams(anchor.hash.slice(1)));
  const shown = choose(changes, "step");
  reveal(changes);
  // What it leads to may take a moment to load, and moves the page as it appears.
  const focused = document.activeElement;
  await shown;
  if (document.activeElement === focused) reveal(changes);
});
