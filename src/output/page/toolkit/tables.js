// Tables that sort by the column whose head is pressed.
import { add, button } from "./elements.js";
import { extent, number } from "./numbers.js";

const FIRST_ROWS = 12;
const MANY_COLUMNS = 9;

// A column has a `head` and a `value(row)`. It may have `show(value, row)`, `wraps` for long text, or
// `bar` to draw its numbers too. Pressing a row, or its cell in the column that `picks`, calls
// `onPick(row)`. A long table starts with its first rows and those that are `pinned`.
export function table(parent, columns, allRows, { onPick, pinned = () => false } = {}) {
  const rows = [...allRows];
  const element = add(add(parent, "div", null, "scroll"), "table", null, columns.length > MANY_COLUMNS && "dense");
  const heads = add(add(element, "thead"), "tr");
  const body = add(element, "tbody");
  const styles = columns.map(({ value, wraps, bar }) => {
    if (bar) return "bar";
    if (wraps) return "text wraps";
    return rows.some((row) => typeof value(row) === "string") ? "text" : "";
  });
  const longestBars = columns.map(({ value, bar }) => bar && extent(rows.map(value))[1]);
  const firstRows = () => rows.filter((row, at) => at < FIRST_ROWS || pinned(row));
  let isWhole = firstRows().length === rows.length;

  const addRow = (row) => {
    const shown = add(body, "tr", null, onPick && "pickable");
    if (onPick) shown.onclick = () => onPick(row);
    columns.forEach(({ value, show, picks, bar }, at) => {
      const text = show?.(value(row), row) ?? (typeof value(row) === "string" ? value(row) : number(value(row)));
      const cell = add(shown, "td", picks ? null : text, styles[at]);
      if (picks) button(cell, text);
      if (bar) cell.style.setProperty("--share", value(row) / longestBars[at] || 0);
    });
  };
  const fill = () => {
    body.replaceChildren();
    (isWhole ? rows : firstRows()).forEach(addRow);
    more?.replaceChildren(isWhole ? "Show fewer" : `Show all ${number(rows.length)} rows`);
  };
  const toggle = () => {
    isWhole = !isWhole;
    fill();
  };
  const more = isWhole ? null : button(parent, null, toggle, "action");

  columns.forEach(({ head, value }, at) => {
    const cell = add(heads, "th", null, styles[at]);
    const sort = button(cell, null, () => {
      const sign = cell.ariaSort === "ascending" ? -1 : 1;
      for (const other of heads.children) other.ariaSort = null;
      cell.ariaSort = sign > 0 ? "ascending" : "descending";
      // Empty cells go last.
      const order = (a, b) => (a == null) - (b == null) || sign * ((a > b) - (a < b));
      rows.sort((a, b) => order(value(a), value(b)));
      fill();
    });
    // A long name may break after an underscore.
    sort.append(...head.split(/(?<=_)/).flatMap((part) => [part, document.createElement("wbr")]));
  });
  fill();
}
