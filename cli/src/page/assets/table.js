// Lays out a document's table, which then sorts by any column and filters by what it shows.
import { asked, go, onAddress } from "./address.js";
import { plain, sentence, targetLink } from "./links.js";
import { bar, count, element, faint, isSelected, refill } from "./text.js";

const FIRST_ROWS = 100;
const SHORTEST_ID = 6;
/** At first a tree shows the parts of the nodes that have this share. */
const LEAST_OPEN_SHARE = 0.15;
const BY_NAME = new Intl.Collator("en", { numeric: true });

/** @typedef {{ title: string, words: boolean, value: (row: Row) => Maybe<string | number>, text?: (row: Row) => string, show: (row: Row) => Child }} ShownColumn */

/** @param {Row} row */
const idOf = (row) => row.link?.pipeline ?? "";

/** Puts each row's children right after it, if it is open. @param {Row[]} rows @param {(row: Row) => boolean} isOpen */
function nested(rows, isOpen) {
  /** @type {Map<string | null, Row[]>} */
  const byParent = new Map(rows.map((row) => [row.parent, []]));
  for (const row of rows) byParent.get(row.parent)?.push(row);
  /** @param {string | null} parent @returns {Row[]} */
  const inside = (parent) => (byParent.get(parent) ?? []).flatMap((row) => [row, ...(isOpen(row) ? inside(row.key) : [])]);
  return inside(null);
}

/** Columns in which no row has a value are left out. @param {Table} table @returns {ShownColumn[]} */
function columnsOf({ columns, rows }) {
  /** @type {ShownColumn} */
  const names = {
    title: "Name",
    words: true,
    value: (row) => row.link?.frame ?? row.link?.range?.[0] ?? row.name,
    text: (row) => row.name + row.aside,
    show: (row) => [row.link ? targetLink(row.link, row.name) : row.name, row.aside && faint(row.aside)],
  };
  const figures = columns.flatMap(({ title }, at) => {
    const filled = rows.map((row) => row.cells[at]).filter((cell) => cell.pieces.length > 0);
    const isWords = filled.every((cell) => cell.number === null);
    /** @param {Row} row */
    const text = (row) => plain(row.cells[at].pieces);
    /** @param {Row} row */
    const meter = (row) => title === "share" && element("span", { className: "meter", style: `--share: ${100 * (row.cells[at].number ?? 0)}%` });
    /** @type {ShownColumn} */
    const column = {
      title: /^p\d/.test(title) ? title : title[0].toUpperCase() + title.slice(1),
      words: isWords && filled.some((cell) => plain(cell.pieces).length > 20),
      value: (row) => row.cells[at].number ?? (text(row) || null),
      text: isWords ? text : undefined,
      show: (row) => (text(row) ? [sentence(row.cells[at].pieces), meter(row)] : "–"),
    };
    return filled.length > 0 ? [column] : [];
  });
  return [names, ...figures];
}

