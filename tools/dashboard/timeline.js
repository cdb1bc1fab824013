// Events, newest first. An election opens to show its explanation.
import { orError } from "./api.js";
import { h, redraw, redrawing } from "./dom.js";
import { explanation } from "./explanation.js";
import { Pager, badge, choice, note, panel } from "./widgets.js";
import { partitionName, plural, seconds } from "./words.js";

/** @typedef {{event: ClusterEvent, skipped: number}} Entry */

// One failover can make thousands of events, which would bury the fault that caused it.
const runMax = 8;

/** @type {Record<string, string>} */
const tones = {
  fault: "bad",
  heal: "good",
  election: "accent",
  controller: "accent",
  truncation: "warn",
  disk: "warn",
};

/** @type {Record<string, (event: ClusterEvent, selected: string) => boolean>} */
const filters = {
  summary: () => true,
  everything: () => true,
  "selected partition": (event, selected) =>
    event.kind === "fault" || event.kind === "heal" || isAbout(event, selected),
  elections: (event) => event.kind === "election" || event.kind === "controller",
  groups: (event) => event.kind === "group",
};

/**
 * @param {ClusterEvent} event
 * @param {string} partition
 */
function isAbout(event, partition) {
  return event.partition !== null && partitionName(event) === partition;
}

/**
 * Cuts each run of events about partitions to a few. Elections go first, and those of `selected` always stay.
 * @param {ClusterEvent[]} events
 * @param {string} selected
 */
function summarise(events, selected) {
  /** @type {Entry[]} */
  const entries = [];
  for (let start = 0, end = 1; start < events.length; start = end++) {
    while (end < events.length && events[start].partition !== null && events[end].partition !== null) end++;
    const run = events.slice(start, end);
    const elections = run.filter((event) => event.kind === "election");
    const kept = new Set((elections.length > 0 ? elections : run).slice(0, runMax / 2));
    const shown = run.length <= runMax ? run : run.filter((event) => kept.has(event) || isAbout(event, selected));
    for (const event of shown) entries.push({ event, skipped: event === shown.at(-1) ? run.length - shown.length : 0 });
  }
  return entries;
}

export class Timeline {
  #filter = "summary";
  #pager = new Pager(30);
  /** @type {{event: ClusterEvent, answer?: Explanation | Error} | null} */
  #open = null;
  #explain;

  /** @param {(event: ClusterEvent) => Promise<Explanation>} explain */
  constructor(explain) {
    this.#explain = explain;
  }

  /** @param {ClusterEvent} event */
  async #toggle(event) {
    this.#open = this.#open?.event === event ? null : { event };
    const open = this.#open;
    if (open) open.answer = await orError(this.#explain(event));
    redraw();
  }

  /** @param {Entry} entry */
  #row({ event, skipped }) {
    const subject = event.partition !== null ? partitionName(event) : (event.group ?? event.topic);
    const isOpen = this.#open?.event === event;
    const isElection = event.kind === "election";
    const cells = [
      h("span.number.note", {}, seconds(event.time_s)),
      h("span", {}, badge(event.kind, tones[event.kind])),
      h(
        "span",
        {},
        h("strong", {}, [subject, event.node].filter(Boolean).join(" · ")),
        ` ${event.text} `,
        isElection && h("span.why", {}, isOpen ? "Hide" : "Why?"),
      ),
    ];
    const toggle = { type: "button", "aria-expanded": isOpen, onclick: redrawing(() => this.#toggle(event)) };
    return h(
      "li",
      { key: event.number },
      isElection ? h("button.event", toggle, cells) : h("div.event", {}, cells),
      isOpen && h("div.explanation", {}, explanation(this.#open?.answer)),
      skipped > 0 && h("p.note.skipped", {}, `and ${plural(skipped, "more event")} about partitions`),
    );
  }

  /**
   * @param {ClusterEvent[]} events Oldest first.
   * @param {Partition | undefined} partition
   */
  draw(events, partition, title = "Timeline") {
    const selected = partition ? partitionName(partition) : "";
    const matching = events.filter((event) => filters[this.#filter](event, selected)).reverse();
    const entries =
      this.#filter === "summary" ? summarise(matching, selected) : matching.map((event) => ({ event, skipped: 0 }));
    const filter = choice("Show", this.#filter, Object.keys(filters), (name) => {
      this.#filter = name;
      this.#pager.rewind();
    });
    const list = (/** @type {Entry[]} */ shown) =>
      h(
        "ol.timeline",
        {},
        shown.map((entry) => this.#row(entry)),
      );
    return panel(title, filter, entries.length > 0 ? this.#pager.draw(entries, list) : note("No events."));
  }
}
