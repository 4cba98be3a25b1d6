// The page's state, all of which lives in its address.

let address = new URLSearchParams(location.hash.slice(1));
/** @type {(() => void)[]} */
const addressListeners = [];
let pendingRewrite = 0;

/** @param {string} name */
export const asked = (name) => address.get(name);

/** Reads a value such as `100..200`. @param {string} name @returns {Pair | null} */
export function askedPair(name) {
  const [from, to] = (asked(name) ?? "").split("..").map(parseFloat);
  return from <= to && Number.isFinite(to - from) ? [from, to] : null;
}

/** Calls the listener whenever any of those keys has changed. @param {string[]} names @param {() => void} listener */
export function onAddress(names, listener) {
  const values = () => JSON.stringify(names.map(asked));
  let known = values();
  addressListeners.push(() => {
    if (known === values()) return;
    known = values();
    listener();
  });
}

function rewriteAddress() {
  clearTimeout(pendingRewrite);
  pendingRewrite = 0;
  history.replaceState(null, "", `#${address}`);
}

/**
 * A "step" is one that Back undoes. An "adjustment" amends the latest step, after a pause, since browsers limit how
 * often a page may do that.
 * @param {Changes} changes @param {"step" | "adjustment"} kind
 */
export function go(changes, kind) {
  if (kind === "step" && pendingRewrite) rewriteAddress();
  const before = String(address);
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) address.delete(name);
    else address.set(name, String(value));
  }
  if (String(address) === before) return;
  if (kind === "step") history.pushState(null, "", `#${address}`);
  else pendingRewrite ||= setTimeout(rewriteAddress, 100);
  addressListeners.forEach((listener) => listener());
}

addEventListener("popstate", () => {
  address = new URLSearchParams(location.hash.slice(1));
  addressListeners.forEach((listener) => listener());
});
