#include "tools/simulation/admin_workload.hpp"

#include <algorithm>

#include "runtime/settings/dynamic.hpp"
#include "runtime/text.hpp"
#include "tools/simulation/broken_invariant.hpp"
#include "tools/simulation/workload.hpp"

namespace understudy::simulation {
namespace {

using client::ClientError;
using client::ConfigResource;

constexpr std::int32_t partitions_max = 5;
constexpr Duration spreading_time_max = 5s;

}  // namespace

AdminWorkload::AdminWorkload(Stage& stage)
    : stage_(stage),
      client_(stage.script, client_options(stage, "administrator")),
      topic_{"elastic", 1, stage.plan.scratch_topic.replicas},
      lists_{{{ResourceType::topic, topic_.name}, "leader.replication.throttled.replicas"},
             {{ResourceType::broker, ""}, "metric.reporters"}} {}

Task<> AdminWorkload::create_topic() { co_await ensure_topic(stage_, client_, topic_); }

Task<> AdminWorkload::run() {
  auto& random = stage_.random();
  while (true) {
    const bool goes_on = co_await pause(stage_, random.between(0s, 12s));
    if (!goes_on) break;
    if (topic_.partitions < partitions_max && random.one_in(4)) {
      co_await add_partition();
    } else if (random.one_in(2)) {
      co_await append_to(lists_.at(random.below(lists_.size())));
    } else {
      co_await disturb_replicas();
    }
  }
}

Task<> AdminWorkload::add_partition() {
  const kafka::CreatePartitionsRequest::Topic growth{topic_.name, topic_.partitions + 1, std::nullopt};
  stage_.events.note(fmt::format("growing topic {} to {} partitions", topic_.name, growth.count));
  const auto failure = co_await add_partitions(client_, growth, no_deadline);
  // Too few brokers were usable.
  if (failure.code == ErrorCode::invalid_replication_factor) co_return;
  // A retry can find its own work done.
  if (failure && failure.code != ErrorCode::invalid_partitions) {
    throw ClientError("CreatePartitions failed with " + client::describe(failure));
  }
  topic_.partitions = growth.count;
}

Task<> AdminWorkload::append_to(GrowingList& list) {
  const auto item = fmt::format("{}:1", list.acknowledged.size());
  const client::ConfigEdits edits(1, {list.setting, raw(EditKind::append), item});
  co_await alter(list.resource, edits);
  list.acknowledged.insert(item);
}

// Reconfigures the replicas that the other workloads use, in ways that their clients cannot notice.
Task<> AdminWorkload::disturb_replicas() {
  auto& random = stage_.random();
  const bool on_topic = random.one_in(2);
  const auto resource = on_topic ? ConfigResource{ResourceType::topic, random.pick(stage_.plan.topics).name}
                                 : ConfigResource{ResourceType::broker, ""};
  const auto kind = random.one_in(3) ? EditKind::remove : EditKind::set;
  const auto value = random.between(5000, 60'000) + (on_topic ? 0 : 2'000'000);
  const client::ConfigEdits edits(1, {on_topic ? "segment.ms" : "message.max.bytes", raw(kind), std::to_string(value)});
  co_await alter(resource, edits);
}

Task<> AdminWorkload::alter(ConfigResource resource, client::ConfigEdits edits) {
  stage_.events.note(
      fmt::format("changing {} of {}", edits.front().name, resource.name.empty() ? "all brokers" : resource.name));
  const auto failure = co_await alter_configs(client_, std::move(resource), std::move(edits), no_deadline);
  if (failure) throw ClientError("IncrementalAlterConfigs failed with " + client::describe(failure));
}

Task<std::string> AdminWorkload::find_loss(NodeId broker) {
  kafka::DescribeTopicPartitionsRequest partitions;
  partitions.topics.push_back({topic_.name});
  kafka::DescribeConfigsRequest settings;
  for (const auto& list : lists_) {
    settings.resources.push_back({raw(list.resource.type), list.resource.name, std::vector(1, list.setting)});
  }
  const auto described = co_await client_.call(broker, partitions);
  const auto configured = co_await client_.call(broker, settings);
  if (!described || !configured) co_return "gives no answer";
  const auto count = std::ssize(described->topics.at(0).partitions);
  if (count != topic_.partitions) co_return fmt::format("has {} of {} partitions", count, topic_.partitions);
  for (std::size_t index = 0; const auto& list : lists_) {
    const auto& configs = configured->results.at(index++).configs;
    const auto value = configs.empty() ? "" : configs.front().value.value_or("");
    std::set<std::string> items;
    for (const auto item : split(value, ',')) items.emplace(item);
    items.erase("");
    if (items != list.acknowledged)
      co_return fmt::format("has {}={}, not {}", list.setting, value, join(list.acknowledged, ","));
  }
  co_return "";
}

Task<> AdminWorkload::verify() {
  const auto deadline = stage_.script.now() + spreading_time_max;
  const std::vector<std::string> no_topics;
  for (std::int32_t broker = 1; broker <= stage_.plan.brokers;) {
    co_await client_.refresh(no_topics);
    const auto loss = co_await find_loss(NodeId{broker});
    if (loss.empty()) {
      ++broker;
    } else if (stage_.script.now() >= deadline) {
      throw BrokenInvariant("lost-change", fmt::format("broker {} {}", broker, loss));
    } else {
      co_await stage_.script.sleep(100ms);
    }
  }
  // Every added partition must take a write.
  const auto partitions = co_await ensure_topic(stage_, client_, topic_);
  co_await write_and_read_back(stage_, partitions);
}

}  // namespace understudy::simulation
