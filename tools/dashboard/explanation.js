// One election, as `understudy explain` gives it.
import { h } from "./dom.js";
import { factList, note, problem } from "./widgets.js";
import { milliseconds, nodeName } from "./words.js";

const phases = {
  noticing: "from the fault until the controller knew",
  queueing: "until the controller got to it",
  deciding: "with every other partition of the same decision",
  storing: "until the decision was durable",
  telling: "until the new leader took over",
};

/** @param {Election["times_ms"]} times */
function bars(times) {
  const total = times.total ?? 0;
  let elapsed = 0;
  const rows = Object.entries(phases).map(([phase, title]) => {
    const time = times[phase];
    if (time === null) return null;
    const share = (/** @type {number} */ part) => (total > 0 ? (100 * part) / total : 0);
    const style = `margin-left: ${share(elapsed)}%; width: ${share(time)}%`;
    elapsed += time;
    return h(
      "div.phase",
      { title },
      h("span", {}, phase),
      h("span.track", {}, h("span.bar", { style })),
      h("span.number", {}, milliseconds(time)),
    );
  });
  const [longest, meaning] = Object.entries(phases).sort(
    ([one], [other]) => (times[other] ?? 0) - (times[one] ?? 0),
  )[0];
  return [
    rows,
    h("div.phase.total", {}, h("span", {}, "total"), h("span"), h("span.number", {}, milliseconds(total))),
    note(`The longest was ${longest}: ${meaning}.`),
  ];
}

/** @param {Explanation | Error | undefined} answer */
export function explanation(answer) {
  if (answer === undefined) return note("Asking the cluster…");
  if (answer instanceof Error) return problem(answer);
  const { election } = answer;
  if (election === null) return note(`This election is no longer on record. Now: ${answer.summary}`);
  const hasLeader = election.leader >= 0;
  const isCurrent = election.leader_epoch === answer.leader_epoch;
  const outcome = hasLeader ? `${nodeName(election.leader)} was elected` : "No replica could be elected";
  return [
    h(
      "p",
      {},
      h("strong", {}, `${outcome} in epoch ${election.leader_epoch}`),
      `, by the controller on ${election.controller_node}.`,
    ),
    factList([
      ["Old leader", election.old_leader >= 0 && nodeName(election.old_leader)],
      ["Fault", election.fault],
      ["Trigger", election.trigger_text],
      ["Chose", hasLeader && election.strategy_text],
      ["Unclean", election.unclean && "records that the new leader lacks are lost"],
      ...election.passed_over.map(
        ({ broker, text }) => /** @type {[string, Content]} */ (["Passed over", `${nodeName(broker)} ${text}`]),
      ),
    ]),
    bars(election.times_ms),
    isCurrent ? answer.advice.map((line) => note(line)) : note(`Now: ${answer.summary}`),
  ];
}
