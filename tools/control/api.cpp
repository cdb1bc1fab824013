#include "tools/control/api.hpp"

#include <algorithm>
#include <array>

#include "actors/cluster/cluster.hpp"
#include "actors/cluster/group_status.hpp"
#include "tools/commands/condition_arguments.hpp"
#include "tools/control/body.hpp"
#include "tools/control/fault_routes.hpp"
#include "tools/control/inspection.hpp"
#include "tools/control/monitoring.hpp"
#include "tools/control/openapi.hpp"
#include "tools/control/operation_routes.hpp"
#include "tools/control/page.hpp"
#include "tools/control/query.hpp"
#include "tools/control/reset.hpp"
#include "tools/control/stepping.hpp"
#include "tools/scenario/saving.hpp"

namespace understudy {
namespace {

void add_state(Json& object, const NodeStatus& node) {
  object["state"] = state_name(node.state);
  object["isolated"] = node.isolated;
  object["paused"] = node.paused;
  if (node.state == NodeState::failed) object["failure"] = node.failure;
}

Json partition_json(const PartitionStatus& partition) {
  const auto offset = [&](Offset ReplicaView::* field) {
    return partition.leader ? Json(*partition.leader.*field) : Json();
  };
  // There may be thousands, and an initializer list would make an array for every key.
  auto object = Json::object();
  object.get_ref<Json::object_t&>().reserve(9);
  object["topic"] = partition.name.topic;
  object["partition"] = partition.name.index;
  object["leader"] = raw(partition.state.leader);
  object["leader_epoch"] = raw(partition.state.leader_epoch);
  object["replicas"] = nodes_json(partition.state.replicas);
  object["isr"] = nodes_json(partition.state.isr);
  object["high_watermark"] = offset(&ReplicaView::high_watermark);
  object["log_start"] = offset(&ReplicaView::log_start);
  object["log_end"] = offset(&ReplicaView::log_end);
  if (partition.state.is_being_reassigned()) {
    object["adding_replicas"] = nodes_json(partition.state.adding_replicas);
    object["removing_replicas"] = nodes_json(partition.state.removing_replicas);
  }
  if (!partition.state.offline_replicas.empty())
    object["offline_replicas"] = nodes_json(partition.state.offline_replicas);
  if (!partition.state.eligible.empty()) object["eligible"] = nodes_json(partition.state.eligible);
  if (!partition.deposed_leaders.empty()) object["deposed_leaders"] = nodes_json(partition.deposed_leaders);
  return object;
}

Json voter_json(const VoterStatus& voter, const NodeStatus& node) {
  Json object{{"id", shown_id(voter.id)}, {"node", node_name(voter.id)}};
  add_state(object, node);
  const auto& view = voter.view;
  object["role"] = view ? Json(role_name(view->role)) : Json();
  object["epoch"] = view ? Json(raw(view->epoch)) : Json();
  object["log_end"] = view ? Json(view->log_end) : Json();
  object["high_watermark"] = view ? Json(view->committed) : Json();
  return object;
}

Json mailbox_json(const MailboxView& mailbox) {
  const auto mean_wait_us = mailbox.total_wait_us / std::max<std::int64_t>(mailbox.taken, 1);
  return {{"depth", mailbox.depth},
          {"greatest_depth", mailbox.greatest_depth},
          {"taken", mailbox.taken},
          {"mean_wait_ms", in_milliseconds(mean_wait_us * 1us)},
          {"longest_wait_ms", in_milliseconds(mailbox.longest_wait_us * 1us)}};
}

Json group_json(const GroupStatus& group) {
  return {{"group", group.id},
          {"type", group.type},
          {"state", group.state},
          {"generation", group.generation},
          {"members", group.members},
          {"coordinator", raw(group.coordinator)},
          {"lag", group.lag ? Json(*group.lag) : Json()}};
}

Json status_json(const ClusterStatus& status) {
  const bool known = status.controller != no_node;
  Json cluster;
  cluster["controller"] = known ? Json(shown_id(status.controller)) : Json();
  cluster["controller_epoch"] = known ? Json(raw(status.controller_epoch)) : Json();
  if (known) {
    cluster["mailboxes"]["control"] = mailbox_json(status.control_mailbox);
    cluster["mailboxes"]["data"] = mailbox_json(status.data_mailbox);
  }
  cluster["mode"] = mode_name(status.voters.empty() ? Mode::zookeeper : Mode::kraft);
  if (const auto* zookeeper = status.node(zookeeper_node)) add_state(cluster["zookeeper"], *zookeeper);
  cluster["brokers"] = Json::array();
  for (const auto& voter : status.voters) cluster["voters"].push_back(voter_json(voter, *status.node(voter.id)));
  for (const auto& broker : status.brokers) {
    auto& object = cluster["brokers"].emplace_back();
    object["id"] = raw(broker.id);
    add_state(object, broker);
    object["address"] = broker.address.port == 0 ? Json() : Json(broker.address.text());
    object["rack"] = broker.rack ? Json(*broker.rack) : Json();
    object["registered"] = known ? Json(std::ranges::binary_search(status.live_brokers, broker.id)) : Json();
  }
  cluster["faults"] = faults_json(status.faults);
  // Filled last, since an object copies its values when it grows.
  cluster["partitions"] = Json::array();
  if (status.groups) {
    cluster["groups"] = Json::array();
    cluster["groups_complete"] = status.groups->complete;
    for (const auto& group : status.groups->known) cluster["groups"].push_back(group_json(group));
  }
  auto& partitions = cluster["partitions"];
  for (const auto& partition : status.partitions) partitions.push_back(partition_json(partition));
  return cluster;
}

Task<ControlResponse> get_cluster(Script& script, const ControlRequest& /*request*/) {
  auto status = co_await cluster_status(script);
  co_await add_groups(script, status);
  co_return respond(status_json(status));
}

Task<ControlResponse> get_group(Script& script, const ControlRequest& request) {
  const std::optional id = Query(request.path, {"id"}).required("id");
  auto status = co_await cluster_status(script);
  co_await add_groups(script, status, id);
  if (!status.groups || !status.groups->complete) throw ClusterError("the group's coordinator does not answer");
  if (status.groups->known.empty()) throw ClusterError("there is no group " + quote(*id));
  const auto& group = status.groups->known.front();
  auto answer = group_json(group);
  auto& partitions = answer["partitions"] = Json::array();
  for (const auto& [partition, committed, lag] : group_positions(group, status)) {
    auto& object = partitions.emplace_back();
    object["topic"] = partition->name.topic;
    object["partition"] = partition->name.index;
    object["committed"] = committed ? Json(*committed) : Json();
    object["high_watermark"] = partition->leader ? Json(partition->leader->high_watermark) : Json();
    object["lag"] = lag ? Json(*lag) : Json();
  }
  co_return respond(answer);
}

Task<ControlResponse> post_wait(Script& script, const ControlRequest& request) {
  const Body body(request.body, {"condition", "timeout"});
  const auto condition = parse_condition(body.text("condition"));
  const auto timeout = body.duration("timeout").value_or(default_wait_timeout);
  const auto outcome = co_await wait_for(script, condition, timeout, request.abandoned);
  auto answer = status_json(outcome.status);
  if (!outcome.met()) answer["error"] = "timed out: " + outcome.obstacle;
  co_return respond(answer, outcome.met() ? 200 : 408);
}

Task<ControlResponse> post_reset(Script& script, const ControlRequest& request) {
  const Body body(request.body.empty() ? "{}" : request.body, {"prefix"});
  const auto prefix = body.optional_text("prefix");
  if (prefix && prefix->empty()) throw std::invalid_argument("the prefix is empty; leave it out to reset everything");
  co_await reset_cluster(script, prefix);
  Json answer;
  answer["reset"] = true;
  co_return respond(answer);
}

Task<ControlResponse> post_shutdown(Script& /*script*/, const ControlRequest& /*request*/) {
  co_return error_response(409, "this cluster has no process of its own to stop");
}

Task<ControlResponse> get_openapi(Script& /*script*/, const ControlRequest& /*request*/) {
  co_return ControlResponse{200, openapi};
}

struct Route {
  std::string_view method;
  std::string_view path;  // If it ends with a slash, an id follows, unless it is the root.
  Task<ControlResponse> (*serve)(Script&, const ControlRequest&);
  bool takes_query = false;
};

constexpr auto routes = std::to_array<Route>({
    {"GET", "/v1/cluster", get_cluster},
    {"GET", "/v1/view", get_view, true},
    {"GET", "/v1/events", get_events, true},
    {"GET", "/v1/requests", get_requests, true},
    {"GET", "/v1/explain", get_explanation, true},
    {"GET", "/v1/log", get_log, true},
    {"GET", "/v1/group", get_group, true},
    {"GET", "/v1/znode", get_znode, true},
    {"GET", "/v1/fault-kinds", get_fault_kinds},
    {"GET", "/v1/faults", get_faults},
    {"POST", "/v1/faults", post_fault},
    {"DELETE", "/v1/faults", delete_faults},
    {"DELETE", "/v1/faults/", delete_fault},
    {"POST", "/v1/wait", post_wait},
    {"POST", "/v1/reset", post_reset},
    {"POST", "/v1/prefer", post_prefer},
    {"POST", "/v1/reassign", post_reassign},
    {"POST", "/v1/brokers", post_broker},
    {"DELETE", "/v1/brokers/", delete_broker},
    {"POST", "/v1/drain", post_drain},
    {"GET", "/v1/scenario", get_scenario},
    {"POST", "/v1/simulations", post_simulation},
    {"POST", "/v1/shutdown", post_shutdown},
    {"GET", "/v1/openapi.json", get_openapi},
    {"GET", "/metrics", get_metrics},
    {"GET", "/healthz", get_health},
    {"GET", "/readyz", get_readiness},
    {"GET", "/", get_page_file, true},
    {"GET", "/dashboard/", get_page_file},
});

}  // namespace

ControlResponse error_response(int status, std::string_view message) { return respond({{"error", message}}, status); }

bool may_wait(const ControlRequest& request) {
  if (request.path == "/v1/wait" || request.path == "/v1/drain") return true;
  return (request.path.starts_with("/v1/events?") || request.path.starts_with("/v1/requests?")) &&
         (has_parameter(request.path, "wait") || has_parameter(request.path, "follow"));
}

Task<ControlResponse> serve_control_request(Script& script, ControlRequest request) {
  const auto path = request.path.substr(0, request.path.find('?'));
  const auto before_id = path.substr(0, path.rfind('/') + 1);
  std::vector<std::string_view> methods;
  for (const auto& route : routes) {
    if (route.path != path && (route.path != before_id || before_id == "/")) continue;
    methods.push_back(route.method);
    if (route.method != request.method) continue;
    if (path != request.path && !route.takes_query) co_return error_response(400, "this call takes no query string");
    try {
      co_return co_await route.serve(script, request);
    } catch (const std::invalid_argument& error) {
      co_return error_response(400, error.what());
    } catch (const ClusterError& error) {
      co_return error_response(409, error.what());
    }
  }
  if (methods.empty()) co_return error_response(404, "there is no " + quote(path) + "; see /v1/openapi.json");
  co_return error_response(405, fmt::format("{} takes {}", printable(path), join(methods, " or ")));
}

}  // namespace understudy
