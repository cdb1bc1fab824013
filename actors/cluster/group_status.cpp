#include "actors/cluster/group_status.hpp"

#include <algorithm>

#include "actors/coordinator/internal_topics.hpp"

namespace understudy {
namespace {

constexpr Duration survey_timeout = 1s;

std::optional<std::int64_t> lag_of(const GroupView& group, const ClusterStatus& status) {
  std::int64_t lag = 0;
  for (const auto& position : group_positions(group, status)) {
    if (!position.lag) return std::nullopt;
    lag += *position.lag;
  }
  return lag;
}

Task<> ask_coordinator(Script& script, ClusterStatus& status, PartitionState partition, SurveyGroups request) {
  const auto coordinator = partition_address(partition.leader, Role::group_coordinator, partition.id);
  const Message reply = co_await script.ask_any(coordinator, std::move(request), survey_timeout);
  auto* views = reply.get_if<GroupViews>();
  if (views == nullptr) {
    status.groups->complete = false;
    co_return;
  }
  for (auto& group : views->groups) {
    const auto lag = lag_of(group, status);
    status.groups->known.push_back({std::move(group), partition.leader, lag});
  }
}

}  // namespace

std::vector<GroupPosition> group_positions(const GroupView& group, const ClusterStatus& status) {
  std::map<const PartitionStatus*, std::optional<Offset>> commits;
  for (const auto& topic : group.subscribed_topics) {
    for (const auto& partition : status.partitions_of(topic)) commits.try_emplace(&partition);
  }
  for (const auto& topic : group.committed) {
    for (const auto& [index, offset] : topic.offsets) {
      if (const auto* partition = status.partition({topic.name, index})) commits[partition] = offset;
    }
  }
  std::vector<GroupPosition> positions;
  for (const auto& [partition, committed] : commits) {
    auto& position = positions.emplace_back(GroupPosition{partition, committed});
    const auto& log = partition->leader;
    if (!log || !log->caught_up) continue;
    position.lag = log->high_watermark - std::min(std::max(committed.value_or(0), log->log_start), log->high_watermark);
  }
  return positions;
}

Task<> add_groups(Script& script, ClusterStatus& status, std::optional<std::string> only) {
  status.groups = {.complete = status.controller != no_node};
  auto partitions = status.partitions_of(std::string(offsets_topic));
  if (only && !partitions.empty()) {
    partitions = partitions.subspan(static_cast<std::size_t>(coordinator_partition(*only, partitions.size())), 1);
  }
  TaskGroup asks(script);
  for (const auto& partition : partitions) {
    if (partition.leader) {
      asks.start(ask_coordinator(script, status, partition.state, {only}));
    } else {
      status.groups->complete = false;
    }
  }
  co_await asks.join();
  std::ranges::sort(status.groups->known, {}, &GroupStatus::id);
}

Task<> add_named_groups(Script& script, ClusterStatus& status, std::vector<std::string> ids) {
  if (ids.empty()) co_return;
  GroupsStatus named{.complete = true};
  for (const auto& id : ids) {
    const std::optional<std::string> only = id;
    co_await add_groups(script, status, only);
    if (status.groups->complete && status.groups->known.empty()) {
      co_await add_groups(script, status);
      status.groups->complete = true;
      co_return;
    }
    named.complete = named.complete && status.groups->complete;
    std::ranges::move(status.groups->known, std::back_inserter(named.known));
  }
  std::ranges::sort(named.known, {}, &GroupStatus::id);
  status.groups = std::move(named);
}

}  // namespace understudy
