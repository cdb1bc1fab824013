// GET /healthz and GET /readyz.
#include <algorithm>

#include "actors/cluster/cluster.hpp"
#include "tools/control/monitoring.hpp"

namespace understudy {
namespace {

bool takes_clients(const BrokerStatus& broker) { return broker.state == NodeState::up && broker.registered; }

// A fault that the cluster rides out leaves it ready, or an orchestrator would take it away in the middle of a test.
std::string_view obstacle_to_readiness(const ClusterStatus& status, std::optional<NodeId> home) {
  if (status.controller == no_node) return "no controller is active";
  if (!home) return std::ranges::any_of(status.brokers, takes_clients) ? "" : "no broker is serving";
  const auto* broker = status.broker(*home);
  const auto* node = status.node(*home);
  const bool serves = broker != nullptr ? takes_clients(*broker) : node != nullptr && node->state == NodeState::up;
  return serves ? "" : "this node is not serving";
}

}  // namespace

Task<ControlResponse> get_health(Script& /*script*/, const ControlRequest& /*request*/) {
  co_return ControlResponse{200, R"({"alive":true})"};
}

Task<ControlResponse> get_readiness(Script& script, const ControlRequest& /*request*/) {
  const auto spec = co_await cluster_spec(script);
  const auto status = co_await cluster_status(script);
  const auto obstacle = obstacle_to_readiness(status, spec.home);
  if (!obstacle.empty()) co_return error_response(503, obstacle);
  co_return ControlResponse{200, R"({"ready":true})"};
}

}  // namespace understudy
