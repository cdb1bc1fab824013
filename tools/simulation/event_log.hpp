#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/observer.hpp"
#include "runtime/time.hpp"

namespace understudy::simulation {

// The latest things that happened in a simulation, kept to explain a failure.
class EventLog {
 public:
  explicit EventLog(std::function<Duration()> clock) : clock_(std::move(clock)) {}

  void note(std::string text, std::optional<PartitionId> partition = {});
  // Formats nothing until it is read, since every append is an event. `format` must be a literal.
  void note(const ReplicaId& replica, const char* format, std::array<std::int64_t, 3> numbers = {});
  void name_topic(TopicId id, std::string name) { topic_names_[id] = std::move(name); }

  [[nodiscard]] std::string partition_name(const PartitionId& partition) const;
  // The last `count` lines, oldest first. Given a partition, the events of other partitions are left out.
  [[nodiscard]] std::vector<std::string> recent(std::size_t count, const std::optional<PartitionId>& partition) const;

 private:
  static constexpr std::size_t events_max = 50'000;  // The oldest are dropped.

  struct Event {
    Duration time{};
    std::optional<PartitionId> partition;
    std::string text;
    NodeId broker = no_node;
    const char* format = nullptr;
    std::array<std::int64_t, 3> numbers{};
  };

  void add(Event event);

  std::function<Duration()> clock_;
  std::deque<Event> events_;
  std::map<TopicId, std::string> topic_names_;
};

}  // namespace understudy::simulation
