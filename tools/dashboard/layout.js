// Where the picture puts each node, and how its links run.
import { nodeName } from "./words.js";

/**
 * @typedef {{x: number, y: number}} Point
 * @typedef {Point & {name: string, label: string, state?: NodeState, broker?: Broker}} Spot
 * @typedef {{spots: Map<string, Spot>, width: number, height: number, radius: number, isRoomy: boolean}} Layout
 */

const width = 820;
const roomyBrokersMax = 10;

/**
 * @param {Point} one
 * @param {Point} other
 */
function distance(one, other) {
  return Math.hypot(one.x - other.x, one.y - other.y);
}

/**
 * Points at equal distances along an ellipse, clockwise from its top. Equal angles would crowd its ends.
 * @param {number} count
 * @param {Point} reach
 */
function alongEllipse(count, reach) {
  const samples = count * Math.ceil(2400 / count);
  const points = Array.from({ length: samples + 1 }, (_, index) => {
    const turn = (2 * Math.PI * index) / samples;
    return { x: reach.x * Math.sin(turn), y: -reach.y * Math.cos(turn) };
  });
  let length = 0;
  const lengths = points.map((point, index) => (length += distance(point, points[Math.max(0, index - 1)])));
  let at = 0;
  return Array.from({ length: count }, (_, index) => {
    while (lengths[at] < (length * index) / count - 1e-6) at++;
    return points[at];
  });
}

/**
 * Brokers on a ring, and the other nodes in a row inside it.
 * @param {Cluster} cluster
 * @returns {Layout}
 */
export function layOut(cluster) {
  const brokers = cluster.brokers.length;
  const isRoomy = brokers <= roomyBrokersMax;
  const height = isRoomy ? 350 : 440;
  const radius = isRoomy ? 25 : Math.max(4, Math.min(16, 600 / brokers));
  const reach = { x: Math.min(315, 170 + brokers * 35), y: height / 2 - radius - (isRoomy ? 38 : 24) };
  const pair = [-reach.x, reach.x].map((x) => ({ x, y: 0 }));
  const ring = brokers === 2 ? pair : alongEllipse(brokers, reach);
  // An odd few do not reach the bottom of the ring, so it is stretched until they do.
  const stretch = brokers > 2 ? (2 * reach.y) / (reach.y + Math.max(...ring.map(({ y }) => y))) : 1;
  /** @type {Spot[]} */
  const spots = cluster.brokers.map((broker, index) => ({
    name: nodeName(broker.id),
    label: String(broker.id),
    x: width / 2 + ring[index].x,
    y: height / 2 - reach.y + (ring[index].y + reach.y) * stretch,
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
    spots.push({ ...spot, x: width / 2 + (index - (inner.length - 1) / 2) * 84, y: height / 2 + (isRoomy ? 15 : 0) });
  }
  return { spots: new Map(spots.map((spot) => [spot.name, spot])), width, height, radius, isRoomy };
}

/**
 * Where a node's lines of text go: outside the ring, clear of its neighbours and of links.
 * @param {Spot} spot
 * @param {number} lines
 * @param {Layout} layout
 */
export function captionPlace(spot, lines, { height, radius, isRoomy }) {
  const side = Math.sign(spot.x - width / 2);
  if (spot.broker && !isRoomy && Math.abs(spot.x - width / 2) > 0.27 * width) {
    return { x: side * (radius + 7), y: -7 * (lines - 1), anchor: side > 0 ? "start" : "end" };
  }
  const isAbove = spot.broker && spot.y < height / 2 - 1;
  return { x: 0, y: isAbove ? -radius - 14 * lines : radius + 14, anchor: "middle" };
}

/**
 * A curve between two nodes' rims, with the first of `bends` that passes through no other node.
 * @param {Spot} from
 * @param {Spot} to
 * @param {number[]} bends
 * @param {Layout} layout
 */
export function curve(from, to, bends, { spots, radius }) {
  const length = distance(from, to);
  const pulls = bends.map((bend) => ({
    x: (from.x + to.x) / 2 + (bend * (to.y - from.y)) / length,
    y: (from.y + to.y) / 2 + (bend * (from.x - to.x)) / length,
  }));
  const along = (/** @type {Point} */ via, /** @type {number} */ share) => ({
    x: (1 - share) ** 2 * from.x + 2 * share * (1 - share) * via.x + share ** 2 * to.x,
    y: (1 - share) ** 2 * from.y + 2 * share * (1 - share) * via.y + share ** 2 * to.y,
  });
  const others = [...spots.values()].filter((spot) => spot !== from && spot !== to);
  const isClear = (/** @type {Point} */ via) =>
    Array.from({ length: 19 }, (_, step) => along(via, (step + 1) / 20)).every((point) =>
      others.every((other) => distance(point, other) > radius * 1.35),
    );
  const pull = pulls.find(isClear) ?? pulls[0];
  const rim = (/** @type {Spot} */ spot) => {
    const share = (radius + 4) / distance(pull, spot);
    return `${spot.x + (pull.x - spot.x) * share} ${spot.y + (pull.y - spot.y) * share}`;
  };
  return { d: `M${rim(from)} Q${pull.x} ${pull.y} ${rim(to)}`, middle: along(pull, 0.5) };
}
