// The top of the page: what was captured, the findings and the main figures.
import { conclusionCard, plain, sentence } from "./links.js";
import { capture, isLive } from "./source.js";
import { element, faint, list, refill, tile, warnings } from "./text.js";

export const heading = element("header");
export const standingNotice = element("p", { id: "notice", role: "alert", hidden: true });
export const findings = element("div", { id: "findings" });
export const mainTiles = element("div", { className: "tiles", id: "figures" });
export const factsCard = element("section", { className: "card", id: "facts" });

/** @param {string} name is what was timed, as in "Interval" @param {string[]} times are its median, p95, p99 and worst */
export function timesTile(name, [median, ...rest]) {
  const what = name === "Interval" ? `${capture.figures.unit} interval` : name;
  return tile(`Median ${what}`, median, ["p95", "p99", "worst"].map((title, at) => `${title} ${rest[at]}`).join(" · "));
}

export function showStanding() {
  const { figures: { document: report }, standing, isConnected } = capture;
  const state = isConnected || standing.state !== "live" ? standing.state : "disconnected";
  const text = isConnected ? standing.notice : "`tickline view` has stopped, or does not answer. The page keeps what it has, and goes on when that is back.";
  const devices = new Set(report.facts.filter((it) => it.name === "Device").map((it) => plain(it.value)));
  document.title = `${report.title} · Tickline`;
  refill(
    heading,
    element("h1", {}, report.title, state && element("span", { className: `badge ${state}` }, state)),
    element("p", {}, faint([report.subtitles[0], ...devices].join(" · "))),
    report.subtitles.slice(1).map((it) => element("p", {}, it)),
  );
  refill(standingNotice, text);
  standingNotice.hidden = !text;
}

function showFindings() {
  const report = capture.figures.document;
  const triggers = element("div", {}, report.triggers.map((it) => element("section", { className: "card trigger" }, element("h2", {}, sentence(it)))));
  const caveats = element("div", {}, warnings(report.warnings));
  const conclusions = element("div", {}, report.conclusions.map(conclusionCard));
  // A live page has them in a narrow column, where the warnings would push the findings out of sight.
  refill(findings, triggers, isLive ? [conclusions, caveats] : [caveats, conclusions], report.notes.map((note) => element("p", {}, faint(note))));
}

findings.onpointerleave = showFindings;

export function showOpening() {
  const { overview, facts } = capture.figures.document;
  // A link must not turn into another under the pointer.
  if (!findings.querySelector("a:hover")) showFindings();
  const times = overview.find((it) => it.id === "percentiles")?.rows ?? [];
  refill(
    mainTiles,
    times.map((row) => timesTile(row.name, row.cells.map((cell) => plain(cell.pieces)))),
    facts.filter((it) => it.is_headline).map(({ name, value, detail }) => tile(name, sentence(value), detail.replace(/^,? /, ""))),
  );
  refill(factsCard, element("h2", {}, "The capture"), list(facts.filter((it) => !it.is_headline).map(({ name, value, detail }) => [faint(`${name}: `), sentence(value), detail])));
}
