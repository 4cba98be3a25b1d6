// A table that sorts by any column, and filters by name.
import { count, element, faint, fill } from "./text.js";

/**
 * A column has a `title`, a `value` to sort by, and `show` for that value and its row. One with `words` holds text.
 * Columns in which no row has a value are left out. The sorting and the filter last when the rows change.
 */
export function table(title, columns) {
  let rows = [];
  let order = null;
  const [head, body, note] = [element("tr"), element("tbody"), faint("")];
  const filter = element("input", { className: "end", type: "search", placeholder: "Filter", oninput: draw });
  filter.ariaLabel = `Filter ${title}`;
  const node = element(
    "section",
    { className: "card", id: title.toLowerCase().replaceAll(" ", "-") },
    element("div", { className: "bar" }, element("h2", {}, title), note, filter),
    element("div", { className: "scroll" }, element("table", {}, element("thead", {}, head), body)),
  );

  function sortBy(column) {
    order = { column, sign: order?.column === column ? -order.sign : column.words ? 1 : -1 };
    draw();
  }

  function compare(one, other) {
    const [a, b] = [one, other].map((row) => order.column.value(row) ?? null);
    if (a === null || b === null) return (a === null) - (b === null);
    return order.sign * (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b);
  }

  function draw() {
    const used = columns.filter((column) => rows.some((row) => (column.value(row) ?? null) !== null));
    const cell = (tag, column, content) => element(tag, { className: column.words ? "words" : "" }, content);
    fill(head, used.map((column) => {
      const heading = cell("th", column, element("button", { onclick: () => sortBy(column), textContent: column.title }));
      if (order?.column === column) heading.ariaSort = order.sign > 0 ? "ascending" : "descending";
      return heading;
    }));
    const text = (row) => used.filter((column) => column.words).map((column) => column.value(row)).join(" ");
    const shown = rows.filter((row) => text(row).toLowerCase().includes(filter.value.trim().toLowerCase()));
    if (order) shown.sort(compare);
    const content = (column, row) => (column.show ?? String)(column.value(row), row);
    fill(body, shown.map((row) => element("tr", {}, used.map((column) => cell("td", column, content(column, row))))));
  }

  function update(newRows, total = newRows.length) {
    rows = newRows;
    node.hidden = rows.length === 0;
    filter.hidden = rows.length < 8;
    fill(note, total > rows.length && `the first ${count(rows.length)} of ${count(total)}; --json has all`);
    draw();
    return node;
  }

  return { node, update };
}

export const NAME = {
  title: "Name",
  words: true,
  value: (row) => `${row.title ?? row.name} ${row.place ?? ""}`,
  show: (_, row) => [row.title ?? row.name, row.place ? faint(` in ${row.place}`) : null],
};
