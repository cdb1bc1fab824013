#include "tools/simulation/event_log.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "protocol/messages/address.hpp"
#include "runtime/reports/event.hpp"

namespace understudy::simulation {

void EventLog::note(std::string text, std::optional<PartitionId> partition) {
  add({.partition = partition, .text = std::move(text)});
}

void EventLog::note(const ReplicaId& replica, const char* format, std::array<std::int64_t, 3> numbers) {
  add({.partition = replica.partition, .broker = replica.broker, .format = format, .numbers = numbers});
}

void EventLog::happened(const Event& event) {
  note(fmt::format("{} {}: {}", node_name(event.node), event.group.empty() ? event_kind_name(event.kind) : event.group,
                   event.text),
       event.partition);
}

void EventLog::add(Entry event) {
  if (events_.size() == events_max) events_.pop_front();
  event.time = clock_();
  events_.push_back(std::move(event));
}

std::string EventLog::partition_name(const PartitionId& partition) const {
  const auto name = topic_names_.find(partition.topic);
  return fmt::format("{}-{}", name == topic_names_.end() ? partition.topic.text() : name->second, partition.index);
}

std::vector<std::string> EventLog::recent(std::size_t count, const std::optional<PartitionId>& partition) const {
  std::vector<std::string> lines;
  for (auto event = events_.rbegin(); event != events_.rend() && lines.size() < count; ++event) {
    if (partition && event->partition && event->partition != partition) continue;
    auto line = fmt::format("{:11.6f}s ", std::chrono::duration<double>(event->time).count());
    if (event->partition) line += partition_name(*event->partition) + " ";
    if (event->format != nullptr) {
      const auto& [first, second, third] = event->numbers;
      line += node_name(event->broker) + " " + fmt::vformat(event->format, fmt::make_format_args(first, second, third));
    }
    lines.push_back(line + event->text);
  }
  std::ranges::reverse(lines);
  return lines;
}

}  // namespace understudy::simulation
