// Keeps up with the running cluster.
import { Refusal, get } from "./api.js";
import { redraw } from "./dom.js";

const pauseMinMs = 400;
const pauseMaxMs = 3000;
// A look at a large cluster costs it time, so the page rests this many times as long as it looked.
const restFactor = 8;
const eventsMax = 10_000;
const driftMaxS = 5;

export const live = {
  /** @type {Cluster | null} */
  cluster: null,
  /** @type {ClusterEvent[]} Oldest first. */
  events: [],
  /** @type {Error | null} Why the last look failed. */
  problem: null,
  seenAt: new Date(),
};

const cursor = { next: 0, startedAt: 0 };
let isWanted = false;
let hurriedLooks = 0;
let wake = () => {};

/** The cluster takes a moment to react, so the next few looks come quickly whatever they cost. */
export function expectChange() {
  hurriedLooks = 3;
  refreshNow();
}

export function refreshNow() {
  isWanted = true;
  wake();
}

async function readEvents() {
  const page = await get("v1/events", { since: cursor.next, limit: eventsMax });
  // Another cluster may have taken the port, and its numbers start again.
  const startedAt = Date.now() / 1000 - page.now_s;
  const mayBeAnother = live.problem || page.next < cursor.next || Math.abs(startedAt - cursor.startedAt) > driftMaxS;
  if (cursor.next > 0 && mayBeAnother) {
    cursor.next = 0;
    live.events = [];
    return readEvents();
  }
  Object.assign(cursor, { next: page.next, startedAt });
  if (page.events.length > 0) live.events = live.events.concat(page.events).slice(-eventsMax);
}

/** @param {(cluster: Cluster) => Promise<void> | undefined} pollView */
async function look(pollView) {
  try {
    const cluster = await get("v1/cluster");
    await readEvents();
    await pollView(cluster);
    Object.assign(live, { cluster, problem: null, seenAt: new Date() });
  } catch (error) {
    live.problem = /** @type {Error} */ (error);
  }
}

export function needsToken() {
  return live.problem instanceof Refusal && live.problem.status === 401;
}

/** @param {(cluster: Cluster) => Promise<void> | undefined} pollView */
export async function follow(pollView) {
  document.addEventListener("visibilitychange", refreshNow);
  for (;;) {
    const began = performance.now();
    isWanted = false;
    await look(pollView);
    const restMs = hurriedLooks-- > 0 ? 0 : (performance.now() - began) * restFactor;
    const pauseMs = Math.min(pauseMaxMs, Math.max(pauseMinMs, restMs));
    redraw();
    if (isWanted) continue;
    await new Promise((resolve) => {
      const timer = document.hidden || needsToken() ? undefined : setTimeout(resolve, pauseMs);
      wake = () => resolve(clearTimeout(timer));
    });
  }
}
