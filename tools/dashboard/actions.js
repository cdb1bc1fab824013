// What the page can do to the cluster, each with the command line that does the same.
import { call, orError } from "./api.js";
import { h, redraw } from "./dom.js";
import { expectChange } from "./live.js";
import { button } from "./widgets.js";
import { commandLine, partitionName } from "./words.js";

/** @typedef {{command: string, method: string, path: string, body?: unknown}} Action */

/**
 * @param {string} kind
 * @param {Record<string, string | boolean>} options
 * @param {string[]} words The options as they are typed.
 * @returns {Action}
 */
export function faultWith(kind, options, words) {
  return {
    command: commandLine("fault", kind, ...words),
    method: "POST",
    path: "v1/faults",
    body: { kind, ...options },
  };
}

/**
 * @param {string} kind
 * @param {string} target
 */
export function fault(kind, target) {
  return faultWith(kind, { target }, [target]);
}

/**
 * @param {number[]} id One, or none for every fault.
 * @returns {Action}
 */
export function heal(...id) {
  return { command: commandLine("heal", ...id), method: "DELETE", path: ["v1/faults", ...id].join("/") };
}

/**
 * @param {string} partition
 * @param {number} broker
 * @returns {Action}
 */
export function prefer(partition, broker) {
  const command = commandLine("prefer", partition, broker);
  return { command, method: "POST", path: "v1/prefer", body: { partition, broker } };
}

/**
 * @param {Partition} partition
 * @param {number[]} replicas
 * @returns {Action}
 */
export function reassign(partition, replicas) {
  const plan = JSON.stringify({ partitions: [{ topic: partition.topic, partition: partition.partition, replicas }] });
  const command = commandLine("reassign", "--execute", "--additional", "--reassignment-json-file", plan);
  return { command, method: "POST", path: "v1/reassign", body: { partition: partitionName(partition), replicas } };
}

/** @type {{command: string, state: string, tone: string} | null} */
let latest = null;

/** @param {Action} action */
async function perform({ command, method, path, body }) {
  const mine = { command, state: "Running", tone: "" };
  latest = mine;
  const answer = await orError(call(method, path, body));
  const failed = answer instanceof Error;
  Object.assign(mine, failed ? { state: `Failed: ${answer.message}`, tone: "bad" } : { state: "Done", tone: "good" });
  redraw();
  expectChange();
  return failed ? null : answer;
}

export async function saveScenario() {
  const download = "understudy.scenario";
  const saved = await perform({ command: commandLine("save", download), method: "GET", path: "v1/scenario" });
  if (!saved) return;
  const note = saved.complete ? "" : "# The cluster has done too much to keep, so this is only the beginning.\n";
  const href = URL.createObjectURL(new Blob([note, saved.scenario]));
  Object.assign(document.createElement("a"), { href, download }).click();
  URL.revokeObjectURL(href);
}

/**
 * @param {string} label
 * @param {Action} action
 * @param {{input?: Content, disabled?: boolean}} [extras]
 */
export function actionRow(label, action, { input, disabled } = {}) {
  const go = button(label, () => perform(action), { disabled });
  return h("div.action", { key: label }, go, h("div.tools", {}, input, h("code", {}, action.command)));
}

export function latestOutcome() {
  const text = latest && [
    h("span", {}, h("strong", {}, latest.state), " ", h("code", {}, latest.command)),
    button("Dismiss", () => (latest = null), { class: "plain" }),
  ];
  return h("div.outcome", { key: "outcome", role: "status", class: latest?.tone }, text);
}