/** A pipeline is found by the start of its id too, which then shows. @param {string} id is its name in the page and in the address @param {(table: Table) => ShownColumn[]} [moreColumns] */
export function tableView(id, moreColumns = () => []) {
  /** @type {Row[]} */
  let rows = [];
  /** @type {ShownColumn[]} */
  let columns = [];
  /** @type {Map<string, HTMLElement>} */
  let shownRows = new Map();
  /** The rows of a tree that have children, and whether each is open. @type {Map<string, boolean>} */
  let branches = new Map();
  let limit = FIRST_ROWS;
  let shownSubject = "";
  const [sortKey, filterKey] = ["sort", "filter"].map((it) => `${it}.${id}`);
  const title = element("h2");
  const note = faint();
  const head = element("tr");
  const body = element("tbody");
  const foot = element("p", { className: "faint" });
  const filter = element("input", { className: "end", type: "search", placeholder: "Filter" });
  const more = element("button", { className: "more" });
  const grid = element("table", {}, element("thead", {}, head), body);
  const box = element("div", { className: "scroll", tabIndex: 0, role: "region" }, grid);
  const node = element("section", { className: "card", id, tabIndex: -1, hidden: true }, bar(title, note, filter), box, foot, more);

  /** @param {ShownColumn} column */
  const nameOf = (column) => column.title.replaceAll("\n", " ");

  function order() {
    const wanted = asked(sortKey) ?? "";
    const column = columns.find((it) => nameOf(it) === wanted.replace(/^-/, ""));
    return column && { column, sign: wanted.startsWith("-") ? -1 : 1 };
  }

  /** @param {Row[]} unsorted */
  function sorted(unsorted) {
    const by = order();
    if (!by) return unsorted;
    return [...unsorted].sort((one, other) => {
      const [a, b] = [one, other].map((row) => by.column.value(row) ?? null);
      if (a === null || b === null) return Number(a === null) - Number(b === null);
      return by.sign * (typeof a === "string" ? BY_NAME.compare(a, String(b)) : Number(a) - Number(b));
    });
  }

  /** In a tree, a match comes with the rows that it lies within. @param {Row[]} matches @param {boolean} isFiltered */
  function arranged(matches, isFiltered) {
    if (branches.size === 0) return sorted(matches);
    const wanted = new Set(matches.map((row) => row.key));
    const parents = new Map(rows.map((row) => [row.key, row.parent]));
    for (const rowKey of wanted) wanted.add(parents.get(rowKey) ?? rowKey);
    return nested(sorted(rows.filter((row) => wanted.has(row.key))), (row) => isFiltered || branches.get(row.key) === true);
  }

  /** @param {Row} row */
  function indentation(row) {
    const isOpen = branches.get(row.key);
    const toggle = isOpen !== undefined && element("button", { name: row.key, ariaExpanded: String(isOpen), ariaLabel: `Parts of ${row.name}` });
    return branches.size > 0 && element("span", { className: "indent" }, toggle);
  }

  /** @param {boolean} mayReorder */
  function draw(mayReorder) {
    const by = order();
    const typed = asked(filterKey) ?? "";
    if (filter.value !== typed) filter.value = typed;
    refill(head, columns.map((column) => {
      const ariaSort = by?.column !== column ? null : by.sign > 0 ? "ascending" : "descending";
      return element("th", { className: column.words ? "words" : "", ariaSort }, element("button", { name: nameOf(column), textContent: column.title }));
    }));

    const query = typed.trim().toLowerCase();
    /** @param {Row} row */
    const hasText = (row) => !query || columns.some((column) => column.text?.(row).toLowerCase().includes(query));
    const matches = arranged(rows.filter((row) => hasText(row) || (query.length >= SHORTEST_ID && idOf(row).startsWith(query))), query !== "");
    const earlier = shownRows;
    shownRows = new Map();
    // A row that newer ones have pushed past the limit stays while the user is at the table.
    for (const row of matches.filter((it, at) => at < limit || (!mayReorder && earlier.has(it.key)))) {
      const rowKey = shownRows.has(row.key) ? `${row.key} ${shownRows.size}` : row.key;
      const line = earlier.get(rowKey) ?? element("tr");
      line.className = row.tone;
      line.style.setProperty("--depth", String(row.depth));
      refill(line, columns.map((column, at) => element("td", { className: column.words ? "words" : "" }, at === 0 && indentation(row), column.show(row), at === 0 && !hasText(row) && idOf(row) && faint(` ${idOf(row)}`))));
      shownRows.set(rowKey, line);
    }
    earlier.forEach((line, rowKey) => shownRows.has(rowKey) || line.remove());
    [...shownRows.values()].forEach((line, at) => {
      if (mayReorder && body.children[at] !== line) body.insertBefore(line, body.children[at] ?? null);
      else if (!line.parentNode) body.append(line);
    });
    refill(foot, matches.length === 0 && `No match for “${typed.trim()}”.`);
    refill(more, `Show all ${count(matches.length)}`);
    more.hidden = matches.length <= limit;
  }

  const isInUse = () => grid.matches(":hover") || body.matches(":focus-within") || isSelected(body);
  head.onclick = ({ target }) => {
    const column = columns.find((it) => target instanceof HTMLButtonElement && nameOf(it) === target.name);
    if (!column) return;
    const descends = order()?.column === column ? order()?.sign === 1 : !column.words;
    go({ [sortKey]: (descends ? "-" : "") + nameOf(column) }, "step");
  };
  body.onclick = ({ target }) => {
    if (!(target instanceof HTMLButtonElement)) return;
    branches.set(target.name, !branches.get(target.name));
    draw(true);
  };
  filter.oninput = () => go({ [filterKey]: filter.value || null }, "adjustment");
  more.onclick = () => {
    limit = Infinity;
    draw(true);
    body.children[FIRST_ROWS]?.querySelector("a")?.focus();
  };
  grid.onpointerleave = () => isInUse() || draw(true);
  onAddress([sortKey, filterKey], () => draw(true));

  /** Rows keep their places while the user is at them, unless the table is now about another subject. @param {Maybe<Table>} table @param {string} [subject] */
  function update(table, subject = "") {
    rows = table?.rows ?? [];
    node.hidden = rows.length === 0;
    const shareAt = table?.columns.findIndex((it) => it.title === "share") ?? -1;
    const parents = new Set(rows.map((row) => row.parent));
    /** @param {Row} row */
    const isOpen = (row) => branches.get(row.key) ?? (shareAt < 0 ? row.is_pinned : (row.cells[shareAt].number ?? 0) >= LEAST_OPEN_SHARE);
    branches = new Map(rows.filter((row) => parents.has(row.key)).map((row) => [row.key, isOpen(row)]));
    columns = table ? [...columnsOf(table), ...moreColumns(table)] : [];
    refill(title, table?.title);
    const dropped = table?.dropped_rows ? `${count(table.dropped_rows)} more are only in --json` : "";
    refill(note, [table?.remark, dropped].filter(Boolean).join("; "));
    box.ariaLabel = table?.title ?? null;
    filter.ariaLabel = `Filter ${table?.title}`;
    filter.hidden = rows.length < 2 && !asked(filterKey);
    draw(subject !== shownSubject || !isInUse());
    shownSubject = subject;
    return node;
  }

  return { node, update };
}

/** Tables that come and go with the capture and the range. Each keeps its view, and so its sort, its filter and the focus. @param {(table: Table) => ShownColumn[]} [moreColumns] */
export function tableList(moreColumns) {
  const node = element("div");
  /** @type {Map<string, ReturnType<typeof tableView>>} */
  const views = new Map();

  /** @param {Table[]} tables @param {string} subject */
  function update(tables, subject) {
    views.forEach((view, id) => tables.some((it) => it.id === id) || view.update(null));
    /** @type {Element | null} */
    let previous = null;
    for (const table of tables) {
      const view = views.get(table.id) ?? tableView(table.id, moreColumns);
      if (!views.has(table.id)) node.insertBefore(view.node, previous ? previous.nextSibling : node.firstChild);
      views.set(table.id, view);
      previous = view.update(table, subject);
    }
  }

  return { node, update };
}
