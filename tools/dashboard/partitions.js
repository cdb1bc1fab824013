// The table of partitions, with its filters.
import { h } from "./dom.js";
import { isInternal, isOffline, isUnderReplicated } from "./health.js";
import { Pager, badge, button, choice, field, note, panel, table } from "./widgets.js";
import { count, partitionName } from "./words.js";

/** @type {Record<string, (partition: Partition) => boolean>} */
const filters = {
  all: () => true,
  "not internal": (partition) => !isInternal(partition),
  "under-replicated": isUnderReplicated,
  offline: isOffline,
  reassigning: (partition) => partition.adding_replicas !== undefined,
};

/**
 * The one with that name, or else one that is worth looking at first.
 * @param {Cluster} cluster
 * @param {string} name
 */
export function pickPartition({ partitions }, name) {
  const named = name === "" ? undefined : partitions.find((each) => partitionName(each) === name);
  return named ?? partitions.find((each) => !isInternal(each)) ?? partitions.at(0);
}

/** @param {Partition} partition */
function replicas(partition) {
  return partition.replicas.map((id) => {
    const [style, title] =
      id === partition.leader
        ? ["leader", "leader"]
        : partition.isr.includes(id)
          ? ["", "in the ISR"]
          : ["out", "not in the ISR"];
    return h("span.replica", { class: style, title }, id);
  });
}

/** @param {Partition} partition */
function remarks(partition) {
  const about = (/** @type {string} */ text, /** @type {number[] | undefined} */ ids, /** @type {string} */ tone) =>
    ids?.length ? badge(`${text} ${ids}`, tone) : null;
  return [
    isOffline(partition) && badge("offline", "bad"),
    isUnderReplicated(partition) && badge("under-replicated", "warn"),
    about("adding", partition.adding_replicas, "accent"),
    about("removing", partition.removing_replicas, "accent"),
    about("failed disk on", partition.offline_replicas, "bad"),
    about("old leader still acting:", partition.deposed_leaders, "bad"),
  ];
}

export class PartitionTable {
  #search = "";
  #filter = "all";
  #pager = new Pager();

  /**
   * @param {Cluster} cluster
   * @param {Partition | undefined} selected
   * @param {(name: string) => void} onSelect
   */
  draw(cluster, selected, onSelect) {
    const matching = cluster.partitions.filter(
      (each) => filters[this.#filter](each) && (this.#search === "" || partitionName(each).includes(this.#search)),
    );
    const rows = [...matching.filter((each) => !isInternal(each)), ...matching.filter(isInternal)];
    const tools = [
      field("Name", this.#search, (text) => {
        this.#search = text.trim();
        this.#pager.rewind();
      }),
      choice("Show", this.#filter, Object.keys(filters), (name) => {
        this.#filter = name;
        this.#pager.rewind();
      }),
    ];
    const list = (/** @type {Partition[]} */ shown) =>
      table(
        shown,
        [
          ["Partition", (row) => button(partitionName(row), () => onSelect(partitionName(row)), { class: "plain" })],
          ["Leader", (row) => (isOffline(row) ? "none" : row.leader), "number"],
          ["Epoch", (row) => row.leader_epoch, "number"],
          ["Replicas", replicas],
          ["ISR", (row) => row.isr.join(",") || "none"],
          ["High watermark", (row) => count(row.high_watermark), "number"],
          ["Log end", (row) => count(row.log_end), "number"],
          ["State", remarks, "wide"],
        ],
        (row) => ({ key: partitionName(row), "aria-current": row === selected }),
      );
    return panel("Partitions", tools, rows.length > 0 ? this.#pager.draw(rows, list) : noPartitions(cluster));
  }
}

/** @param {Cluster} cluster */
export function noPartitions(cluster) {
  if (cluster.controller === null) return note("No controller is active, so the partitions are unknown.");
  if (cluster.partitions.length > 0) return note("No partition matches.");
  return note("There are no topics yet. Make one: ", h("code", {}, "understudy topics --create --topic orders"));
}
