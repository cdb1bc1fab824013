// The JSON files of kafka-leader-election and kafka-reassign-partitions.
//
// A `source` is a file's name, or the JSON itself if it starts with a brace. The readers throw std::invalid_argument,
// naming the entry, for any mistake that shows without a cluster.
#pragma once

#include <string>
#include <vector>

#include "tools/client/admin.hpp"

namespace understudy {

inline constexpr std::string_view any_log_directory = "any";

struct PartitionEntry {
  client::TopicPartition partition;
  std::vector<NodeId> replicas;              // Empty in an election file.
  std::vector<std::string> log_directories;  // One for each replica.
};

struct PartitionFile {
  std::string name;
  std::vector<PartitionEntry> entries;  // In the file's order, and at least one.

  [[nodiscard]] std::set<std::string> topics() const;
  // Throws client::ClientError for the entry at `index`.
  [[noreturn]] void refuse(std::size_t index, std::string_view problem) const;
};

[[nodiscard]] PartitionFile read_election_file(const std::string& source);
[[nodiscard]] PartitionFile read_reassignment_file(const std::string& source);
// Each entry is partition 0 of a topic.
[[nodiscard]] PartitionFile read_topics_file(const std::string& source);

// The live brokers and the file's topics. Throws client::ClientError for an entry whose partition does not exist.
Task<client::Placement> look_up(client::Client& client, const PartitionFile& file, Instant deadline);

// On one line, as Kafka's tool prints it.
[[nodiscard]] std::string reassignment_text(const std::vector<PartitionEntry>& entries);

}  // namespace understudy
