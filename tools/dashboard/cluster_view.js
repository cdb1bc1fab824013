// The live picture, with what can be done to the selected node or partition.
import { actionRow, fault, heal, prefer, reassign } from "./actions.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { FaultForm } from "./fault_form.js";
import { isOffline } from "./health.js";
import { live } from "./live.js";
import { PartitionTable, pickPartition } from "./partitions.js";
import { picture } from "./picture.js";
import { Timeline } from "./timeline.js";
import { Pager, button, choice, field, note, panel } from "./widgets.js";
import { nodeName, partitionName, plural } from "./words.js";

/** @implements {View} */
export class ClusterView {
  title = "Cluster";
  #partition = "";
  #node = "";
  #newLeader = "";
  /** @type {string | null} Null until something is typed. */
  #newReplicas = null;
  #table = new PartitionTable();
  #form = new FaultForm();
  #faultPager = new Pager(8);
  #timeline = new Timeline((event) =>
    get("v1/explain", { partition: partitionName(event), epoch: event.leader_epoch }),
  );

  poll() {
    return this.#form.load();
  }

  /** @param {Partition} partition */
  #partitionActions(partition) {
    const name = partitionName(partition);
    const disabled = isOffline(partition);
    const heirs = partition.isr.filter((id) => id !== partition.leader).map(String);
    const heir = heirs.includes(this.#newLeader) ? this.#newLeader : heirs.at(0);
    const typed = this.#newReplicas ?? partition.replicas.join(",");
    const replicas = (typed.match(/\d+/g) ?? []).map(Number);
    return [
      actionRow("Kill the leader", fault("kill", `leader:${name}`), { disabled }),
      actionRow("Isolate the leader", fault("isolate", `leader:${name}`), { disabled }),
      heir &&
        actionRow("Make leader", prefer(name, Number(heir)), {
          input: choice("Broker", heir, heirs, (id) => (this.#newLeader = id)),
        }),
      actionRow("Reassign", reassign(partition, replicas), {
        input: field("Replicas", typed, (text) => (this.#newReplicas = text)),
        disabled: !/^\s*\d+(\s*,\s*\d+)*\s*$/.test(typed),
      }),
    ];
  }

  /**
   * @param {string} name
   * @param {NodeState} node
   */
  #nodeActions(name, node) {
    const isDead = node.state === "down" || node.state === "failed";
    const kinds = isDead ? ["Start"] : ["Kill", "Stop", "Pause", "Isolate"];
    return [node.failure && note(node.failure), kinds.map((kind) => actionRow(kind, fault(kind.toLowerCase(), name)))];
  }

  /** @param {Fault[]} faults */
  #faults(faults) {
    if (faults.length === 0) return null;
    const row = (/** @type {Fault} */ { id, text, fired }) =>
      actionRow(`Heal fault ${id}`, heal(id), {
        input: h("span", {}, h("strong", {}, text), `, fired ${plural(fired, "time")}`),
      });
    const rows = this.#faultPager.draw(faults, (shown) => shown.map(row));
    return panel("Faults in force", null, rows, faults.length > 1 && actionRow("Heal all", heal()));
  }

  /** @param {Cluster} cluster */
  draw(cluster) {
    /** @type {Map<string, NodeState>} */
    const nodes = new Map(cluster.brokers.map((broker) => [nodeName(broker.id), broker]));
    for (const voter of cluster.voters ?? []) nodes.set(voter.node, voter);
    if (cluster.zookeeper) nodes.set("zookeeper", cluster.zookeeper);
    const node = nodes.get(this.#node);
    const partition = pickPartition(cluster, this.#partition);
    const name = partition && partitionName(partition);
    const selectPartition = (/** @type {string} */ selected) => {
      this.#partition = selected;
      this.#node = "";
      this.#newReplicas = null;
    };

    const form = this.#form.draw(["controller", "clients", "all", "random", ...nodes.keys()]);
    let actions;
    if (node) {
      const back = name && button(`Back to ${name}`, () => selectPartition(name), { class: "plain" });
      actions = panel(this.#node, back, this.#nodeActions(this.#node, node), form);
    } else if (partition && name) {
      const records = h("a", { href: `#topics/${name}` }, "Records");
      actions = panel(name, records, this.#partitionActions(partition), form);
    } else {
      actions = panel("Actions", null, note("Select a node to break it."), form);
    }
    const focus = { partition, node: this.#node, onSelect: (/** @type {string} */ each) => (this.#node = each) };
    return h(
      "div.columns",
      {},
      h(
        "div",
        {},
        panel("Nodes", note("Select a node or a partition to act on it."), picture(cluster, focus)),
        this.#table.draw(cluster, partition, selectPartition),
      ),
      h("div", {}, actions, this.#faults(cluster.faults), this.#timeline.draw(live.events, partition)),
    );
  }
}
