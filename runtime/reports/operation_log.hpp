// What people have done to a cluster since it started, by whatever tool, so that it can be saved as a scenario.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "protocol/metadata_records.hpp"
#include "runtime/time.hpp"

namespace understudy {

struct ElectionReport;

struct DurableRecords {
  std::span<const MetadataRecord> records;
};

struct Operation {
  enum class Kind : std::uint8_t {
    create_topic,    // `detail` is the assignment, as 1:2:3,2:3:1.
    add_partitions,  // The same, with the old partitions.
    delete_topic,
    set_settings,  // `settings` replaces all that the resource had.
    reassign,      // `detail` is the partition's new replicas, as 1:2:3.
    preferred_election,
    unclean_election,
    add_broker,     // `subject` is its id, and `detail` its rack.
    remove_broker,  // The same.
  };

  Kind kind = Kind::create_topic;
  Duration time{};
  std::string subject;  // A topic or another resource.
  std::int32_t partition = 0;
  std::string detail;
  ResourceType resource = ResourceType::topic;
  Properties settings;
};

// Safe on any thread.
class OperationLog {
 public:
  // A scenario with a gap would mislead, so the log keeps its beginning and stops here.
  static constexpr std::size_t bytes_max = std::size_t{8} << 20;

  struct Contents {
    std::vector<Operation> operations;
    bool complete = true;
  };

  void add(Operation operation);
  // Passes over what it knows already, since a new controller reports everything again.
  void add_records(Duration time, std::span<const MetadataRecord> records);
  // Only those that someone asked for.
  void add_election(Duration time, const ElectionReport& report);

  [[nodiscard]] Contents contents() const;

 private:
  struct Topic {
    std::string name;
    std::vector<std::uint32_t> targets;  // A checksum of each partition's replicas, to notice a change.
  };

  void keep(Operation operation);
  void note(Duration time, const TopicRecord& record);
  void note(Duration time, const TopicGrownRecord& record);
  void note(Duration time, const DeleteTopicRecord& record);
  void note(Duration time, const RemoveTopicRecord& record);
  void note(Duration time, const SettingsRecord& record);
  void note(Duration time, const PartitionRecord& record);
  void note(Duration /*time*/, const auto& /*record*/) {}

  mutable std::mutex mutex_;
  Contents contents_;
  std::size_t bytes_ = 0;
  std::map<TopicId, Topic> topics_;  // One that is being deleted has no name.
  std::map<std::pair<ResourceType, std::string>, Properties> settings_;
};

}  // namespace understudy
