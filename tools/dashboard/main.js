// The page: its header, its tabs, and what it shows while it has no cluster.
import { latestOutcome, saveScenario } from "./actions.js";
import { hasToken, setToken } from "./api.js";
import { ClusterView } from "./cluster_view.js";
import { h, onRedraw, redraw, render } from "./dom.js";
import { GroupsView } from "./groups_view.js";
import { controllerName, isOffline, isUnderReplicated } from "./health.js";
import { follow, live, needsToken, refreshNow } from "./live.js";
import { MetadataView } from "./metadata_view.js";
import { RequestsView } from "./requests_view.js";
import { SimulatorView } from "./simulator_view.js";
import { TopicsView } from "./topics_view.js";
import { badge, button, field, note, panel } from "./widgets.js";
import { count, plural } from "./words.js";

/** @type {View[]} */
const views = [
  new ClusterView(),
  new TopicsView(),
  new GroupsView(),
  new MetadataView(),
  new RequestsView(),
  new SimulatorView(),
];

function route() {
  const [name, subject = ""] = location.hash.slice(1).split("/");
  const view = views.find((each) => each.title.toLowerCase() === name) ?? views[0];
  try {
    return { view, subject: decodeURIComponent(subject) };
  } catch {
    return { view, subject };
  }
}

/** @param {Cluster} cluster */
function vitals(cluster) {
  const up = cluster.brokers.filter((broker) => broker.state === "up").length;
  const offline = cluster.partitions.filter(isOffline).length;
  const short = cluster.partitions.filter(isUnderReplicated).length;
  const controller = controllerName(cluster);
  return [
    badge(cluster.mode === "kraft" ? "KRaft" : "ZooKeeper"),
    badge(`${up} of ${plural(cluster.brokers.length, "broker")} up`, up === cluster.brokers.length ? "good" : "warn"),
    controller ? badge(plural(cluster.partitions.length, "partition")) : badge("no controller", "bad"),
    short > 0 && badge(`${count(short)} under-replicated`, "warn"),
    offline > 0 && badge(`${count(offline)} offline`, "bad"),
    cluster.faults.length > 0 && badge(plural(cluster.faults.length, "fault"), "bad"),
    button("Save as scenario", saveScenario),
  ];
}

let typedToken = "";

function tokenForm() {
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    setToken(typedToken);
    typedToken = "";
    refreshNow();
  };
  const props = { type: "password", required: true, pattern: "[!-~]+", class: "long", autofocus: true };
  const input = field("Token", typedToken, (text) => (typedToken = text.trim()), props);
  return panel(
    "This cluster needs its token",
    null,
    note("It is the one that the cluster was started with. The page keeps it until this tab closes."),
    h("form.tools", { onsubmit }, input, h("button.primary", {}, "Open")),
    hasToken() && h("p.problem", { role: "alert" }, "That token was refused."),
  );
}

function lostBanner() {
  const since = live.cluster ? ` This is how it stood at ${live.seenAt.toLocaleTimeString()}.` : "";
  const text = `${since} Still trying; if it has stopped, start it with understudy up. (${live.problem?.message})`;
  return h("div.lost", { key: "lost", role: "alert" }, h("strong", {}, "The cluster does not answer."), text);
}

function page() {
  const { view } = route();
  const cluster = needsToken() ? null : live.cluster;
  const tabs = views.map(({ title }) =>
    h("a", { href: `#${title.toLowerCase()}`, "aria-current": title === view.title && "page" }, title),
  );
  const isLost = live.problem !== null && !needsToken();
  return [
    h(
      "header",
      {},
      h("h1", {}, "understudy"),
      h("nav", {}, tabs),
      h("div.tools", {}, cluster && !isLost && vitals(cluster)),
    ),
    isLost && lostBanner(),
    h(
      "main",
      { key: view.title, class: isLost && "stale" },
      needsToken() && tokenForm(),
      cluster && view.draw(cluster),
    ),
    latestOutcome(),
  ];
}

onRedraw(() => render(/** @type {Element} */ (document.getElementById("page")), page()));
addEventListener("hashchange", () => {
  redraw();
  refreshNow();
});
redraw();
follow((cluster) => route().view.poll?.(cluster, route().subject));
