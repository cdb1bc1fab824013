// Runs a scenario or a seed in the simulator, apart from the live cluster.
import { call, get, orError } from "./api.js";
import { h, redraw } from "./dom.js";
import { Stepper } from "./stepper.js";
import { button, choice, field, note, panel, problem, typing } from "./widgets.js";
import { commandLine } from "./words.js";

const firstExample = "isolated-leader-keeps-acknowledging";
const ownText = "your own";

/** @implements {View} */
export class SimulatorView {
  title = "Simulator";
  #source = "a scenario";
  /** @type {string[]} */
  #examples = [];
  #example = ownText;
  #text = "";
  #seed = "1";
  #mode = "zookeeper";
  #isRunning = false;
  #isEditing = true;
  /** @type {Stepper | Error | undefined} */
  #result;

  async poll() {
    if (this.#examples.length > 0) return;
    this.#examples = (await get("dashboard/examples.txt")).trim().split("\n");
    if (this.#text === "") await this.#choose(this.#examples.includes(firstExample) ? firstExample : this.#examples[0]);
  }

  /**
   * @param {Promise<string>} loading
   * @param {string} example
   */
  async #load(loading, example = ownText) {
    this.#example = example;
    const text = await orError(loading);
    if (this.#example !== example) return;
    if (text instanceof Error) this.#result = text;
    else this.#text = text.trimEnd();
    this.#isEditing = true;
    redraw();
  }

  /** @param {string} example */
  #choose(example) {
    return this.#load(example === ownText ? Promise.resolve("") : get(`dashboard/${example}.scenario`), example);
  }

  /** @param {boolean} isScenario */
  async #run(isScenario) {
    if (this.#isRunning) return;
    this.#isRunning = true;
    const seed = /^\d{1,15}$/.test(this.#seed) ? Number(this.#seed) : this.#seed;
    const body = { seed, mode: this.#mode, scenario: isScenario ? this.#text : undefined };
    const answer = await orError(call("POST", "v1/simulations", body));
    this.#result = answer instanceof Error ? answer : new Stepper(answer);
    this.#isEditing = answer instanceof Error;
    this.#isRunning = false;
    redraw();
  }

  #editor() {
    const onchange = (/** @type {Event} */ event) => {
      const file = /** @type {HTMLInputElement} */ (event.target).files?.[0];
      if (file) this.#load(file.text());
    };
    const oninput = typing((text) => {
      this.#text = text;
      this.#example = ownText;
    });
    const toggle = button(
      this.#isEditing ? "Hide the text" : "Edit the text",
      () => (this.#isEditing = !this.#isEditing),
    );
    return [
      h(
        "div.tools",
        { key: "sources" },
        choice("Scenario", this.#example, [ownText, ...this.#examples], (name) => this.#choose(name)),
        button("What was done to this cluster", () => this.#load(get("v1/scenario").then((saved) => saved.scenario))),
        toggle,
        h("input", { type: "file", "aria-label": "Open a scenario file", onchange }),
      ),
      this.#isEditing &&
        h("textarea", { value: this.#text, rows: 18, spellcheck: "false", "aria-label": "Scenario text", oninput }),
    ];
  }

  draw() {
    const isScenario = this.#source === "a scenario";
    const file = this.#example === ownText ? "FILE" : `configs/scenarios/${this.#example}.scenario`;
    const start = isScenario ? ["scenario", file] : ["simulate"];
    const command = commandLine(...start, "--seed", this.#seed, ...(this.#mode === "kraft" ? ["--mode", "kraft"] : []));
    const form = panel(
      "Simulator",
      note("It runs on a virtual clock, and leaves the live cluster alone."),
      h(
        "div.tools",
        {},
        choice("Run", this.#source, ["a scenario", "random faults"], (source) => (this.#source = source)),
        field("Seed", this.#seed, (text) => (this.#seed = text.trim()), { inputmode: "numeric" }),
        choice("Mode", this.#mode, ["zookeeper", "kraft"], (mode) => (this.#mode = mode)),
        button(this.#isRunning ? "Running…" : "Run", () => this.#run(isScenario), { class: "primary" }),
        h("code", {}, command),
      ),
      this.#result instanceof Error && h("div", { key: "problem", role: "alert" }, problem(this.#result)),
      isScenario && this.#editor(),
    );
    return [form, this.#result instanceof Stepper && this.#result.draw()];
  }
}
