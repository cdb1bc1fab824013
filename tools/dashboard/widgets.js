// Small parts that several views use.
import { h, redrawing } from "./dom.js";
import { count } from "./words.js";

/**
 * @param {string} title
 * @param {Content} tools Shown beside the title.
 * @param {Content[]} body
 */
export function panel(title, tools, ...body) {
  const heading = h("div.heading", {}, h("h2", {}, title), tools);
  return h("section.panel", { key: title, "aria-label": title }, heading, body);
}

/** @param {Content[]} text */
export function note(...text) {
  return h("p.note", {}, text);
}

/** @param {Error} error */
export function problem(error) {
  return h("p.problem", {}, error.message);
}

/**
 * @param {string} text
 * @param {string} [tone] good, warn, bad or accent.
 */
export function badge(text, tone) {
  return h("span.badge", { class: tone }, text);
}

/**
 * @param {string} label
 * @param {(event: Event) => unknown} act
 * @param {Record<string, unknown>} [props]
 */
export function button(label, act, props = {}) {
  return h("button", { type: "button", onclick: redrawing(act), ...props }, label);
}

/** @param {(value: string) => void} set */
export function typing(set) {
  return redrawing((event) => set(/** @type {HTMLInputElement} */ (event.target).value));
}

/**
 * @param {string} label
 * @param {string} value
 * @param {(value: string) => void} set
 * @param {Record<string, unknown>} [props]
 */
export function field(label, value, set, props = {}) {
  const input = h("input", { value, oninput: typing(set), spellcheck: "false", autocomplete: "off", ...props });
  return h("label", { key: label }, h("span", {}, label), input);
}

/**
 * @param {string} label
 * @param {string} value
 * @param {string[]} choices
 * @param {(value: string) => void} set
 */
export function choice(label, value, choices, set) {
  const options = choices.map((each) => h("option", { key: each }, each));
  return h("label", { key: label }, h("span", {}, label), h("select", { value, onchange: typing(set) }, options));
}

/**
 * @param {string} label
 * @param {boolean} checked
 * @param {(checked: boolean) => void} set
 */
export function checkbox(label, checked, set) {
  const input = h("input", { type: "checkbox", checked, onchange: redrawing(() => set(!checked)) });
  return h("label", { key: label }, input, label);
}

/** @param {[string, Content][]} facts Those with nothing to say are left out. */
export function factList(facts) {
  const known = facts.filter(([, value]) => value || value === 0);
  return h(
    "dl",
    {},
    known.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {[heading: string, cell: (row: Row) => Content, style?: string][]} columns
 * @param {(row: Row) => Record<string, unknown>} [rowProps]
 */
export function table(rows, columns, rowProps = () => ({})) {
  const headings = columns.map(([heading, , style]) => h("th", { scope: "col", class: style }, heading));
  const cells = (/** @type {Row} */ row) => columns.map(([, cell, style]) => h("td", { class: style }, cell(row)));
  const body = rows.map((row) => h("tr", rowProps(row), cells(row)));
  return h("div.scroll", {}, h("table", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, body)));
}

/** Shows a long list a page at a time, so that drawing it costs the same at any length. */
export class Pager {
  #page = 0;
  #size;

  constructor(size = 25) {
    this.#size = size;
  }

  rewind() {
    this.#page = 0;
  }

  /**
   * @template Row
   * @param {Row[]} rows
   * @param {(shown: Row[]) => Content} draw
   * @returns {Content}
   */
  draw(rows, draw) {
    const pages = Math.ceil(rows.length / this.#size);
    if (pages <= 1) return draw(rows);
    const page = Math.min(this.#page, pages - 1);
    const shown = rows.slice(page * this.#size, (page + 1) * this.#size);
    const first = page * this.#size;
    const place = `${count(first + 1)} to ${count(first + shown.length)} of ${count(rows.length)}`;
    const previous = button("Previous", () => (this.#page = page - 1), { disabled: page === 0 });
    const next = button("Next", () => (this.#page = page + 1), { disabled: page === pages - 1 });
    return [draw(shown), h("div.tools.pager", { key: "pager" }, h("span.note", {}, place), previous, next)];
  }
}
