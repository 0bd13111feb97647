// A table that is filled in place.
//
// A column has a `title`, a `kind` (its CSS classes) and `cell(item)`, which gives text or
// {text, kind, under, bar, links}. A cell of the kind "name" is the button that chooses its row.

import { choose } from "./choice.js";
import { element, update } from "./dom.js";

const HOLD_MS = 3000;

function contents({ text, kind, under, underKind = "", bar, links = [] }, chooses) {
  const gauge = bar !== undefined && element("span", { className: "bar" }, element("i"));
  if (gauge) gauge.firstChild.style.width = `${100 * Math.max(0, Math.min(1, bar || 0))}%`;
  return [
    gauge,
    text && element(chooses && kind === "name" ? "button" : "span", { className: kind ?? "" }, text),
    ...links.map(([label, href]) => element("a", { href, download: "" }, label)),
    under && element("small", { className: underKind }, under),
  ].filter(Boolean);
}

export class Table {
  items = [];
  #pointedAt = -Infinity;

  /** `choice(item)` is what a click on its row chooses, and `marked(item)` whether that is chosen. */
  constructor(table, columns, { choice, marked } = {}) {
    Object.assign(this, { columns, choice, marked });
    this.head = table.createTHead().insertRow();
    this.head.append(...columns.map(({ title, kind = "" }) => element("th", { scope: "col", className: kind }, title)));
    this.body = table.createTBody();
    for (const type of ["pointermove", "pointerdown"]) {
      this.body.addEventListener(type, () => (this.#pointedAt = performance.now()));
    }
    this.body.addEventListener("pointerleave", ({ pointerType }) => {
      if (pointerType === "mouse") this.#pointedAt = -Infinity;
    });
    table.classList.toggle("chooses", Boolean(choice));
    this.body.addEventListener("click", ({ target }) => {
      const item = this.items[target.closest("tr")?.sectionRowIndex];
      if (choice && item && !target.closest("a")) choose(choice(item), "list");
    });
  }

  /** Whether the user is about to pick a row, so that rows should keep their places. */
  get held() {
    return performance.now() - this.#pointedAt < HOLD_MS || this.body.matches(":has(:focus-visible)");
  }

  fill(items) {
    const { body, columns } = this;
    this.items = items;
    while (body.rows.length > items.length) body.deleteRow(-1);
    while (body.rows.length < items.length) {
      body.insertRow().append(...columns.map(({ kind = "" }) => element("td", { className: kind })));
    }
    items.forEach((item, row) => {
      body.rows[row].ariaCurrent = this.marked?.(item) ? "true" : null;
      columns.forEach(({ cell }, column) => update(body.rows[row].cells[column], cell(item),
        (value) => contents(typeof value === "string" ? { text: value } : value, this.choice)));
    });
  }
}
