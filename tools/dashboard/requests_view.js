// What clients sent lately.
import { get } from "./api.js";
import { h } from "./dom.js";
import { refreshNow } from "./live.js";
import { badge, checkbox, field, note, panel, table } from "./widgets.js";
import { milliseconds, seconds } from "./words.js";

/** @param {ServedRequest} request */
function outcome({ error, fault, fault_kind, answered }) {
  return [
    error && badge(error, "bad"),
    fault !== null && badge(`fault ${fault}: ${fault_kind}`, "warn"),
    !answered && badge("not answered"),
    answered && !error && "ok",
  ];
}

/** @implements {View} */
export class RequestsView {
  title = "Requests";
  #query = { limit: 50, client_id: "", errors: false };
  #isFrozen = false;
  /** @type {ServedRequest[]} */
  #requests = [];

  async poll() {
    if (!this.#isFrozen) this.#requests = (await get("v1/requests", this.#query)).requests.reverse();
  }

  /** @param {{client_id?: string, errors?: boolean}} change */
  #narrow(change) {
    Object.assign(this.#query, change);
    this.#isFrozen = false;
    refreshNow();
  }

  draw() {
    const tools = [
      field("Client id", this.#query.client_id, (client_id) => this.#narrow({ client_id })),
      checkbox("Only errors", this.#query.errors, (errors) => this.#narrow({ errors })),
      checkbox("Freeze", this.#isFrozen, (isFrozen) => (this.#isFrozen = isFrozen)),
    ];
    const list = table(
      this.#requests,
      [
        ["Time", (row) => seconds(row.time_s), "number"],
        ["Broker", (row) => row.broker, "number"],
        ["Client", (row) => h("bdi", {}, row.client_id)],
        ["API", (row) => `${row.api} v${row.version}`],
        ["Took", (row) => milliseconds(row.took_ms), "number"],
        ["Outcome", outcome, "wide"],
      ],
      (row) => ({ key: row.number }),
    );
    return panel("Latest requests", tools, this.#requests.length > 0 ? list : note("No request matches."));
  }
}
