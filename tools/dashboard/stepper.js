// A finished simulation, shown as the cluster stood after each of its steps.
import { h } from "./dom.js";
import { PartitionTable, pickPartition } from "./partitions.js";
import { picture } from "./picture.js";
import { Timeline } from "./timeline.js";
import { badge, button, note, panel, typing } from "./widgets.js";
import { plural, seconds } from "./words.js";

const stepsShown = 13;

export class Stepper {
  #run;
  #index;
  #partition = "";
  #table = new PartitionTable();
  #timeline = new Timeline(async (event) => {
    const answer = this.#run.steps[this.#index].explanations[event.number];
    if (!answer) throw new Error("Only a step's last elections are explained.");
    return answer;
  });

  /** @param {Simulation} run */
  constructor(run) {
    this.#run = run;
    this.#index = run.failure === null ? 0 : Math.max(0, run.steps.length - 1);
  }

  #verdict() {
    const { failure, last_events, steps, simulated_s, trace_hash, complete } = this.#run;
    const facts = `${plural(steps.length, "step")}, ${seconds(simulated_s)} simulated, trace ${trace_hash}`;
    return panel(
      "Result",
      [badge(failure === null ? "passed" : "failed", failure === null ? "good" : "bad"), note(facts)],
      failure !== null && h("p.problem", {}, failure),
      last_events.length > 0 &&
        h("details", {}, h("summary", {}, "What led to it"), h("pre", {}, last_events.join("\n"))),
      !complete && note("The run was too long to keep, so only its first steps are here."),
    );
  }

  #steps() {
    const { steps } = this.#run;
    const last = steps.length - 1;
    const go = (/** @type {number} */ index) => (this.#index = Math.max(0, Math.min(last, index)));
    const slider = { type: "range", min: 0, max: last, "aria-label": "Step", value: String(this.#index) };
    const tools = [
      button("Back", () => go(this.#index - 1)),
      h("input", { ...slider, oninput: typing((text) => go(Number(text))) }),
      button("Step", () => go(this.#index + 1)),
    ];
    const first = Math.max(0, Math.min(this.#index - (stepsShown >> 1), steps.length - stepsShown));
    const rows = steps.slice(first, first + stepsShown).map((step, place) =>
      h(
        "li",
        { key: first + place, "aria-current": first + place === this.#index },
        h("span.number.note", {}, seconds(step.history.now_s)),
        button(step.text.replaceAll("\n", "; "), () => go(first + place), { class: "plain", title: step.text }),
        step.line > 0 && h("span.note", {}, `line ${step.line}`),
      ),
    );
    const { output } = steps[this.#index];
    const place = note(`${this.#index + 1} of ${steps.length}`);
    return panel("Steps", [place, tools], h("ol.steps", {}, rows), output && h("pre", {}, output));
  }

  draw() {
    const step = this.#run.steps.at(this.#index);
    if (!step) return this.#verdict();
    const { cluster, history } = step;
    const partition = cluster ? pickPartition(cluster, this.#partition) : undefined;
    const faults = cluster?.faults.map((fault) => badge(fault.text, "bad"));
    const state = cluster
      ? [
          panel("Nodes after this step", faults, picture(cluster, { partition })),
          this.#table.draw(cluster, partition, (name) => (this.#partition = name)),
        ]
      : panel("Nodes after this step", null, note("The run ended before the cluster could be seen."));
    const events = this.#timeline.draw(history.events, partition, "Events in this step");
    return [this.#verdict(), h("div.columns", {}, h("div", {}, state), h("div", {}, this.#steps(), events))];
  }
}
