// The nodes and their links: brokers on a ring, with ZooKeeper or the voters inside it.
import { h, redrawing } from "./dom.js";
import { condition, controllerName } from "./health.js";
import { count, nodeName, partitionName } from "./words.js";

/**
 * @typedef {{name: string, label: string, x: number, y: number, state?: NodeState, broker?: Broker}} Spot
 * @typedef {{node?: string, partition?: Partition, onSelect?: (node: string) => void}} Focus
 */

const width = 820;
const roomyBrokersMax = 10;

/** @param {Cluster} cluster */
function layOut(cluster) {
  const brokers = cluster.brokers.length;
  const isRoomy = brokers <= roomyBrokersMax;
  const height = isRoomy ? 330 : 430;
  const radius = isRoomy ? 25 : Math.max(4, Math.min(16, 520 / brokers));
  const ring = { x: isRoomy ? Math.min(330, 150 + brokers * 35) : 370, y: height / 2 - (isRoomy ? 52 : 36) };
  const turns = cluster.brokers.map((_, index) => (2 * Math.PI * index) / brokers + (brokers === 2 ? Math.PI / 2 : 0));
  // Three brokers do not reach the bottom of the ring, so it is stretched until they do.
  const lowest = Math.max(0.5, ...turns.map((turn) => -Math.cos(turn)));
  const top = height / 2 - ring.y - (isRoomy ? 8 : 0);
  const level = (/** @type {number} */ turn) => top + (2 * ring.y * (1 - Math.cos(turn))) / (1 + lowest);
  /** @type {Spot[]} */
  const spots = cluster.brokers.map((broker, index) => ({
    name: nodeName(broker.id),
    label: String(broker.id),
    x: width / 2 + ring.x * Math.sin(turns[index]),
    y: level(turns[index]),
    state: broker,
    broker,
  }));

  /** @type {Omit<Spot, "x" | "y">[]} */
  const inner = (cluster.voters ?? [])
    .filter((voter) => voter.node !== nodeName(voter.id))
    .map((voter) => ({ name: voter.node, label: String(voter.id), state: voter }));
  if (cluster.zookeeper) inner.push({ name: "zookeeper", label: "ZK", state: cluster.zookeeper });
  if (cluster.faults.some((fault) => [...fault.nodes, ...(fault.peers ?? [])].includes("clients"))) {
    inner.push({ name: "clients", label: "C" });
  }
  for (const [index, spot] of inner.entries()) {
    spots.push({ ...spot, x: width / 2 + (index - (inner.length - 1) / 2) * 84, y: height / 2 + (isRoomy ? 10 : 0) });
  }
  return { spots: new Map(spots.map((spot) => [spot.name, spot])), height, radius, isRoomy };
}

/**
 * A curve between two nodes' rims. `bend` keeps links of different kinds apart.
 * @param {Spot} from
 * @param {Spot} to
 * @param {number} radius
 * @param {number} bend
 */
function curve(from, to, radius, bend) {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const across = { x: (to.y - from.y) / length, y: (from.x - to.x) / length };
  const pull = { x: (from.x + to.x) / 2 + across.x * bend, y: (from.y + to.y) / 2 + across.y * bend };
  const rim = (/** @type {Spot} */ spot) => {
    const share = (radius + 5) / Math.hypot(pull.x - spot.x, pull.y - spot.y);
    return `${spot.x + (pull.x - spot.x) * share} ${spot.y + (pull.y - spot.y) * share}`;
  };
  const middle = { x: pull.x - (across.x * bend) / 2, y: pull.y - (across.y * bend) / 2 };
  return { d: `M${rim(from)} Q${pull.x} ${pull.y} ${rim(to)}`, middle };
}

/**
 * @param {Fault} fault
 * @param {ReturnType<typeof layOut>} layout
 */
function brokenLinks(fault, { spots, radius }) {
  const ends = (/** @type {NodeRef[]} */ nodes) => nodes.flatMap((node) => spots.get(nodeName(node)) ?? []);
  const links = ends(fault.nodes).flatMap((from) =>
    ends(fault.peers ?? []).flatMap((to) => (from === to ? [] : curve(from, to, radius, 36))),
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
 * @param {ReturnType<typeof layOut>} layout
 */
function replicationLinks(partition, { spots, radius }) {
  const leader = spots.get(nodeName(partition.leader));
  return partition.replicas.map((id) => {
    const follower = spots.get(nodeName(id));
    if (!leader || !follower || follower === leader) return null;
    const style = partition.isr.includes(id) ? "accent" : "behind";
    return h("path.link", { d: curve(leader, follower, radius, 0).d, class: style, "marker-end": "url(#arrow)" });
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
    const load = spot.broker && controller !== null ? `leads ${count(led.get(id) ?? 0)}` : "";
    const rack = spot.broker?.rack;
    const caption = spot.broker ? [load, rack].filter(Boolean).join(", ") : spot.name.replace(/controller:.*/, "voter");
    const lines = [roles.join(", "), (isRoomy || !spot.broker) && caption].filter(Boolean);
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
        h("text.tag", { y: radius + 15 + index * 14, class: index === 0 && roles.length > 0 && "role" }, line),
      ),
    );
  };

  const tip = h("path", { d: "M0 0L8 4L0 8z", fill: "context-stroke" });
  const arrow = { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 5, markerHeight: 5, orient: "auto" };
  return [
    h(
      "svg.picture",
      { viewBox: `0 0 ${width} ${layout.height}`, role: "group", "aria-label": "Nodes and links" },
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
