// A table that sorts by any column, and filters by what it shows.
import { asked, go, onAddress } from "./address.js";
import { bar, count, element, faint, isSelected, refill } from "./text.js";

const FIRST_ROWS = 100;
const SHORTEST_ID = 6;
const BY_NAME = new Intl.Collator("en", { numeric: true });

/**
 * Columns in which no row has a value are left out. A row is found by the start of its `id` too, which then shows.
 * @template {object} Row
 * @param {string} title @param {Column<Row>[]} columns
 * @param {(row: Row) => string} keyOf tells the rows apart from one refresh to the next
 * @param {string} id is the table's name in the page and in its address
 */
export function table(title, columns, keyOf, id = title.toLowerCase().replaceAll(" ", "-")) {
  /** @type {Row[]} */
  let rows = [];
  /** @type {Map<string, HTMLElement>} */
  let shownRows = new Map();
  let [limit, remark] = [FIRST_ROWS, ""];
  const [sortKey, filterKey] = [`sort.${id}`, `filter.${id}`];
  const [head, body, note, foot] = [element("tr"), element("tbody"), faint(), element("p", { className: "faint" })];
  const filter = element("input", { className: "end", type: "search", placeholder: "Filter", ariaLabel: `Filter ${title}` });
  const more = element("button", { className: "more" });
  const grid = element("table", {}, element("thead", {}, head), body);
  const node = element("section", { className: "card", id }, bar(element("h2", {}, title), note, filter), element("div", { className: "scroll" }, grid), foot, more);

  /** @param {Column<Row>} column */
  const nameOf = (column) => column.title.replaceAll("\n", " ");
  /** @param {Row} row */
  const idOf = (row) => ("id" in row && typeof row.id === "string" ? row.id : "");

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

  /** @param {boolean} mayReorder */
  function draw(mayReorder) {
    const used = columns.filter((column) => rows.some((row) => (column.value(row) ?? null) !== null));
    const [by, typed] = [order(), asked(filterKey) ?? ""];
    if (filter.value !== typed) filter.value = typed;
    refill(head, used.map((column) => {
      const ariaSort = by?.column !== column ? null : by.sign > 0 ? "ascending" : "descending";
      return element("th", { className: column.words ? "words" : "", ariaSort }, element("button", { name: nameOf(column), textContent: column.title }));
    }));

    const query = typed.trim().toLowerCase();
    /** @param {Row} row */
    const hasText = (row) => !query || used.some((column) => column.text?.(row).toLowerCase().includes(query));
    const matches = sorted(rows.filter((row) => hasText(row) || (query.length >= SHORTEST_ID && idOf(row).startsWith(query))));
    const earlier = shownRows;
    shownRows = new Map();
    for (const row of matches.slice(0, limit)) {
      const rowKey = shownRows.has(keyOf(row)) ? `${keyOf(row)} ${shownRows.size}` : keyOf(row);
      const line = earlier.get(rowKey) ?? element("tr");
      refill(line, used.map((column, at) => {
        const content = column.show ? column.show(row) : String(column.value(row) ?? "–");
        return element("td", { className: column.words ? "words" : "" }, content, at === 0 && !hasText(row) && faint(` ${idOf(row)}`));
      }));
      shownRows.set(rowKey, line);
    }
    earlier.forEach((line, rowKey) => shownRows.has(rowKey) || line.remove());
    [...shownRows.values()].forEach((line, at) => {
      if (mayReorder && body.children[at] !== line) body.insertBefore(line, body.children[at] ?? null);
      else if (!line.parentNode) body.append(line);
    });
    refill(note, remark);
    refill(foot, matches.length === 0 && `No match for “${typed.trim()}”.`);
    refill(more, `Show all ${count(matches.length)}`);
    more.hidden = matches.length <= limit;
  }

  head.onclick = ({ target }) => {
    const column = columns.find((it) => target instanceof HTMLButtonElement && nameOf(it) === target.name);
    if (!column) return;
    const descends = order()?.column === column ? order()?.sign === 1 : !column.words;
    go({ [sortKey]: (descends ? "-" : "") + nameOf(column) }, "step");
  };
  filter.oninput = () => go({ [filterKey]: filter.value || null }, "adjustment");
  more.onclick = () => {
    limit = Infinity;
    draw(true);
    body.children[FIRST_ROWS]?.querySelector("a")?.focus();
  };
  onAddress([sortKey, filterKey], () => draw(true));

  /** Rows keep their places while the user is at them. @param {Row[]} newRows @param {string} [newRemark] */
  function update(newRows, newRemark = "") {
    const isInUse = newRemark === remark && (grid.matches(":hover") || body.matches(":focus-within") || isSelected(body));
    [rows, remark] = [newRows, newRemark];
    node.hidden = rows.length === 0;
    filter.hidden = (rows.length < 2 && !asked(filterKey)) || !columns.some((column) => column.text);
    draw(!isInUse);
    return node;
  }

  return { node, update };
}
