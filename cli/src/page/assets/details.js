// The open pipeline, pass or label.
import { asked } from "./address.js";
import { frameChart } from "./chart.js";
import { chosenFrame } from "./frame.js";
import { isJoined, seriesOf } from "./history.js";
import { choose, link } from "./links.js";
import { listingViews } from "./listing.js";
import { picturesOfRow } from "./pictures.js";
import { askedRange } from "./range.js";
import { accountOf, capture, frameLimits, sheetOf } from "./source.js";
import { tableView } from "./table.js";
import { bar, duration, element, faint, fill, lines, refill } from "./text.js";

const detailTitle = element("h2");
const detailFacts = element("p");
const historyNote = element("p", { className: "faint" });
const rowPictures = element("div", { className: "strip large" });
const sheet = element("pre", { id: "sheet", tabIndex: 0 });
const listings = element("div", { id: "listings" });
/** The listings keep their folds and their places for as long as this stays the same. */
let shownListings = "";
const historyChart = frameChart("row-times", "Its GPU time in each frame", 130);
const contents = tableView("contents");
const closeButton = element("button", { className: "end", onclick: closeDetails }, "Close ", element("kbd", {}, "Esc"));
export const detailsCard = element("section", { className: "card", id: "details", tabIndex: -1, hidden: true }, bar(detailTitle, closeButton), detailFacts, rowPictures, historyNote, historyChart.canvas, sheet, listings, contents.node);

function openRow() {
  const { rows } = capture.figures;
  const pipeline = asked("pipeline");
  if (pipeline) return rows.find((it) => it.id && it.key === pipeline) ?? rows.find((it) => it.id?.startsWith(pipeline.trim().toLowerCase()));
  return rows.find((it) => it.key === asked("scope"));
}

/** The keyboard goes back to the row. */
export function closeDetails() {
  const row = openRow();
  const hash = row && `#${new URLSearchParams(row.id ? { pipeline: row.key } : { scope: row.key })}`;
  choose({ pipeline: null }, "step");
  [...document.querySelectorAll("a")].find((it) => it.hash === hash && it.closest("td:first-child") && it.offsetParent)?.focus();
}

/** @param {Listing[]} all */
function showListings(all) {
  const wanted = JSON.stringify(all);
  if (wanted === shownListings) return;
  shownListings = wanted;
  const views = listingViews(all);
  fill(listings, views.nodes);
  views.reveal();
}

export async function showDetails() {
  const row = openRow();
  const range = askedRange();
  const wanted = asked("pipeline") ?? asked("scope");
  detailsCard.hidden = wanted === null;
  if (wanted === null) return;
  refill(detailTitle, row?.title ?? "Not found");
  refill(detailFacts, !row ? `The page has no row "${wanted}".` : [
    row.id ? ["Pipeline ", element("code", {}, row.id)] : faint(row.key.split(":")[0], row.place && ` in ${row.place}`),
    row.worst && [" · ", link({ frame: String(row.worst[1]), span: "worst", pipeline: row.key }, `Its worst call: ${duration(row.worst[0])} in frame ${row.worst[1]}`)],
  ]);
  const [whole, account, ofPipeline] = await Promise.all([row && accountOf(null), row && accountOf(range), row?.id && sheetOf(row.key)]);
  if (openRow()?.key !== row?.key || String(range) !== String(askedRange())) return;
  historyChart.canvas.hidden = !account;
  sheet.hidden = !ofPipeline;
  refill(sheet, ofPipeline && lines(ofPipeline.text));
  showListings(ofPipeline ? ofPipeline.listings : []);
  refill(historyNote);
  refill(rowPictures, row && picturesOfRow(row.key));
  const inside = row && whole && Object.hasOwn(whole.contents, row.key) ? whole.contents[row.key] : null;
  contents.update(inside, row?.key);
  if (!row || !account) return;
  const series = seriesOf(account, row.key);
  const unit = isJoined(account) ? "frame, as the mean over each run of like ones" : capture.figures.unit;
  historyChart.update({ series, subject: row.key, range, selected: chosenFrame() ?? -1, hitches: [], lastFrame: frameLimits()?.[1] ?? 0 });
  refill(historyNote, `Its GPU time in each ${unit}.`, !row.id && !inside && " No draw or dispatch is known to have run in it.");
}
