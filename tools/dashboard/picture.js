// The nodes, their broken links, and one partition's replication.
import { h, redrawing } from "./dom.js";
import { condition, controllerName } from "./health.js";
import { captionPlace, curve, layOut } from "./layout.js";
import { nodeName, partitionName, plural } from "./words.js";

/**
 * @import {Layout, Spot} from "./layout.js"
 * @typedef {{node?: string, partition?: Partition, onSelect?: (node: string) => void}} Focus
 */

// They differ, so that a cut is not drawn over the replication that it stops.
const faultBends = [44, -44, 80, -80, 130, -130, 210, -210];
const replicationBends = [0, -60, 60, -105, 105, -170, 170];

/**
 * @param {Fault} fault
 * @param {Layout} layout
 */
function brokenLinks(fault, layout) {
  const ends = (/** @type {NodeRef[]} */ nodes) => nodes.flatMap((node) => layout.spots.get(nodeName(node)) ?? []);
  const links = ends(fault.nodes).flatMap((from) =>
    ends(fault.peers ?? []).flatMap((to) => (from === to ? [] : curve(from, to, faultBends, layout))),
  );
  const tone = fault.kind === "cut" ? "bad" : "warn";
  const arrow = fault.one_way || fault.kind === "hold" ? "url(#arrow)" : null;
  const label = links.at(links.length >> 1)?.middle;
  return [
    links.map(({ d }) => h("path.link.broken", { d, class: tone, "marker-end": arrow })),
    label && h("text.tag", { ...label, class: tone }, `${fault.kind}${fault.one_way ? " one way" : ""}`),
  ];
}

/**
 * @param {Partition} partition
 * @param {Layout} layout
 */
function replicationLinks(partition, layout) {
  const leader = layout.spots.get(nodeName(partition.leader));
  return partition.replicas.map((id) => {
    const follower = layout.spots.get(nodeName(id));
    if (!leader || !follower || follower === leader) return null;
    const style = partition.isr.includes(id) ? "accent" : "behind";
    return h("path.link", {
      d: curve(leader, follower, replicationBends, layout).d,
      class: style,
      "marker-end": "url(#arrow)",
    });
  });
}

/**
 * @param {Cluster} cluster
 * @param {Focus} focus
 */
export function picture(cluster, { node, partition, onSelect }) {
  const layout = layOut(cluster);
  const { radius, isRoomy } = layout;
  const controller = controllerName(cluster);
  /** @type {Map<number, number>} */
  const led = new Map();
  for (const { leader } of cluster.partitions) led.set(leader, (led.get(leader) ?? 0) + 1);

  const draw = (/** @type {Spot} */ spot) => {
    const { text, tone } = spot.state ? condition(spot.state) : { text: "up", tone: "good" };
    const id = spot.broker?.id ?? NaN;
    const ailments = cluster.faults
      .filter((fault) => ["disk", "clock"].includes(fault.kind) && fault.nodes.map(nodeName).includes(spot.name))
      .map((fault) => fault.kind);
    const roles = [spot.name === controller && "controller", text !== "up" && text, ...ailments].filter(Boolean);
    const load = spot.broker && controller !== null ? `leads ${plural(led.get(id) ?? 0, "partition")}` : "";
    const rack = spot.broker?.rack;
    const caption = spot.broker ? [load, rack].filter(Boolean).join(", ") : spot.name.replace(/controller:.*/, "voter");
    const lines = [roles.join(", "), (isRoomy || !spot.broker) && caption].filter(Boolean);
    const { x, y, anchor } = captionPlace(spot, lines.length, layout);
    const summary = [spot.name, text === "up" && text, ...roles, load, rack, spot.broker?.address, spot.state?.failure];
    const description = summary.filter(Boolean).join(", ");
    const select = onSelect && spot.state && redrawing(() => onSelect(spot.name));
    const onkeydown = (/** @type {KeyboardEvent} */ event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      select?.(event);
    };
    const shape = (/** @type {string} */ style, /** @type {number} */ size) =>
      h("rect", { class: style, x: -size, y: -size, width: 2 * size, height: 2 * size, rx: spot.broker ? size : 7 });
    return h(
      "g.node",
      {
        key: spot.name,
        class: `${tone} ${id === partition?.leader ? "leader" : ""}`,
        transform: `translate(${spot.x} ${spot.y})`,
        "aria-label": description,
        ...(select && { role: "button", tabindex: 0, "aria-pressed": spot.name === node, onclick: select, onkeydown }),
      },
      h("title", {}, description),
      shape("halo", radius + 5),
      shape("body", radius),
      h("text.id", { "font-size": radius * 0.78 }, spot.label),
      lines.map((line, index) =>
        h(
          "text.tag",
          { x, y: y + index * 14, style: `text-anchor: ${anchor}`, class: index === 0 && roles.length > 0 && "role" },
          line,
        ),
      ),
    );
  };

  const tip = h("path", { d: "M0 0L8 4L0 8z", fill: "context-stroke" });
  const arrow = { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 5, markerHeight: 5, orient: "auto" };
  return [
    h(
      "svg.picture",
      { viewBox: `0 0 ${layout.width} ${layout.height}`, role: "group", "aria-label": "Nodes and links" },
      h("marker", arrow, tip),
      h(
        "g",
        {},
        partition && replicationLinks(partition, layout),
        cluster.faults.map((each) => brokenLinks(each, layout)),
      ),
      [...layout.spots.values()].map(draw),
    ),
    partition &&
      h(
        "p.note.legend",
        {},
        `The filled broker leads ${partitionName(partition)}. Solid arrows go to followers in its ISR, and dotted ones to the rest.`,
      ),
  ];
}
