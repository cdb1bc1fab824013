// The controller's mailboxes, and where the metadata lives: ZooKeeper or the KRaft quorum.
import { condition, controllerName } from "./health.js";
import { badge, note, panel, table } from "./widgets.js";
import { count, milliseconds } from "./words.js";
import { ZnodeTree } from "./znodes.js";

/** @param {Cluster} cluster */
function mailboxes(cluster) {
  if (!cluster.mailboxes) return panel("Controller mailboxes", null, note("No controller is active."));
  const rows = [
    {
      name: "Control",
      holds: "Brokers coming and going, ISR changes, elections. Taken first.",
      ...cluster.mailboxes.control,
    },
    {
      name: "Data",
      holds: "Clients' requests to create, describe and alter, and this page's.",
      ...cluster.mailboxes.data,
    },
  ];
  return panel(
    "Controller mailboxes",
    note(`Since ${controllerName(cluster)} took office in epoch ${cluster.controller_epoch}`),
    table(rows, [
      ["Mailbox", (row) => row.name],
      ["Depth", (row) => count(row.depth), "number"],
      ["Deepest", (row) => count(row.greatest_depth), "number"],
      ["Taken", (row) => count(row.taken), "number"],
      ["Mean wait", (row) => milliseconds(row.mean_wait_ms), "number"],
      ["Longest wait", (row) => milliseconds(row.longest_wait_ms), "number"],
      ["Holds", (row) => row.holds, "wide"],
    ]),
  );
}

/** @param {Voter[]} voters */
function quorum(voters) {
  const longest = Math.max(...voters.map((voter) => voter.log_end ?? 0));
  return panel(
    "KRaft quorum",
    null,
    table(voters, [
      ["Voter", (row) => row.node],
      ["State", (row) => badge(condition(row).text, condition(row).tone)],
      ["Role", (row) => (row.role === "leader" ? badge("leader", "accent") : (row.role ?? "unknown"))],
      ["Epoch", (row) => count(row.epoch), "number"],
      ["High watermark", (row) => count(row.high_watermark), "number"],
      ["Log end", (row) => count(row.log_end), "number"],
      ["Behind the longest log", (row) => count(row.log_end === null ? null : longest - row.log_end), "wide"],
    ]),
  );
}

/** @implements {View} */
export class MetadataView {
  title = "Metadata";
  #tree = new ZnodeTree();

  /** @param {Cluster} cluster */
  async poll(cluster) {
    if (!cluster.voters) await this.#tree.poll();
  }

  /** @param {Cluster} cluster */
  draw(cluster) {
    return [mailboxes(cluster), cluster.voters ? quorum(cluster.voters) : this.#tree.draw()];
  }
}
