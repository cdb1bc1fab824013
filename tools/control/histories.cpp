// GET /v1/events and GET /v1/requests.
#include <algorithm>

#include "actors/cluster/fault.hpp"
#include "protocol/kafka/api.hpp"
#include "runtime/reports/recorder.hpp"
#include "runtime/text.hpp"
#include "tools/control/inspection.hpp"
#include "tools/control/json.hpp"
#include "tools/control/query.hpp"

namespace understudy {
namespace {

// A waiting call looks again and again, so that those who report need wake nobody.
constexpr Duration look_interval = 10ms;
constexpr Duration stream_wait = 10s;

double seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

void add_fields(Json& object, const RecordedEvent& event) {
  object["kind"] = event_kind_name(event.kind);
  object["node"] = event.node == no_node ? Json() : Json(node_name(event.node));
  object["topic"] = text_or_null(event.topic);
  object["partition"] = event.partition ? Json(event.partition->index) : Json();
  object["group"] = text_or_null(event.group);
  object["text"] = event.text;
  if (event.leader_epoch) object["leader_epoch"] = raw(*event.leader_epoch);
}

void add_fields(Json& object, const RecordedRequest& request) {
  object["broker"] = raw(request.broker);
  object["client_id"] = request.client_id;
  object["api"] = request.api;
  object["version"] = request.version;
  object["error"] = request.error == ErrorCode::none ? Json() : Json(error_name(request.error));
  object["answered"] = request.answered;
  object["took_ms"] = in_milliseconds(request.took);
  object["fault"] = request.fault == 0 ? Json() : Json(request.fault);
  object["fault_kind"] = text_or_null(request.fault_kind);
}

std::string api_named(std::string_view typed) {
  std::vector<std::string_view> names;
  for (const auto& api : kafka::known_apis()) {
    if (lower_case(api.name) == lower_case(typed)) return std::string(api.name);
    names.push_back(api.name);
  }
  throw std::invalid_argument(quote(typed) + " is not a Kafka API" + suggestion(typed, names));
}

template <class Entry>
struct HistoryCall {
  const char* name;  // Of the list, and the end of its path.
  Page<Entry> (Recorder::*read)(const Selection<Entry>&) const;
  Query query;
  Selection<Entry> selection;
  const Recorder& recorder;
};

template <class Entry>
ControlResponse page_response(Context& context, HistoryCall<Entry>& call, const Page<Entry>& page, bool goes_on) {
  const auto now = call.recorder.now();
  auto entries = Json::array();
  for (const auto& entry : page.entries) {
    auto& object = entries.emplace_back();
    object["number"] = entry.number;
    object["time_s"] = seconds(entry.time);
    object["timestamp"] = context.wall_clock() - (now - entry.time) / 1ms;
    add_fields(object, entry);
  }
  if (!call.query.flag("follow")) {
    Json answer;
    answer[call.name] = std::move(entries);
    answer["next"] = page.next;
    answer["missed"] = page.missed;
    answer["now_s"] = seconds(now);
    return {200, json_text(answer)};
  }
  ControlResponse part{.is_stream = true};
  if (page.missed > 0) part.body = fmt::format("{{\"missed\":{}}}\n", page.missed);
  for (const auto& entry : entries) part.body += json_text(entry) + "\n";
  call.query.set("since", std::to_string(page.next));
  call.query.set("limit", std::to_string(history_limit_max));
  call.query.set("wait", duration_text(stream_wait));
  if (goes_on) part.continuation = call.query.target(fmt::format("/v1/{}", call.name));
  return part;
}

template <class Entry>
Task<ControlResponse> answer(Script& script, HistoryCall<Entry> call, std::stop_token abandoned) {
  auto& selection = call.selection;
  selection.limit =
      static_cast<std::size_t>(call.query.number("limit", 0, history_limit_max).value_or(default_history_limit));
  if (const auto since = call.query.number("since", 0, INT64_MAX)) selection.since = static_cast<std::uint64_t>(*since);
  const auto deadline = script.now() + parse_duration(call.query.text("wait").value_or("0s"));
  const auto& recorder = call.recorder;
  auto page = (recorder.*call.read)(selection);
  while (page.entries.empty() && page.missed == 0 && script.now() < deadline && !abandoned.stop_requested()) {
    co_await script.sleep(std::min(look_interval, deadline - script.now()));
    selection.since = page.next;
    page = (recorder.*call.read)(selection);
  }
  co_return page_response(script.context(), call, page, !abandoned.stop_requested());
}

}  // namespace

Task<ControlResponse> get_events(Script& script, const ControlRequest& request) {
  const Query query(request.path, {"since", "limit", "wait", "follow", "kind", "node", "topic", "partition", "group"});
  std::vector<EventKind> kinds;
  if (const auto names = query.text("kind")) {
    for (const auto name : split(*names, ',')) kinds.push_back(parse_event_kind(name));
  }
  std::optional<NodeId> node;
  if (const auto name = query.text("node")) node = parse_node_name(*name);
  std::optional<PartitionName> partition;
  if (const auto name = query.text("partition")) partition = parse_partition_name(*name);
  const auto matches = [kinds, node, partition, topic = query.text("topic"),
                        group = query.text("group")](const RecordedEvent& event) {
    return (kinds.empty() || std::ranges::count(kinds, event.kind) > 0) && (!node || event.node == *node) &&
           (!topic || event.topic == *topic) && (!group || event.group == *group) &&
           (!partition ||
            (event.partition && event.topic == partition->topic && event.partition->index == partition->index));
  };
  const auto& history = request.history != nullptr ? *request.history : recorder_of(script.context());
  return answer<RecordedEvent>(script, {"events", &Recorder::events, query, {.matches = matches}, history},
                               request.abandoned);
}

Task<ControlResponse> get_requests(Script& script, const ControlRequest& request) {
  const Query query(request.path,
                    {"since", "limit", "wait", "follow", "broker", "client_id", "api", "errors", "faulted"});
  auto client_id = query.text("client_id");
  if (client_id) client_id = client_id->substr(0, Recorder::client_id_bytes_max);
  std::optional<std::string> api;
  if (const auto name = query.text("api")) api = api_named(*name);
  const auto matches = [broker = query.number("broker", 0, INT32_MAX), client_id, api, errors = query.flag("errors"),
                        faulted = query.flag("faulted")](const RecordedRequest& served) {
    return (!broker || raw(served.broker) == *broker) && (!client_id || served.client_id == *client_id) &&
           (!api || served.api == *api) && (!errors || served.error != ErrorCode::none) &&
           (!faulted || served.fault != 0);
  };
  return answer<RecordedRequest>(
      script, {"requests", &Recorder::requests, query, {.matches = matches}, recorder_of(script.context())},
      request.abandoned);
}

}  // namespace understudy
