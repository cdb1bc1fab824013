#include "tools/simulation/plan.hpp"

#include <algorithm>
#include <array>

#include "actors/cluster/cluster.hpp"
#include "protocol/kafka/offsets.hpp"
#include "tools/simulation/group_workload.hpp"

namespace understudy::simulation {

namespace {

template <class T>
T one_of(Random& random, std::initializer_list<T> choices) {
  return choices.begin()[random.below(choices.size())];
}

TopicPlan draw_topic(Random& random, std::string name, std::int32_t partitions, std::int32_t brokers) {
  TopicPlan topic{std::move(name), partitions};
  topic.replicas = static_cast<std::int16_t>(std::min(brokers, one_of(random, {3, 3, 3, 3, 3, 3, 2, 2, 4, 1})));
  if (!random.one_in(3)) topic.overrides["internal.segment.bytes"] = one_of(random, {"2048", "16384", "262144"});
  if (random.one_in(4)) topic.overrides["segment.ms"] = "7000";
  return topic;
}

// A seed writes about a MiB, which under the usual limits would never leave the journal.
LogStoreLimits draw_store_limits(Random& random) {
  LogStoreLimits limits;
  const auto lower = [&random](auto& limit, std::int64_t max) {
    if (!random.one_in(4)) limit = static_cast<std::size_t>(random.between(max / 16, max));
  };
  lower(limits.large_append_bytes, 2048);
  lower(limits.large_synced_append_bytes, 4096);
  lower(limits.write_behind_bytes, 8192);
  lower(limits.kept_buffer_bytes, 2048);
  lower(limits.index_interval_bytes, 2048);
  lower(limits.unsettled_batches, 16);
  lower(limits.replay_bytes, 256 << 10);
  return limits;
}

client::ClientOptions draw_client(Random& random) {
  client::ClientOptions options;
  options.request_timeout = one_of<Duration>(random, {500ms, 2s, 5s});
  options.retry_backoff = one_of<Duration>(random, {50ms, 200ms, 400ms});
  if (random.one_in(2)) {
    // The oldest of these are the first that carry zstd and leader epochs.
    options.version_caps[kafka::ProduceRequest::api.key] = static_cast<std::int16_t>(random.between(7, 12));
    options.version_caps[kafka::FetchRequest::api.key] = static_cast<std::int16_t>(random.between(10, 17));
  }
  return options;
}

ProducerPlan draw_producer(Random& random, bool idempotent) {
  using client::Acks;
  ProducerPlan plan{draw_client(random)};
  auto& options = plan.producer;
  options.idempotent = idempotent;
  if (!idempotent) {
    options.acks = one_of(random, {Acks::all, Acks::all, Acks::leader, Acks::leader, Acks::none});
    if (random.one_in(3)) options.retries = 0;
  }
  if (random.one_in(4)) options.compression = static_cast<Compression>(random.between(1, 4));
  options.batch_bytes = one_of<std::size_t>(random, {300, 16384, 262144});
  options.in_flight_max = one_of<std::size_t>(random, {1, 3, 5, 5});
  options.linger = one_of<Duration>(random, {0ms, 0ms, 2ms});
  options.delivery_timeout = one_of<Duration>(random, {2s, 10s, 60s});
  plan.pause_max = one_of<Duration>(random, {500ms, 1s, 2s});
  return plan;
}

ConsumerPlan draw_consumer(Random& random, bool lags) {
  ConsumerPlan plan{.client = draw_client(random), .lags = lags};
  auto& options = plan.consumer;
  options.use_sessions = !random.one_in(3);
  options.max_wait = one_of<Duration>(random, {500ms, 2s});
  options.min_bytes = one_of(random, {1, 1, 2000});
  options.max_bytes = one_of(random, {4000, 8 << 20});
  options.partition_max_bytes = one_of(random, {1000, 20'000, 1 << 20});
  return plan;
}

void plan_log_life(Plan& plan, Random& random) {
  plan.settings["log.cleaner.backoff.ms"] = plan.settings["log.retention.check.interval.ms"] = "3000";
  plan.volatile_topic = {"volatile", 1, static_cast<std::int16_t>(std::min(plan.brokers, 2))};
  plan.volatile_topic.overrides = {{"min.insync.replicas", "1"},
                                   {"internal.segment.bytes", "1024"},
                                   {"cleanup.policy", one_of(random, {"delete", "compact", "compact,delete"})},
                                   {"retention.ms", one_of(random, {"4000", "30000"})},
                                   {"delete.retention.ms", "2000"}};
  plan.compacts_internal_topics = random.one_in(3);
  for (const auto& [name, count] : {std::pair("__consumer_offsets", "offsets.topic.num.partitions"),
                                    std::pair("__transaction_state", "transaction.state.log.num.partitions")}) {
    plan.internal_topics.push_back(
        {name,
         std::stoi(plan.settings.at(count)),
         static_cast<std::int16_t>(std::min(plan.brokers, 3)),
         {{"cleanup.policy", "compact"}, {"internal.segment.bytes", "4096"}, {"delete.retention.ms", "2000"}}});
  }
}

std::vector<NodeId> voters_of(const Plan& plan, bool combined, std::optional<std::int32_t> count) {
  std::vector<NodeId> brokers;
  for (std::int32_t id = 1; id <= plan.brokers; ++id) brokers.push_back(NodeId{id});
  return choose_voters(brokers, combined, count);
}

void plan_quorum(Plan& plan, Random& random) {
  const auto count = one_of(random, {3, 3, 3, 3, 3, 3, 5, 1});
  plan.voters = voters_of(plan, count <= plan.brokers && random.one_in(2), count);
  auto session = plan.settings.extract("zookeeper.session.timeout.ms");
  plan.settings["broker.session.timeout.ms"] = session.mapped();
  plan.settings["metadata.log.max.record.bytes.between.snapshots"] = one_of(random, {"1", "1", "8000", "1000000"});
  if (random.one_in(5)) plan.settings["eligible.leader.replicas.enable"] = "false";
}

}  // namespace

Plan draw_plan(Random& random, Mode mode) {
  Plan plan;
  plan.brokers = one_of(random, {3, 3, 3, 3, 3, 3, 3, 3, 4, 4, 4, 5, 5, 2, 2, 1});
  // Under Kafka's profile a killed broker keeps its session until that times out.
  plan.profile = random.one_in(3) ? Profile::kafka : Profile::fast;
  plan.min_isr = random.one_in(3) ? 1 : 2;
  plan.store_limits = draw_store_limits(random);
  plan.pack_messages = random.one_in(4);
  plan.survives_power_cuts = !random.one_in(8);
  plan.settings = {
      {"auto.create.topics.enable", "false"},
      {"log.sync", plan.survives_power_cuts ? "always" : "lazy"},
      {"min.insync.replicas", std::to_string(plan.min_isr)},
      {"zookeeper.session.timeout.ms", one_of(random, {"1000", "1000", "2000", "4000"})},
      {"replica.lag.time.max.ms", one_of(random, {"500", "2000", "2000", "5000"})},
      {"replica.fetch.max.bytes", one_of(random, {"1000", "1048576", "1048576"})},
      {"max.incremental.fetch.session.cache.slots", one_of(random, {"1", "1000", "1000"})},
      {"transaction.state.log.num.partitions", "2"},
      {"transaction.state.log.replication.factor", std::to_string(std::min(plan.brokers, 3))},
  };

  const auto topic_count = static_cast<std::int32_t>(random.between(1, 3));
  for (std::int32_t index = 0; index < topic_count; ++index) {
    const auto partitions = static_cast<std::int32_t>(random.between(1, 8 / topic_count));
    plan.topics.push_back(draw_topic(random,
                                     std::array{"orders", "payments", "clicks"}.at(static_cast<std::size_t>(index)),
                                     partitions, plan.brokers));
  }
  plan.scratch_topic = draw_topic(random, "scratch", 2, plan.brokers);
  plan.transactional_topic = draw_topic(random, "ledger", 3, plan.brokers);
  const auto has_copies = [](const TopicPlan& topic) { return topic.replicas > 1; };
  plan.survives_a_wipe = std::ranges::all_of(plan.topics, has_copies) && has_copies(plan.scratch_topic) &&
                         has_copies(plan.transactional_topic);

  for (auto left = random.between(2, 4); left > 0; --left) {
    plan.producers.push_back(draw_producer(random, plan.producers.empty() || random.one_in(3)));
  }
  for (const bool lags : {false, true}) plan.consumers.push_back(draw_consumer(random, lags));
  plan.fault_gap_max = one_of<Duration>(random, {8s, 16s, 24s});
  plan_groups(plan, random);
  plan_log_life(plan, random);
  if (random.one_in(4)) {
    plan.log_directories = 2;
    plan.settings["log.dirs"] = "one,two";
  }
  if (random.one_in(3)) plan.settings["leader.imbalance.check.interval.seconds"] = "7";
  if (random.one_in(6)) plan.settings["control.plane.separate"] = "false";
  plan.workloads = {"producers", "consumers", "volatile"};
  for (const auto* name : {"offsets", "topics", "settings", "groups", "transactions"}) {
    if (!random.one_in(3)) plan.workloads.emplace_back(name);
  }
  if (mode == Mode::kraft) plan_quorum(plan, random);
  return plan;
}

Plan steady_plan(Mode mode) {
  Plan plan{.steady = true, .topics = {{"orders", 6, 3}}, .workloads = {"producers", "consumers"}};
  plan.survives_power_cuts = true;
  plan.producers.assign(2, {.pause_max = 600ms});
  plan.consumers.resize(1);
  if (mode == Mode::kraft) plan.voters = voters_of(plan, false, {});
  return plan;
}

std::string Plan::summary() const {
  auto text = fmt::format("{} brokers, profile {}{};", brokers, profile == Profile::fast ? "fast" : "kafka",
                          pack_messages ? ", packed messages" : "");
  if (!voters.empty()) text += fmt::format(" voters {};", Target{.brokers = voters}.text());
  for (const auto& topic : topics) text += fmt::format(" {}:{}:{}", topic.name, topic.partitions, topic.replicas);
  text += ";";
  for (const auto& [name, value] : settings) text += fmt::format(" {}={}", name, value);
  return text;
}

}  // namespace understudy::simulation
