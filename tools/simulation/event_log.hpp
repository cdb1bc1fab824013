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
class EventLog final : public Observer {
 public:
  explicit EventLog(std::function<Duration()> clock) : clock_(std::move(clock)) {}

  void note(std::string text, std::optional<PartitionId> partition = {});
  // Formats nothing until it is read, since every append is an event. `format` must be a literal.
  void note(const ReplicaId& replica, const char* format, std::array<std::int64_t, 3> numbers = {});

  void topic_stored(const TopicId& topic, const std::string& name) override { topic_names_[topic] = name; }
  void happened(const Event& event) override;

  [[nodiscard]] std::string partition_name(const PartitionId& partition) const;
  // The last `count` lines, oldest first. Given a partition, the events of other partitions are left out.
  [[nodiscard]] std::vector<std::string> recent(std::size_t count, const std::optional<PartitionId>& partition) const;

 private:
  static constexpr std::size_t events_max = 50'000;  // The oldest are dropped.

  struct Entry {
    Duration time{};
    std::optional<PartitionId> partition;
    std::string text;
    NodeId broker = no_node;
    const char* format = nullptr;
    std::array<std::int64_t, 3> numbers{};
  };

  void add(Entry event);

  std::function<Duration()> clock_;
  std::deque<Entry> events_;
  std::map<TopicId, std::string> topic_names_;
};

}  // namespace understudy::simulation
