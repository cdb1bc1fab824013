// Any fault with any of its options, from the cluster's own list of them.
import { actionRow, faultWith } from "./actions.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { checkbox, choice, field, note } from "./widgets.js";

export class FaultForm {
  /** @type {FaultKind[]} */
  #kinds = [];
  #kind = "cut";
  /** @type {Record<string, string | boolean>} */
  #values = {};

  async load() {
    if (this.#kinds.length === 0) this.#kinds = (await get("v1/fault-kinds")).kinds;
  }

  /** @param {FaultKind["options"][number]} option */
  #input({ key, word, form, placeholder, help }) {
    const set = (/** @type {string | boolean} */ value) => (this.#values[key] = value);
    if (form === "flag") return checkbox(word, this.#values[key] === true, set);
    const hint = form === "positional" ? { list: "targets", placeholder: "broker:1" } : { placeholder };
    return field(word, String(this.#values[key] ?? ""), set, { title: help, ...hint });
  }

  /** @param {string[]} targets To suggest. */
  draw(targets) {
    const kind = this.#kinds.find((each) => each.name === this.#kind);
    if (!kind) return null;
    const given = kind.options.filter(({ key }) => this.#values[key]);
    const words = given.flatMap(({ key, word, form }) => {
      const value = String(this.#values[key]);
      if (form === "flag") return word;
      if (form === "positional") return value;
      return value.startsWith("-") ? `${word}=${value}` : [word, value];
    });
    const options = Object.fromEntries(given.map(({ key }) => [key, this.#values[key]]));
    const names = this.#kinds.map((each) => each.name);
    return h(
      "details",
      {},
      h("summary", {}, "Any fault: links, disks, clocks, requests"),
      h(
        "div.tools",
        {},
        choice("Kind", kind.name, names, (name) => (this.#kind = name)),
        note(kind.help),
      ),
      h(
        "div.options",
        {},
        kind.options.map((option) => this.#input(option)),
      ),
      h(
        "datalist",
        { id: "targets" },
        targets.map((target) => h("option", {}, target)),
      ),
      actionRow("Apply", faultWith(kind.name, options, words)),
    );
  }
}
