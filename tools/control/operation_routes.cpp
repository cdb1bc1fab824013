#include "tools/control/operation_routes.hpp"

#include "tools/commands/data_directory.hpp"
#include "tools/control/body.hpp"
#include "tools/control/operations.hpp"

namespace understudy {
namespace {

constexpr std::uint64_t port_max = 65535;

NodeId as_broker(std::int64_t id) { return NodeId{static_cast<std::int32_t>(id)}; }

}  // namespace

Task<ControlResponse> post_prefer(Script& script, const ControlRequest& request) {
  const Body body(request.body, {"partition", "broker"});
  const auto partition = parse_partition_name(body.text("partition"));
  const auto broker = body.optional_number("broker", INT32_MAX);
  if (!broker) throw std::invalid_argument("'broker' is required");
  const auto state = co_await prefer_leader(script, partition, as_broker(*broker));
  Json answer;
  answer["topic"] = partition.topic;
  answer["partition"] = partition.index;
  answer["leader"] = state.leader;
  answer["replicas"] = state.replicas;
  co_return respond(answer);
}

Task<ControlResponse> post_reassign(Script& script, const ControlRequest& request) {
  const Body body(request.body, {"partition", "replicas"});
  const auto partition = parse_partition_name(body.text("partition"));
  std::vector<NodeId> replicas;
  for (const auto id : body.numbers("replicas", INT32_MAX)) replicas.push_back(as_broker(id));
  co_await reassign_partition(script, partition, replicas);
  Json answer;
  answer["topic"] = partition.topic;
  answer["partition"] = partition.index;
  answer["replicas"] = replicas;
  co_return respond(answer);
}

Task<ControlResponse> post_broker(Script& script, const ControlRequest& request) {
  const Body body(request.body.empty() ? "{}" : request.body, {"id", "rack", "port"});
  const BrokerSpec wanted{.id = as_broker(body.optional_number("id", INT32_MAX).value_or(raw(no_node))),
                          .rack = body.optional_text("rack"),
                          .port = static_cast<std::int32_t>(body.optional_number("port", port_max).value_or(0))};
  if (wanted.rack) check_rack(*wanted.rack);
  const auto added = co_await grow_cluster(script, wanted);
  Json answer;
  answer["id"] = added.id;
  answer["address"] = added.advertised.text();
  answer["rack"] = added.rack ? Json(*added.rack) : Json();
  co_return respond(answer);
}

Task<ControlResponse> delete_broker(Script& script, const ControlRequest& request) {
  const auto broker = parse_broker_id(std::string_view(request.path).substr(request.path.rfind('/') + 1));
  co_await shrink_cluster(script, broker);
  const auto spec = co_await cluster_spec(script);
  Json answer;
  answer["removed"] = broker;
  if (const auto factor = spec.settings->default_replication_factor; factor > std::ssize(spec.brokers)) {
    answer["warning"] = fmt::format(
        "default.replication.factor is {}, more than the brokers left; until the cluster is started again, a new topic "
        "must ask for fewer replicas",
        factor);
  }
  co_return respond(answer);
}

Task<ControlResponse> post_drain(Script& script, const ControlRequest& request) {
  const Body body(request.body, {"brokers", "throttle", "allow_fewer_replicas", "timeout"});
  Drain drain{.throttle = body.optional_number("throttle"),
              .may_shrink = body.flag("allow_fewer_replicas"),
              .timeout = body.duration("timeout").value_or(default_wait_timeout),
              .abandoned = request.abandoned};
  for (const auto id : body.numbers("brokers", INT32_MAX)) drain.brokers.insert(as_broker(id));
  const auto progress = co_await drain_brokers(script, drain);
  Json answer;
  answer["brokers"] = drain.brokers;
  answer["replicas_left"] = progress.replicas_left;
  if (progress.obstacle.empty()) {
    answer["throttle_stays"] = progress.throttle_stays;
  } else {
    answer["error"] = "timed out: " + progress.obstacle;
  }
  co_return respond(answer, progress.obstacle.empty() ? 200 : 408);
}

}  // namespace understudy
