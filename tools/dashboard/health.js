// What a snapshot says about its nodes and partitions.
import { nodeName } from "./words.js";

/** @param {Partition} partition */
export function isOffline(partition) {
  return partition.leader < 0;
}

/** @param {Partition} partition As in Kafka, a replica that is still being added is not missed. */
export function isUnderReplicated(partition) {
  const wanted = partition.replicas.length - (partition.adding_replicas?.length ?? 0);
  return !isOffline(partition) && partition.isr.length < wanted;
}

/** @param {Partition} partition */
export function isInternal(partition) {
  return partition.topic.startsWith("__");
}

/** @param {Cluster} cluster */
export function controllerName(cluster) {
  if (cluster.controller === null) return null;
  return cluster.voters?.find((voter) => voter.id === cluster.controller)?.node ?? nodeName(cluster.controller);
}

/** @param {NodeState & {registered?: boolean | null}} node */
export function condition(node) {
  if (node.state !== "up") return { text: node.state, tone: ["down", "failed"].includes(node.state) ? "bad" : "warn" };
  if (node.paused) return { text: "paused", tone: "warn" };
  if (node.isolated) return { text: "isolated", tone: "warn" };
  return node.registered === false ? { text: "no session", tone: "warn" } : { text: "up", tone: "good" };
}
