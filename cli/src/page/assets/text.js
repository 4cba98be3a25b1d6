// Numbers, foreign text and elements.

export const DATA = JSON.parse(document.getElementById("data").textContent);

/** Spells out control characters, and those that would reorder the line. */
export function inert(text) {
  return text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (found) => `\\u{${found.codePointAt(0).toString(16)}}`);
}

/** Strings among the children become text, never markup. Null and false are left out. */
export function element(tag, properties, ...children) {
  return Object.assign(fill(document.createElement(tag), ...children), properties);
}

export function fill(node, ...children) {
  const present = children.flat().filter((child) => child !== null && child !== undefined && child !== false);
  node.replaceChildren(...present.map((child) => (typeof child === "string" ? inert(child) : child)));
  return node;
}

export function faint(text) {
  return element("span", { className: "faint" }, text);
}

export function list(items) {
  return element("ul", {}, items.map((item) => element("li", {}, item)));
}

export function warnings(sentences) {
  return sentences.length > 0 && element("section", { className: "card warnings" }, list(sentences));
}

export function key(title, colour) {
  return element("span", { className: "key faint", style: `--colour: var(${colour})` }, title);
}

export function tile(title, value, detail) {
  return element("div", { className: "card" }, faint(title), element("strong", {}, value), faint(detail));
}

export function duration(ns) {
  if (ns === null || ns === undefined) return "–";
  const units = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"], [1e-3, "ps"]];
  const [scale, unit] = units.find(([scale]) => Math.abs(ns) >= scale * 0.9995) ?? [1, "ns"];
  const value = ns / scale;
  return `${Math.abs(value) >= 99.95 || ns === 0 ? value.toFixed(0) : value.toPrecision(3)} ${unit}`;
}

export function count(number) {
  return number === null || number === undefined ? "–" : Math.round(number).toLocaleString("en-US");
}

export function counted(number, one, many) {
  return `${count(number)} ${number === 1 ? one : many}`;
}

export function percent(fraction) {
  return fraction === null || fraction === undefined ? "–" : `${(100 * fraction).toFixed(1)}%`;
}

const tip = document.body.appendChild(element("div", { className: "tip", hidden: true }));

/** Hides it if there are no lines. */
export function showTip(event, lines) {
  tip.hidden = !lines;
  if (!lines) return;
  tip.textContent = lines.map(inert).join("\n");
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
}
