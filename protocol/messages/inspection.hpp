// What the operator asks one broker or replica, to show what that node alone believes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/messages/message.hpp"
#include "protocol/messages/metadata.hpp"
#include "protocol/records/batch.hpp"

namespace understudy {

// To Role::broker.
struct DescribeMetadata {
  std::optional<std::string> topic;  // Or all.
  UNDERSTUDY_FIELDS(topic)
};

struct KnownTopic {
  std::string name;
  std::vector<PartitionState> partitions;
  UNDERSTUDY_FIELDS(name, partitions)
};

// What the broker would tell a client.
struct KnownMetadata {
  std::vector<KnownTopic> topics;  // By name.
  UNDERSTUDY_FIELDS(topics)
};

// To Role::replica. Reads the first batches of [from, to), committed or not.
struct InspectLog {
  Offset from = 0;
  Offset to = 0;
  UNDERSTUDY_FIELDS(from, to)
};

// The records that one leader wrote: [start, end).
struct EpochSpan {
  LeaderEpoch epoch{};
  Offset start = 0;
  Offset end = 0;
  UNDERSTUDY_FIELDS(epoch, start, end)
};

struct InspectedLog {
  static constexpr Lane lane = Lane::data;
  bool leads = false;
  LeaderEpoch leader_epoch = no_leader_epoch;  // The latest that the replica has heard of.
  Offset start = 0;
  Offset end = 0;
  Offset high_watermark = 0;
  std::vector<EpochSpan> epochs;
  std::vector<Batch> batches;
  bool unreadable = false;
  UNDERSTUDY_FIELDS(leads, leader_epoch, start, end, high_watermark, epochs, batches, unreadable)
};

using InspectionMessages = MessageList<DescribeMetadata, KnownMetadata, InspectLog, InspectedLog>;

}  // namespace understudy
