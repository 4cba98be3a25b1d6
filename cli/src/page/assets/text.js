// Numbers, foreign text and elements.

/** @type {unknown} */
export const DATA = JSON.parse(document.getElementById("data")?.textContent ?? "");
export const MAIN = /** @type {HTMLElement} */ (document.querySelector("main"));

/** Spells out control characters, and those that would reorder the line. @param {string} text */
export function inert(text) {
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (found) => `\\u{${found.charCodeAt(0).toString(16)}}`);
}

/** Strings become text, never markup. Null and false are left out. @param {Child} child @returns {Node[]} */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (typeof child === "string") return child === "" ? [] : [new Text(inert(child))];
  return child ? [child] : [];
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<Omit<HTMLElementTagNameMap[Tag], "style">> & { style?: string }} [properties]
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties, ...children) {
  return Object.assign(fill(document.createElement(tag), children), properties);
}

/** @template {Element} T @param {T} node @param {Child[]} children */
export function fill(node, ...children) {
  node.replaceChildren(...nodesOf(children));
  return node;
}

/** @param {Node} node */
export function isSelected(node) {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(node);
}

/**
 * Does what `fill` does, but keeps the nodes that are there, so that the focus and a selection outlast a refresh. The
 * children must have no event handlers of their own.
 * @param {Element} node @param {Child[]} children
 */
export function refill(node, ...children) {
  const [present, wanted] = [[...node.childNodes], nodesOf(children)];
  present.slice(wanted.length).forEach((extra) => extra.remove());
  wanted.forEach((fresh, index) => {
    const old = present[index];
    if (old === undefined) node.append(fresh);
    else if (old.nodeName !== fresh.nodeName) old.replaceWith(fresh);
    else if (old.isEqualNode(fresh)) return;
    else if (old instanceof Element && fresh instanceof Element) {
      old.getAttributeNames().filter((name) => !fresh.hasAttribute(name)).forEach((name) => old.removeAttribute(name));
      for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
      refill(old, [...fresh.childNodes]);
    } else if (!isSelected(old)) old.nodeValue = fresh.nodeValue;
  });
}

/** Keeps the text's lines. @param {string} text */
export function lines(text) {
  return new Text(text.split("\n").map(inert).join("\n"));
}

/** @param {Child[]} children */
export const faint = (...children) => element("span", { className: "faint" }, children);
/** @param {Child[]} children */
export const bar = (...children) => element("div", { className: "bar" }, children);
/** @param {Child[]} items */
export const list = (items) => element("ul", {}, items.map((item) => element("li", {}, item)));
/** @param {Child[]} sentences */
export const warnings = (sentences) => sentences.length > 0 && element("section", { className: "card warnings" }, list(sentences));
/** @param {string} title @param {string} colour */
export const key = (title, colour) => element("span", { className: "key faint", style: `--colour: var(${colour})` }, title);
/** @param {string} title @param {Child} value @param {string} detail */
export function tile(title, value, detail) {
  const parts = detail.split(" · ").map((part, at, all) => [at > 0 && " · ", element("span", { className: all.length > 1 ? "whole" : "" }, part)]);
  return element("div", { className: "card" }, faint(title), element("strong", {}, value), faint(parts));
}

/** Each entry has some keys, with spaces between them, and what they do. @param {Record<string, string>} actions */
export function keyHelp(actions) {
  const entries = Object.entries(actions).map(([keys, action]) => element("span", {}, keys.split(" ").map((name) => element("kbd", {}, name)), ` ${action}`));
  return element("p", { className: "keys faint" }, entries);
}

// These give the same text as the tool's own units.

/** @param {number} value @param {number} decimals */
const fixed = (value, decimals) => (Math.round(value * 10 ** decimals) / 10 ** decimals).toFixed(decimals);

/** @param {Maybe<number>} ns */
export function duration(ns) {
  if (ns === null || ns === undefined) return "–";
  const whole = Math.round(Math.abs(ns));
  /** @type {[number, string][]} */
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];
  const [scale, unit] = units.find(([scale]) => whole >= scale * 0.9995) ?? [1, "ns"];
  const value = whole / scale;
  return `${ns < 0 ? "-" : ""}${fixed(value, scale === 1 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${unit}`;
}

/** @param {number} ns */
export const shortDuration = (ns) => (ns < 1 ? `${fixed(ns * 1e3, 1)} ps` : ns < 100 ? `${fixed(ns, 1)} ns` : duration(ns));

const GROUPED = new Intl.NumberFormat("en-US");

/** @param {Maybe<number>} number */
export const count = (number) => (number === null || number === undefined ? "–" : GROUPED.format(Math.round(number)));
/** @param {number} number @param {string} one @param {string} many */
export const counted = (number, one, many) => `${count(number)} ${number === 1 ? one : many}`;
/** @param {number} value */
export const rate = (value) => (value >= 100 || Number.isInteger(value) ? count(value) : value < 0.01 ? "<0.01" : fixed(value, value < 1 ? 2 : 1));
/** @param {number} perSecond */
export const frameRate = (perSecond) => (perSecond < 99.95 ? fixed(perSecond, 1) : count(perSecond));
/** @param {number} fraction */
export const share = (fraction) => `${fixed(100 * fraction, 1)}%`;

/** Counts the sorted numbers that are below the limit. @param {number[]} sorted @param {number} limit */
export function countBelow(sorted, limit) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {string} word */
export const capitalised = (word) => word.charAt(0).toUpperCase() + word.slice(1);
