// Topics, and one partition's records on every replica, side by side.
import { get, orError } from "./api.js";
import { h } from "./dom.js";
import { isOffline, isUnderReplicated } from "./health.js";
import { refreshNow } from "./live.js";
import { noPartitions, pickPartition } from "./partitions.js";
import { Pager, badge, button, field, note, panel, problem, table, typing } from "./widgets.js";
import { commandLine, count, nodeName, partitionName } from "./words.js";

const pageOffsets = 20;

/** @param {Partition[]} partitions */
function recordCount(partitions) {
  if (partitions.some((each) => each.high_watermark === null)) return null;
  return partitions.reduce((sum, each) => sum + Number(each.high_watermark) - Number(each.log_start), 0);
}

/** @param {Partition[]} partitions */
function troubles(partitions) {
  const offline = partitions.filter(isOffline).length;
  const short = partitions.filter(isUnderReplicated).length;
  return [
    offline > 0 && badge(`${count(offline)} offline`, "bad"),
    short > 0 && badge(`${count(short)} under-replicated`, "warn"),
  ];
}

/**
 * @param {ReplicaLog} log
 * @param {number} offset
 */
function recordCell(log, offset) {
  const record = log.records?.find((each) => each.offset === offset);
  if (!record) return null;
  const diverges = log.diverges_at !== null && offset >= log.diverges_at;
  const text = (/** @type {string | null} */ bytes) =>
    bytes === null ? h("em.note", {}, "null") : h("bdi", {}, bytes);
  return [
    h("span.note", { title: "Leader epoch" }, `e${record.epoch} `),
    diverges ? badge("not in the leader's log", "bad") : offset >= log.high_watermark && badge("uncommitted", "warn"),
    record.marker
      ? badge(record.marker)
      : h("span.record", {}, record.key !== null && [text(record.key), h("span.note", {}, " = ")], text(record.value)),
    record.cut_short && h("span.note", { title: "Only the first 256 bytes are shown" }, "…"),
  ];
}

/** @param {Logs} answer */
function logTable({ logs, from, to, leader }) {
  const facts = (/** @type {ReplicaLog} */ log) => {
    if (!log.answered) return badge("does not answer", "bad");
    const isDeposed = log.leads && log.broker !== leader;
    return [
      isDeposed ? badge("deposed leader", "bad") : badge(log.leads ? "leader" : "follower", log.leads ? "accent" : ""),
      log.unreadable && badge("unreadable", "bad"),
      note(`start ${count(log.log_start)}, high watermark ${count(log.high_watermark)}, end ${count(log.log_end)}`),
    ];
  };
  const offsets = Array.from({ length: Math.max(0, to - from) }, (_, index) => from + index);
  /** @type {[string, (offset: number | null) => Content, string][]} */
  const columns = logs.map((log) => [
    nodeName(log.broker),
    (offset) => (offset === null ? facts(log) : recordCell(log, offset)),
    "log",
  ]);
  return [
    table([null, ...offsets], [["Offset", (offset) => offset, "number"], ...columns]),
    offsets.length === 0 && note("No records here."),
  ];
}

/** @implements {View} */
export class TopicsView {
  title = "Topics";
  #search = "";
  #pager = new Pager();
  #name = "";
  /** @type {string | null} */
  #typedIndex = null;
  /** @type {number | null} Null follows the end of the log. */
  #from = null;
  /** @type {Logs | Error | undefined} */
  #logs;

  /**
   * @param {Cluster} cluster
   * @param {string} subject
   */
  async poll(cluster, subject) {
    const partition = pickPartition(cluster, subject);
    // The logs can be read without a controller, although the partitions cannot be listed.
    const name = partition ? partitionName(partition) : subject;
    if (name !== this.#name) this.#from = null;
    if (name !== this.#name && !document.activeElement?.matches("input")) this.#typedIndex = null;
    const query = { partition: name, from: this.#from, limit: pageOffsets };
    this.#logs = name === "" ? undefined : await orError(get("v1/log", query));
    this.#name = name;
  }

  /** @param {number | null} from */
  #seek(from) {
    this.#from = from;
    refreshNow();
  }

  /** @param {Partition[]} siblings */
  #records(siblings) {
    const logs = this.#logs;
    if (logs === undefined) return null;
    if (logs instanceof Error) return panel("Records", null, problem(logs));
    const reference = logs.logs.find((log) => log.broker === logs.reference);
    const start = reference?.log_start ?? 0;
    const topic = this.#name.slice(0, this.#name.lastIndexOf("-"));
    const oninput = typing((text) => {
      this.#typedIndex = text;
      if (siblings.some((each) => String(each.partition) === text)) location.hash = `topics/${topic}-${text}`;
    });
    const index = {
      type: "number",
      min: 0,
      max: siblings.length - 1,
      value: this.#typedIndex ?? this.#name.slice(topic.length + 1),
    };
    const tools = [
      siblings.length > 1 && h("label", {}, h("span", {}, "Partition"), h("input", { ...index, oninput })),
      field("From offset", String(this.#from ?? ""), (text) => this.#seek(/^\d+$/.test(text) ? Number(text) : null), {
        inputmode: "numeric",
      }),
      button("Older", () => this.#seek(Math.max(start, logs.from - pageOffsets)), { disabled: logs.from <= start }),
      button("Newer", () => this.#seek(logs.to), { disabled: logs.to >= (reference?.log_end ?? 0) }),
      button("Latest", () => this.#seek(null), { disabled: this.#from === null }),
    ];
    const command = commandLine("log", this.#name, ...(this.#from === null ? [] : ["--from", this.#from]));
    return panel(
      "Records",
      [h("strong", {}, this.#name), tools],
      logTable(logs),
      note("e0 marks a record of leader epoch 0. ", h("code", {}, command)),
    );
  }

  /** @param {Cluster} cluster */
  draw(cluster) {
    /** @type {Map<string, Partition[]>} */
    const topics = new Map();
    for (const each of cluster.partitions) {
      if (!topics.get(each.topic)?.push(each)) topics.set(each.topic, [each]);
    }
    const selected = this.#name.slice(0, this.#name.lastIndexOf("-"));
    const rows = [...topics].filter(([name]) => name.includes(this.#search));
    const list = (/** @type {typeof rows} */ shown) =>
      table(
        shown,
        [
          ["Topic", ([name, all]) => [h("a", { href: `#topics/${name}-0` }, name), " ", troubles(all)], "wide"],
          ["Partitions", ([, all]) => count(all.length), "number"],
          ["Replicas", ([, all]) => all[0].replicas.length, "number"],
          ["Offsets held", ([, all]) => count(recordCount(all)), "number"],
        ],
        ([name]) => ({ key: name, "aria-current": name === selected }),
      );
    const search = field("Name", this.#search, (text) => (this.#search = text.trim()));
    return h(
      "div.columns.list-first",
      {},
      h("div", {}, panel("Topics", search, rows.length > 0 ? this.#pager.draw(rows, list) : noPartitions(cluster))),
      h("div", {}, this.#records(topics.get(selected) ?? [])),
    );
  }
}
