// The pictures of `--pictures`: as a strip, and beside the passes that drew them.
import { frameLink, link } from "./links.js";
import { addressOf, capture } from "./source.js";
import { bar, element, faint, refill } from "./text.js";

const MOST_IN_A_ROW = 4;
const TOO_MANY = "the page has no room for it, though `tickline export --pictures` writes it";

const strip = element("div", { className: "strip", tabIndex: 0, role: "region", ariaLabel: "Pictures" });
const stripNote = faint();
export const picturesCard = element("section", { className: "card", id: "pictures", hidden: true }, bar(element("h2", {}, "Pictures"), stripNote), strip);

/** @param {Picture} picture */
function imageOf(picture) {
  const src = addressOf(picture);
  return src && element("img", { src, alt: `${picture.title}: ${picture.target}`, title: picture.target });
}

/** @param {Picture} picture @param {Child} title */
function figureOf(picture, title) {
  const shown = imageOf(picture) || element("p", { className: "lack faint" }, `No picture, because ${picture.lack ?? TOO_MANY}.`);
  return element("figure", {}, shown, element("figcaption", {}, title, element("p", { className: "faint", title: picture.target }, picture.target)));
}

/** @param {Maybe<string>} rowKey */
const takenOf = (rowKey) => capture.figures.pictures.filter((it) => it.row !== null && it.row === rowKey);

/** @param {string} rowKey */
export const picturesOfRow = (rowKey) => takenOf(rowKey).map((it) => figureOf(it, null));

export function showPictures() {
  const { pictures, numbered } = capture.figures;
  picturesCard.hidden = pictures.length === 0;
  if (pictures.length === 0) return;
  refill(stripNote, "Each pass's targets as it left them, in ", frameLink(pictures[0].frame, `${numbered} ${pictures[0].frame}`));
  refill(strip, pictures.map((it) => figureOf(it, element("p", { title: it.title }, it.row ? link({ scope: it.row }, it.title) : it.title))));
}

/** A pass that runs several times in a frame shows what it left last. @param {Table} table */
export function pictureColumn({ rows }) {
  /** @param {Row} row */
  const lastOf = (row) => [...new Map(takenOf(row.link?.scope).filter(addressOf).map((it) => [it.target, it])).values()].slice(0, MOST_IN_A_ROW);
  /** @param {Row} row */
  const show = (row) => lastOf(row).map(imageOf);
  return rows.some((row) => lastOf(row).length > 0) ? [{ title: "Targets", words: false, value: (/** @type {Row} */ row) => lastOf(row).length, show }] : [];
}
