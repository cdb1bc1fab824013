#pragma once

#include <gtest/gtest.h>

#include "actors/controller/core.hpp"
#include "protocol/kafka/framing.hpp"
#include "protocol/kafka/topics.hpp"
#include "runtime/text.hpp"

namespace understudy {

inline std::vector<NodeId> ids(const std::vector<int>& numbers) {
  std::vector<NodeId> brokers;
  brokers.reserve(numbers.size());
  for (const auto number : numbers) brokers.push_back(NodeId{number});
  return brokers;
}

// Such as "leader 1, epoch 0, isr 1,2,3".
inline std::string summary(const PartitionState& state) {
  return "leader " + std::to_string(raw(state.leader)) + ", epoch " + std::to_string(raw(state.leader_epoch)) +
         ", isr " + join(state.isr, ",");
}

template <class Request>
ForwardedRequest forwarded(const Request& request, std::int16_t version = Request::api.max_version) {
  return {Request::api.key, version, kafka::encode_body(request, version)};
}

// A controller with brokers 1, 2 and 3, and no store, network or clock.
class CoreFixture : public testing::Test {
 protected:
  using NewTopic = kafka::CreateTopicsRequest::Topic;

  CoreFixture() { start({1, 2, 3}); }

  // Registers without telling the controller.
  BrokerRegistration& enrol(int broker) {
    return registered[broker] = {.info = {NodeId{broker}, BrokerEpoch{++last_epoch}}, .directory_id = directory};
  }

  void start(const std::vector<int>& brokers) {
    for (const auto broker : brokers) enrol(broker);
    notice();
  }

  void kill(const std::vector<int>& brokers) {
    for (const auto broker : brokers) registered.erase(broker);
    notice();
  }

  std::vector<NodeId> notice() {
    std::vector<BrokerRegistration> brokers;
    brokers.reserve(registered.size());
    for (const auto& [id, broker] : registered) brokers.push_back(broker);
    return decide([&](Draft& draft) { return decide_brokers(draft, brokers); });
  }

  // A new controller, which finds only what ZooKeeper would have kept.
  std::vector<NodeId> fail_over() {
    image = {};
    std::erase_if(log, [](const MetadataRecord& record) {
      return std::holds_alternative<LiveBrokersRecord>(record) ||
             std::holds_alternative<ReplicasDeletedRecord>(record) ||
             std::holds_alternative<BrokerStoppingRecord>(record);
    });
    for (const auto& record : log) image.apply(record);
    return notice();
  }

  template <class Decide>
  std::invoke_result_t<Decide, Draft&> decide(const Decide& decision) {
    Draft draft(image, settings, policy, random);
    auto reply = decision(draft);
    records = draft.take_records();
    notes = draft.take_notes();
    log.insert(log.end(), records.begin(), records.end());
    return reply;
  }

  template <class Request>
  typename Request::Response serve(const Request& request, std::int16_t version = Request::api.max_version) {
    const auto response = decide([&](Draft& draft) { return decide_forwarded(draft, forwarded(request, version)); });
    return kafka::decode_body<typename Request::Response>(response.body, version);
  }

  kafka::CreateTopicsResponse::Topic create(const NewTopic& topic) {
    return serve(kafka::CreateTopicsRequest{{topic}}).topics.at(0);
  }

  // A topic with one partition.
  PartitionId create_on(const std::string& name, const std::vector<int>& replicas, bool unclean = false) {
    NewTopic topic{.name = name, .assignments = {{0, ids(replicas)}}};
    if (unclean) topic.configs.push_back({"unclean.leader.election.enable", "true"});
    return {create(topic).topic_id, 0};
  }

  [[nodiscard]] const PartitionState& state(const PartitionId& id) const { return image.find_partition(id)->state; }
  [[nodiscard]] std::string summary_of(const PartitionId& id) const { return summary(state(id)); }

  Settings settings = make_settings(Profile::fast, 3);
  ElectionPolicy policy = zookeeper_elections;
  Random random{1};
  ClusterImage image;
  std::vector<MetadataRecord> records;  // Of the last decision.
  DecisionNotes notes;
  std::vector<MetadataRecord> log;
  std::map<int, BrokerRegistration> registered;
  Uuid directory{1, 1};
  std::int64_t last_epoch = 0;
};

}  // namespace understudy
