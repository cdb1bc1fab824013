// What brokers say to each other about transactions, from one Role::transaction_courier to another.
#pragma once

#include <string>
#include <vector>

#include "protocol/error_code.hpp"
#include "protocol/ids.hpp"
#include "protocol/messages/message.hpp"

namespace understudy {

// To the coordinator's broker, before a transaction's first write to these partitions (KIP-890).
struct VerifyPartitions {
  static constexpr Lane lane = Lane::data;
  std::string transactional_id;
  ProducerId producer_id = no_producer;
  ProducerEpoch producer_epoch = -1;
  std::vector<PartitionId> partitions;
  bool add = false;  // Transaction version 2: those that the transaction lacks are added to it.
  UNDERSTUDY_FIELDS(transactional_id, producer_id, producer_epoch, partitions, add)
};

struct PartitionsVerified {
  static constexpr Lane lane = Lane::data;
  std::vector<ErrorCode> errors;  // In the order of the request.
  std::int32_t coordinator_epoch = -1;
  UNDERSTUDY_FIELDS(errors, coordinator_epoch)
};

// How a transaction ended, and who says so.
struct Verdict {
  ProducerId producer_id = no_producer;
  ProducerEpoch producer_epoch = -1;
  bool committed = false;
  bool bumps_epoch = false;
  std::int32_t coordinator_epoch = -1;
  UNDERSTUDY_FIELDS(producer_id, producer_epoch, committed, bumps_epoch, coordinator_epoch)
};

// A marker is written only in the leader epoch that it was sent for. So a copy that was held up on its way to an old
// leader cannot end a later transaction, even if that broker leads again.
struct MarkerTarget {
  PartitionId partition;
  LeaderEpoch leader_epoch = no_leader_epoch;  // If not set, any will do.
  UNDERSTUDY_FIELDS(partition, leader_epoch)
};

// To the partitions' leader. Answered once each marker is committed or has failed.
struct WriteMarkers {
  static constexpr Lane lane = Lane::data;
  Verdict verdict;
  std::vector<MarkerTarget> targets;
  UNDERSTUDY_FIELDS(verdict, targets)
};

struct MarkersWritten {
  static constexpr Lane lane = Lane::data;
  std::vector<ErrorCode> errors;  // In the order of the request.
  UNDERSTUDY_FIELDS(errors)
};

using TransactionMessages = MessageList<VerifyPartitions, PartitionsVerified, WriteMarkers, MarkersWritten>;

}  // namespace understudy
