// A list of any length that can be sorted and searched. Only one page of it is in the document.
//
// Besides what a Table's column has, one may have `sorts`: [title, value(item), direction], each.

import { choiceOf, chosen, edges, onChoice, same } from "./choice.js";
import { $, element, setText } from "./dom.js";
import * as format from "./format.js";
import { Table } from "./table.js";
import { view } from "./view.js";

export const RISING = 1, FALLING = -1;

const PAGE_ROWS = 12;
const NUMBER = String.raw`(\d+(?:\.\d*)?)\s*([kmg]?)(?:hz)?`;
const FREQUENCIES = new RegExp(String.raw`^${NUMBER}(?:\s*(?:-|–|:|to)\s*${NUMBER})?$`);
const HERTZ = { k: 1e3, m: 1e6, g: 1e9 };
const { compare } = new Intl.Collator("en", { numeric: true });

const overlaps = (item, [low, high]) => edges(item)[0] <= high && low < edges(item)[1];
const folded = (text) => text.normalize("NFKC").toLowerCase();

/** Every word must be in the name. A frequency or a range, in MHz by default, finds what lies there. */
function matcher(query) {
  const text = folded(query).trim(), words = text.split(/\s+/);
  const [, low, lowUnit, high = low, highUnit = lowUnit] = text.match(FREQUENCIES) ?? [];
  const range = low && [low * HERTZ[lowUnit || highUnit || "m"], high * HERTZ[highUnit || lowUnit || "m"]];
  if (!text) return () => true;
  return (item) => words.every((word) => folded(item.name ?? "").includes(word)) ||
    (range && (overlaps(item, range) || format.frequency(item.center_hz).startsWith(text)));
}

/** What is not known comes last, whichever way. */
const comparer = (value, direction) => (a, b) => {
  const [x, y] = [value(a), value(b)];
  if (x === null || y === null) return (x === null) - (y === null);
  return direction * (typeof x === "string" ? compare(x, y) : x - y) || a.center_hz - b.center_hz;
};

export class Listing {
  #items = [];
  #page = 0;
  #order;

  /** The section gets the template "listing". `first` is the title of the order to begin with. */
  constructor(section, noun, columns, first) {
    section.append($("listing").content.cloneNode(true));
    this.part = (name) => section.querySelector(`.${name}`);
    this.noun = noun;
    this.table = new Table(section.querySelector("table"), columns, {
      choice: choiceOf,
      marked: (item) => same(choiceOf(item), chosen),
    });
    columns.forEach(({ sorts }, column) => {
      if (sorts) this.table.head.cells[column].replaceChildren(...sorts.map((sort) => this.#sorter(sort, first)));
    });
    this.part("search").ariaLabel = `Search the ${noun}s`;
    this.part("tools").addEventListener("input", () => this.#turnTo(0));
    this.part("previous").addEventListener("click", () => this.#turnTo(this.#page - 1));
    this.part("next").addEventListener("click", () => this.#turnTo(this.#page + 1));
    view.onChange(() => this.part("in-view").checked && this.#turnTo(0));
    onChoice(() => this.table.fill(this.table.items));
  }

  show(items) {
    this.#items = items;
    const fresh = (old) => items.find((item) => same(choiceOf(item), choiceOf(old))) ?? old;
    if (this.table.held && this.table.items.length) this.table.fill(this.table.items.map(fresh));
    else this.#turnTo(this.#page);
  }

  #sorter([title, value, direction, kind = ""], first) {
    const button = element("button", { className: `sort ${kind}` }, title);
    if (title === first) this.#order = { button, value, direction };
    button.addEventListener("click", () => {
      const again = this.#order.button === button;
      this.#order = { button, value, direction: again ? -this.#order.direction : direction };
      this.#turnTo(0);
    });
    return button;
  }

  #turnTo(page) {
    const { button, value, direction } = this.#order, all = this.#items;
    const matches = matcher(this.part("search").value), inView = this.part("in-view").checked;
    const found = all.filter((item) => matches(item) && (!inView || overlaps(item, view.range)));
    const pages = Math.ceil(found.length / PAGE_ROWS);
    this.#page = Math.max(0, Math.min(page, pages - 1));
    const first = this.#page * PAGE_ROWS;
    this.table.fill(found.sort(comparer(value, direction)).slice(first, first + PAGE_ROWS));

    for (const cell of this.table.head.cells) {
      cell.ariaSort = cell.contains(button) ? (direction === RISING ? "ascending" : "descending") : null;
      for (const each of cell.children) each.classList.toggle("active", each === button);
    }
    const whole = format.plural(all.length, this.noun);
    const tally = found.length < all.length ? `${format.count(found.length)} found among ${whole}` : whole;
    const rows = `${format.count(first + 1)} to ${format.count(first + this.table.items.length)} of `;
    setText(this.part("tally"), (pages > 1 ? rows : "") + tally);
    this.part("turning").hidden = pages < 2;
    this.part("previous").ariaDisabled = this.#page === 0;
    this.part("next").ariaDisabled = this.#page === pages - 1;
  }
}
