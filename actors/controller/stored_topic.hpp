// What a controller last stored of a topic. Anyone may edit Kafka's znodes, so it also keeps a copy under /understudy,
// in the same transactions. A successor loads the copy, and takes any difference from it for an edit.
#pragma once

#include <string>
#include <vector>

#include "protocol/messages/zookeeper.hpp"
#include "protocol/metadata_records.hpp"

namespace understudy {

struct StoredTopic {
  // States are copied a page at a time, so that a failover adds few writes and one ISR change few bytes.
  static constexpr std::size_t states_per_page = 32;

  struct State {
    std::string data;  // Empty until the partition has had a leader.
    PartitionEpoch epoch{};
  };

  TopicRecord record;
  bool hidden = false;
  std::vector<State> states;
  std::vector<bool> has_page;
  std::int32_t znode_version = 0;
  std::int32_t config_version = 0;
  std::uint64_t revision = 0;  // Changes with each write to Kafka's znodes for it.

  [[nodiscard]] const std::string& name() const { return record.topic.name; }
  // Makes room for the states of all the record's partitions.
  void fit();
  // True if that changes the topic's znode.
  bool set_assignment(const PartitionState& state);

  // These two fail if someone else has written the znode since its version was read.
  [[nodiscard]] ZkOp rewrite_znode();
  [[nodiscard]] ZkOp rewrite_config();
  [[nodiscard]] ZkOp write_copy(ZkOpKind kind = ZkOpKind::set_data) const;
  [[nodiscard]] ZkOp write_page(std::size_t page);
  [[nodiscard]] std::string page_path(std::size_t page) const;

  // These throw Malformed.
  [[nodiscard]] static StoredTopic parse_copy(std::string_view data, std::string name);
  void parse_page(std::string_view data, std::size_t page);
  void add_records_to(std::vector<MetadataRecord>& records) const;
};

}  // namespace understudy
