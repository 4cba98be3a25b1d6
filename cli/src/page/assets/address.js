// The page's state, all of which lives in its address.

let address = new URLSearchParams(location.hash.slice(1));
/** @type {(() => unknown)[]} */
const addressListeners = [];
/** @type {((names: string[]) => void)[]} */
const arrivalListeners = [];
/** Marks the entries of the history that the page has been at, so that any other is a link from outside. */
const VISITED = "visited";
let pendingRewrite = 0;

/** @param {string} name */
export const asked = (name) => address.get(name);

/** Reads a value such as `100..200`. @param {string} name @returns {Pair | null} */
export function askedPair(name) {
  const [from, to] = (asked(name) ?? "").split("..").map(parseFloat);
  return from <= to && Number.isFinite(to - from) ? [from, to] : null;
}

/** Calls the listener whenever any of those keys has changed. @param {string[]} names @param {() => unknown} listener */
export function onAddress(names, listener) {
  const values = () => JSON.stringify(names.map(asked));
  let known = values();
  addressListeners.push(() => {
    if (known === values()) return;
    known = values();
    return listener();
  });
}

/** Calls the listener with the keys that a pasted link has changed, once the page shows them. @param {(names: string[]) => void} listener */
export function onArrival(listener) {
  arrivalListeners.push(listener);
}

export const askedNames = () => [...address.keys()];

const tellListeners = () => Promise.all(addressListeners.map((listener) => listener()));

function rewriteAddress() {
  clearTimeout(pendingRewrite);
  pendingRewrite = 0;
  history.replaceState(VISITED, "", `#${address}`);
}

/**
 * A "step" is one that Back undoes. An "adjustment" amends the latest step, after a pause, since browsers limit how
 * often a page may do that. The result settles once the page shows the change.
 * @param {Changes} changes @param {"step" | "adjustment"} kind
 */
export async function go(changes, kind) {
  if (kind === "step" && pendingRewrite) rewriteAddress();
  const before = String(address);
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) address.delete(name);
    else address.set(name, String(value));
  }
  if (String(address) === before) return;
  if (kind === "step") history.pushState(VISITED, "", `#${address}`);
  else pendingRewrite ||= setTimeout(rewriteAddress, 100);
  await tellListeners();
}

history.replaceState(VISITED, "");
addEventListener("popstate", async (event) => {
  const before = address;
  address = new URLSearchParams(location.hash.slice(1));
  history.replaceState(VISITED, "");
  await tellListeners();
  // Back and Forward restore the scroll position by themselves.
  if (event.state === VISITED) return;
  const changed = askedNames().filter((name) => asked(name) !== before.get(name));
  arrivalListeners.forEach((listener) => listener(changed.length > 0 && !asked("span") ? changed : askedNames()));
});
