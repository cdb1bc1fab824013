#include "runtime/reports/operation_log.hpp"

#include <algorithm>
#include <utility>

#include "protocol/records/crc32c.hpp"
#include "runtime/reports/election_report.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

using enum Operation::Kind;

std::uint32_t checksum(const std::string& replicas) { return crc32c(as_bytes(replicas)); }

// Also notes the checksums of the partitions that are new.
std::string assignment_text(const Assignment& assignment, std::vector<std::uint32_t>& targets) {
  std::string text;
  for (std::size_t index = 0; index < assignment.size(); ++index) {
    const auto replicas = join(assignment[index], ":");
    if (index == targets.size()) targets.push_back(checksum(replicas));
    text += index == 0 ? replicas : "," + replicas;
  }
  return text;
}

}  // namespace

void OperationLog::add(Operation operation) {
  const std::lock_guard lock(mutex_);
  keep(std::move(operation));
}

void OperationLog::add_records(Duration time, std::span<const MetadataRecord> records) {
  const std::lock_guard lock(mutex_);
  for (const auto& record : records) {
    if (contents_.complete) std::visit([this, time](const auto& each) { this->note(time, each); }, record);
  }
}

void OperationLog::add_election(Duration time, const ElectionReport& report) {
  const bool unclean = report.trigger == ElectionTrigger::unclean_requested;
  if (!unclean && report.trigger != ElectionTrigger::preferred_requested &&
      report.trigger != ElectionTrigger::preferred_znode) {
    return;
  }
  const std::lock_guard lock(mutex_);
  const auto topic = topics_.find(report.partition.topic);
  if (topic == topics_.end()) return;
  keep({unclean ? unclean_election : preferred_election, time, topic->second.name, report.partition.index});
}

OperationLog::Contents OperationLog::contents() const {
  const std::lock_guard lock(mutex_);
  return contents_;
}

void OperationLog::keep(Operation operation) {
  bytes_ += sizeof(Operation) + operation.subject.size() + operation.detail.size();
  for (const auto& [name, value] : operation.settings) bytes_ += name.size() + value.size();
  contents_.complete = bytes_ <= bytes_max;
  if (contents_.complete) contents_.operations.push_back(std::move(operation));
}

void OperationLog::note(Duration time, const TopicRecord& record) {
  const auto [entry, is_new] = topics_.try_emplace(record.topic.id, Topic{record.topic.name});
  if (!is_new) return;
  if (!record.topic.overrides.empty()) settings_[{ResourceType::topic, record.topic.name}] = record.topic.overrides;
  keep({.kind = create_topic,
        .time = time,
        .subject = record.topic.name,
        .detail = assignment_text(record.assignment, entry->second.targets),
        .settings = record.topic.overrides});
}

void OperationLog::note(Duration time, const TopicGrownRecord& record) {
  const auto entry = topics_.find(record.topic);
  if (entry == topics_.end()) return;
  auto& topic = entry->second;
  keep({add_partitions, time, topic.name, 0, assignment_text(record.assignment, topic.targets)});
}

void OperationLog::note(Duration time, const DeleteTopicRecord& record) {
  const auto entry = topics_.find(record.topic);
  if (entry == topics_.end() || entry->second.name.empty()) return;
  const auto topic = std::exchange(entry->second, {});
  settings_.erase({ResourceType::topic, topic.name});
  keep({delete_topic, time, topic.name});
}

void OperationLog::note(Duration /*time*/, const RemoveTopicRecord& record) { topics_.erase(record.topic); }

void OperationLog::note(Duration time, const SettingsRecord& record) {
  const auto& resource = record.resource;
  if (resource.type == ResourceType::access) return;
  if (std::exchange(settings_[{resource.type, resource.name}], resource.overrides) == resource.overrides) return;
  keep({.kind = set_settings,
        .time = time,
        .subject = resource.name,
        .resource = resource.type,
        .settings = resource.overrides});
}

void OperationLog::note(Duration time, const PartitionRecord& record) {
  const auto& state = record.state;
  const auto entry = topics_.find(state.id.topic);
  const auto index = static_cast<std::size_t>(state.id.index);
  if (entry == topics_.end() || index >= entry->second.targets.size()) return;
  auto target = state.replicas;
  std::erase_if(target, [&](NodeId broker) { return std::ranges::count(state.removing_replicas, broker) > 0; });
  auto text = join(target, ":");
  const auto sum = checksum(text);
  if (std::exchange(entry->second.targets[index], sum) == sum) return;
  keep({reassign, time, entry->second.name, state.id.index, std::move(text)});
}

}  // namespace understudy
