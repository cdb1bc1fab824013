// Elections that someone asks for: ElectLeaders (key 43) with the messages of Kafka 4, `prefer`, and the balance check.
#include <fmt/core.h>

#include <map>

#include "actors/controller/forwarded.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr std::int8_t preferred_type = 0;
constexpr std::int8_t unclean_type = 1;

Failure unknown_partition(const ClusterImage& image, const std::string& topic, std::int32_t index) {
  return {ErrorCode::unknown_topic_or_partition, image.find_visible_topic(topic) == nullptr
                                                     ? "No such topic as " + topic
                                                     : fmt::format("No such partition as {}-{}", topic, index)};
}

Failure not_needed() { return {ErrorCode::election_not_needed, "Leader election not needed for topic partition."}; }

Failure decide_unclean_election(Draft& draft, const std::string& topic, std::int32_t index) {
  const auto* partition = draft.image().find_visible_partition(topic, index);
  if (partition == nullptr) return unknown_partition(draft.image(), topic, index);
  if (partition->state.leader != no_node) return not_needed();
  settle_partition(draft, *partition, {ElectionTrigger::unclean_requested}, true);
  finish_reassignment(draft, *partition);
  if (partition->state.leader != no_node) return {};
  return {ErrorCode::eligible_leaders_not_available, "Eligible topic partition leaders are not available."};
}

std::vector<kafka::ElectLeadersRequest::Topic> all_partitions(const ClusterImage& image) {
  std::vector<kafka::ElectLeadersRequest::Topic> topics;
  for (const auto& [id, topic] : image.topics()) {
    if (topic.hidden) continue;
    auto& listed = topics.emplace_back();
    listed.name = topic.info.name;
    for (const auto& partition : topic.partitions) listed.partitions.push_back(partition.state.id.index);
  }
  return topics;
}

std::string why_it_cannot_lead(const ClusterImage& image, const PartitionState& state, NodeId broker) {
  if (!image.live_brokers().contains(broker)) return "it is down";
  if (!image.is_usable(broker)) return "it is shutting down";
  if (has_broker(state.offline_replicas, broker)) return "its log directory has failed";
  return fmt::format("it is not in the ISR ({})", join(state.isr, ","));
}

}  // namespace

Failure decide_preferred_election(Draft& draft, const std::string& topic, std::int32_t index, ElectionTrigger trigger) {
  const auto* partition = draft.image().find_visible_partition(topic, index);
  if (partition == nullptr) return unknown_partition(draft.image(), topic, index);
  const auto preferred = partition->state.replicas.front();
  if (partition->state.leader == preferred) return not_needed();
  if (elect_preferred(draft, *partition, preferred, trigger)) return {};
  return {ErrorCode::preferred_leader_not_available, "The preferred leader was not available."};
}

kafka::ElectLeadersResponse decide_elect_leaders(Draft& draft, const kafka::ElectLeadersRequest& request,
                                                 std::int16_t /*version*/) {
  const auto type = request.election_type;
  const auto elect = [&](const std::string& topic, std::int32_t index) -> Failure {
    if (type == preferred_type) {
      return decide_preferred_election(draft, topic, index, ElectionTrigger::preferred_requested);
    }
    if (type == unclean_type) return decide_unclean_election(draft, topic, index);
    return {ErrorCode::invalid_request, fmt::format("Unknown election type {}", int{type})};
  };
  kafka::ElectLeadersResponse response;
  if (type != preferred_type && type != unclean_type) response.error_code = ErrorCode::invalid_request;
  if (!request.topics && response.error_code != ErrorCode::none) return response;
  for (const auto& topic : request.topics ? *request.topics : all_partitions(draft.image())) {
    auto& result = response.topics.emplace_back();
    result.name = topic.name;
    for (const auto index : topic.partitions) {
      const auto failure = elect(topic.name, index);
      if (!request.topics && failure.code == ErrorCode::election_not_needed) continue;
      result.partitions.push_back({index, failure.code, message_of(failure)});
    }
  }
  return response;
}

Failure decide_prefer(Draft& draft, const PreferLeader& request) {
  const auto broker = request.broker;
  const auto name = fmt::format("{}-{}", printable(request.topic), request.partition);
  const auto* partition = draft.image().find_visible_partition(request.topic, request.partition);
  if (partition == nullptr) return {ErrorCode::unknown_topic_or_partition, "there is no partition " + name};
  const auto& state = partition->state;
  if (state.is_being_reassigned()) {
    return {ErrorCode::reassignment_in_progress, name + " is being reassigned; wait for that, or cancel it"};
  }
  if (!has_broker(state.replicas, broker)) {
    return {ErrorCode::invalid_replica_assignment, fmt::format("broker {} has no replica of {}; its replicas are {}",
                                                               broker, name, join(state.replicas, ","))};
  }
  if (state.leader == broker && state.replicas.front() == broker) return {};
  if (elect_preferred(draft, *partition, broker, ElectionTrigger::preferred_requested)) return {};
  return {ErrorCode::preferred_leader_not_available,
          fmt::format("broker {} cannot lead {}: {}", broker, name, why_it_cannot_lead(draft.image(), state, broker))};
}

void decide_rebalance(Draft& draft) {
  struct Share {
    std::int64_t preferring = 0;
    std::vector<const PartitionImage*> led_by_others;
  };
  std::map<NodeId, Share> shares;
  for (const auto& [id, topic] : draft.image().topics()) {
    if (topic.hidden) continue;
    for (const auto& partition : topic.partitions) {
      const auto preferred = partition.state.replicas.front();
      auto& share = shares[preferred];
      ++share.preferring;
      if (partition.state.leader != preferred) share.led_by_others.push_back(&partition);
    }
  }
  const auto tolerated = draft.policy().tolerates_imbalance ? draft.settings().controller.imbalance_percentage : 0;
  for (const auto& [broker, share] : shares) {
    if (100 * std::ssize(share.led_by_others) <= tolerated * share.preferring) continue;
    for (const auto* partition : share.led_by_others) {
      elect_preferred(draft, *partition, broker, ElectionTrigger::automatic_rebalance);
    }
  }
}

}  // namespace understudy
