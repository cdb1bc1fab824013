#pragma once

#include <string>
#include <vector>

#include "runtime/log/limits.hpp"
#include "runtime/settings/settings.hpp"
#include "tools/client/consumer.hpp"
#include "tools/client/producer.hpp"

namespace understudy::simulation {

struct TopicPlan {
  std::string name;
  std::int32_t partitions = 1;
  std::int16_t replicas = 1;
  Properties overrides;
};

struct ProducerPlan {
  client::ClientOptions client;  // Without the bootstrap servers.
  client::ProducerOptions producer;
  Duration pause_max{};
};

struct ConsumerPlan {
  client::ClientOptions client;
  client::ConsumerOptions consumer;
  bool lags = false;  // It reads rarely and seeks back, so its reads come from the disk.
};

// All that a seed fixes before the run begins.
struct Plan {
  bool steady = false;  // One fault every ten seconds, and no operations.
  std::int32_t brokers = 3;
  std::vector<NodeId> voters;  // In KRaft mode.
  std::int32_t log_directories = 1;
  Profile profile = Profile::fast;
  Properties settings;
  LogStoreLimits store_limits;
  std::size_t min_isr = 2;
  bool pack_messages = false;
  std::vector<TopicPlan> topics;
  TopicPlan scratch_topic;  // Made and deleted again and again.
  TopicPlan transactional_topic;
  TopicPlan volatile_topic;  // May lose records: to retention, compaction and unclean elections.
  bool compacts_internal_topics = false;
  std::vector<TopicPlan> internal_topics;  // If so, they are made ahead of their use, with small segments.
  std::vector<std::string> workloads;
  std::vector<ProducerPlan> producers;
  std::vector<ConsumerPlan> consumers;
  Duration fault_gap_max{};
  // The settings promise that these lose nothing.
  bool survives_power_cuts = false;
  bool survives_a_wipe = false;

  [[nodiscard]] std::string summary() const;
};

[[nodiscard]] Plan draw_plan(Random& random, Mode mode);
// Six partitions on three brokers, and about twenty requests a second.
[[nodiscard]] Plan steady_plan(Mode mode);

}  // namespace understudy::simulation
