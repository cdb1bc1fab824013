// ZooKeeper's tree, read as its branches are opened.
import { get, orError } from "./api.js";
import { h } from "./dom.js";
import { refreshNow } from "./live.js";
import { button, factList, field, note, panel, problem } from "./widgets.js";
import { count } from "./words.js";

/** @param {Znode} znode */
function contents(znode) {
  if (znode.hidden) return note("Its data is not shown, as it may hold secrets.");
  if (!znode.data) return note("It has no data.");
  // Not parsed and printed again, which would round its 64-bit numbers.
  return h("pre", {}, znode.data, znode.cut_short && "…");
}

export class ZnodeTree {
  #open = new Set(["/", "/brokers", "/brokers/ids"]);
  #selected = "/controller";
  /** @type {Map<string, Znode | Error>} */
  #known = new Map();

  async poll() {
    const paths = [...new Set([...this.#open, this.#selected])];
    const answers = await Promise.all(paths.map((path) => orError(get("v1/znode", { path }))));
    this.#known = new Map(paths.map((path, index) => [path, answers[index]]));
  }

  /** @param {string} path */
  #select(path) {
    this.#selected = path;
    refreshNow();
  }

  /** @param {string} path */
  #toggle(path) {
    const closes = this.#open.has(path) && this.#selected === path;
    if (closes) this.#open = new Set([...this.#open].filter((each) => !`${each}/`.startsWith(`${path}/`)));
    else this.#open.add(path);
    this.#select(path);
  }

  /**
   * @param {string} parent
   * @returns {Content}
   */
  #branch(parent) {
    const znode = this.#known.get(parent);
    if (!this.#open.has(parent) || znode === undefined) return null;
    if (znode instanceof Error) return problem(znode);
    const rows = znode.children.map((name) => {
      const path = `${parent === "/" ? "" : parent}/${name}`;
      const props = { class: "plain", "aria-expanded": this.#open.has(path), "aria-current": path === this.#selected };
      return h(
        "li",
        { key: name },
        button(name, () => this.#toggle(path), props),
        this.#branch(path),
      );
    });
    const more = znode.child_count - znode.children.length;
    return h("ul.tree", {}, rows, more > 0 && h("li.note", {}, `and ${count(more)} more; type a path to see one`));
  }

  #details() {
    const znode = this.#known.get(this.#selected);
    if (znode === undefined) return null;
    if (znode instanceof Error) return problem(znode);
    return [
      contents(znode),
      factList([
        ["Kind", znode.ephemeral ? "ephemeral: it goes with its session" : "persistent"],
        ["Version", znode.version],
        ["Changed", znode.modified > 0 && new Date(znode.modified).toLocaleString()],
        ["Children", count(znode.child_count)],
      ]),
    ];
  }

  draw() {
    const path = field("Path", this.#selected, (text) => this.#select(text), { class: "long" });
    const parts = [h("div", {}, this.#branch("/")), h("div", {}, path, this.#details())];
    return panel("Znodes", null, h("div.columns.list-first", {}, parts));
  }
}
