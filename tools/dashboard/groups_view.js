// Consumer groups, and one group's lag on each partition.
import { get, orError } from "./api.js";
import { h } from "./dom.js";
import { Pager, badge, field, note, panel, problem, table } from "./widgets.js";
import { commandLine, count, nodeName, partitionName } from "./words.js";

/** @implements {View} */
export class GroupsView {
  title = "Groups";
  #search = "";
  #groupPager = new Pager();
  #offsetPager = new Pager();
  /** @type {GroupOffsets | Error | undefined} */
  #offsets;

  /**
   * @param {Cluster} cluster
   * @param {string} subject
   */
  async poll(cluster, subject) {
    const id = subject || cluster.groups.at(0)?.group;
    this.#offsets = id ? await orError(get("v1/group", { id })) : undefined;
  }

  #lag() {
    const group = this.#offsets;
    if (group === undefined) return null;
    if (group instanceof Error) return panel("Lag", null, problem(group));
    const longest = group.partitions.reduce((most, each) => Math.max(most, each.lag ?? 0), 1);
    const bar = (/** @type {number | null} */ lag) =>
      lag ? h("span.track", {}, h("span.bar", { style: `width: ${(100 * lag) / longest}%` })) : null;
    const list = (/** @type {GroupOffsets["partitions"]} */ shown) =>
      table(shown, [
        ["Partition", (row) => h("a", { href: `#topics/${partitionName(row)}` }, partitionName(row))],
        ["Committed", (row) => (row.committed === null ? "none" : count(row.committed)), "number"],
        ["High watermark", (row) => count(row.high_watermark), "number"],
        ["Lag", (row) => count(row.lag), "number"],
        ["", (row) => bar(row.lag), "wide"],
      ]);
    return panel(
      "Lag",
      h("strong", {}, h("bdi", {}, group.group)),
      group.partitions.length > 0 ? this.#offsetPager.draw(group.partitions, list) : note("It reads no topic yet."),
      note(h("code", {}, commandLine("groups", "--describe", "--group", group.group))),
    );
  }

  /** @param {Cluster} cluster */
  draw(cluster) {
    const selected = this.#offsets instanceof Error ? undefined : this.#offsets?.group;
    const rows = cluster.groups.filter((each) => each.group.includes(this.#search));
    const list = (/** @type {Group[]} */ shown) =>
      table(
        shown,
        [
          ["Group", (row) => h("a", { href: `#groups/${encodeURIComponent(row.group)}` }, row.group), "wide"],
          ["Protocol", (row) => row.type],
          ["State", (row) => badge(row.state, { Stable: "good", Empty: "" }[row.state] ?? "warn")],
          ["Generation", (row) => row.generation, "number"],
          ["Members", (row) => row.members, "number"],
          ["Coordinator", (row) => nodeName(row.coordinator)],
          ["Lag", (row) => count(row.lag), "number"],
        ],
        (row) => ({ key: row.group, "aria-current": row.group === selected }),
      );
    const groups = panel(
      "Groups",
      field("Name", this.#search, (text) => (this.#search = text)),
      rows.length > 0 ? this.#groupPager.draw(rows, list) : note("No groups. One appears when a consumer joins it."),
      !cluster.groups_complete && note("Some coordinators do not answer, so groups may be missing."),
    );
    return h("div.columns", {}, h("div", {}, groups), h("div", {}, this.#lag()));
  }
}
