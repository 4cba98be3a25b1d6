// A shader's code, coloured by its counts.
import { element } from "./text.js";

const LISTING_COLUMNS = ["line", "executions", "arithmetic", "bytes", "active lanes", ""];

/** @param {ListingRow} row @returns {HTMLTableRowElement} */
function listingRow(row) {
  const cells = row.cells.map((text) => element("td", { className: "faint" }, text));
  if (row.folded.length === 0) {
    // The root makes a line with a few percent of the work visible too.
    return element("tr", { style: `--heat: ${Math.round(60 * Math.sqrt(row.heat))}%` }, cells, element("td", {}, row.text));
  }
  const fold = element("tr", { className: "fold" }, cells, element("td", {}, element("button", { onclick: () => fold.replaceWith(...row.folded.map(listingRow)) }, row.text)));
  return fold;
}

/** Returns a heading and a box for each listing. Call the `reveal` once they are on the page. @param {Listing[]} listings */
export function listingViews(listings) {
  const views = listings.map((listing) => {
    const rows = listing.rows.map(listingRow);
    const head = element("thead", {}, element("tr", {}, LISTING_COLUMNS.map((title) => element("th", {}, title))));
    const box = element("div", { className: "scroll listing", tabIndex: 0 }, element("table", {}, head, element("tbody", {}, rows)));
    const hottest = listing.rows.reduce((best, row, at) => (row.heat > listing.rows[best].heat ? at : best), 0);
    return { nodes: [element("h3", {}, listing.title), box], reveal: () => box.scrollTo(0, rows[hottest].offsetTop - box.clientHeight / 2) };
  });
  return { nodes: views.map((it) => it.nodes), reveal: () => views.forEach((it) => it.reveal()) };
}
