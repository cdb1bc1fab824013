// What the other actors of a broker's node say to its replicas (Role::replica).
#pragma once

#include <memory>
#include <optional>

#include "protocol/messages/control.hpp"
#include "protocol/records/validation.hpp"
#include "runtime/context.hpp"
#include "runtime/log/log_store.hpp"

namespace understudy {

// From the broker.

struct ReplicaRole {
  PartitionState state;
  BrokerEpoch broker_epoch = no_broker_epoch;
  // This replica's share of the node's memory: the most that it fetches at once, or keeps for consumers.
  std::uint32_t window_bytes = 0;
};

struct ReconfigureReplica {
  std::shared_ptr<const TopicSettings> settings;
};

// Messages to and from `peer` may have been lost.
struct PeerReset {
  NodeId peer = no_node;
};

// Answered with a ReplicaView, after the high watermark has gone to the store.
struct DescribeReplica {};

// Answered with ReplicaRetired. The replica writes nothing after that.
struct RetireReplica {};
struct ReplicaRetired {};

// The replica's log directory has failed. It fails its waiting requests and ends, with no answer.
struct LogOffline {};

// From clients' connections.

struct KnownLeader {
  NodeId id = no_node;
  LeaderEpoch epoch = no_leader_epoch;
};

enum class Acks : std::int8_t { all = -1, none = 0, leader = 1 };

// A coordinator's batch builds on all that came before it, so it may go only where the coordinator expects.
struct AppendFence {
  LeaderEpoch leader_since = no_leader_epoch;  // The replica must have led without a break since this epoch.
  Offset log_end = 0;
};

// Answered with RecordsAppended, unless `timeout` passes first.
struct AppendRecords {
  ValidatedBatch records;
  Acks acks = Acks::all;
  Duration timeout{};
  std::optional<AppendFence> fence;  // Only from the partition's own coordinator.
  TransactionGuard guard;            // For a transactional batch or a marker.
  std::uint32_t request_serial = 0;  // Of a client's Produce on its connection, for the observer.
};

struct RecordsAppended {
  Failure failure;
  std::vector<RecordFailure> record_failures;
  Offset base_offset = -1;
  Timestamp log_append_time = no_timestamp;
  Offset log_start = -1;
  KnownLeader leader;
};

// Comes before a transactional write is checked with its coordinator (KIP-890). Answered with VerificationBegun.
struct BeginVerification {
  ProducerId producer_id = no_producer;
  ProducerEpoch producer_epoch = -1;
  std::int32_t base_sequence = -1;
  bool bumps_epoch = false;
};

struct VerificationBegun {
  Failure failure;
  KnownLeader leader;
  bool is_open = false;  // The transaction has written here before, so the coordinator need not be asked.
  TransactionGuard guard;
};

// Answered with ProducersDescribed, by a follower too.
struct DescribeProducers {};

struct ProducersDescribed {
  std::map<ProducerId, ProducerState> producers;
};

struct ReadRecords {
  Offset offset = 0;
  // Any gets at least one batch. Nothing reads only the offsets.
  std::optional<std::size_t> max_bytes;
  LeaderEpoch current_epoch = no_leader_epoch;
  LeaderEpoch last_fetched_epoch = no_leader_epoch;
  bool leader_only = true;
  // If set, one LogAdvanced comes with this tag when there is more to read, within `watch_for`.
  Tag watch = 0;
  Duration watch_for{};
  bool read_committed = false;
  std::vector<NodeId> nearby;  // Brokers that the consumer would rather read from.
};

struct RecordsRead {
  ErrorCode error = ErrorCode::none;
  Offset log_start = -1;
  Offset high_watermark = -1;
  std::optional<EpochEnd> divergence;
  KnownLeader leader;
  std::vector<Batch> batches;
  Offset last_stable_offset = -1;
  std::vector<AbortedTransaction> aborted;  // For read_committed: those that overlap `batches`.
  NodeId preferred = no_node;               // The follower to read from, in place of any records.
};

// The high watermark or the replica's role has changed.
struct LogAdvanced {};

struct FindOffset {
  enum class Target : std::uint8_t { earliest, latest, timestamp, max_timestamp };
  Target target = Target::latest;
  Timestamp timestamp = no_timestamp;
  LeaderEpoch current_epoch = no_leader_epoch;
  bool leader_only = true;
  bool uncommitted = false;  // For tools that ask as a replica: looks past the high watermark.
  bool read_committed = false;
};

struct OffsetFound {
  ErrorCode error = ErrorCode::none;
  std::optional<TimestampMatch> match;
};

// Answered with RecordsDeleted, unless `timeout` passes first.
struct DeleteRecords {
  Offset before = 0;  // -1 is the high watermark.
  Duration timeout{};
};

struct RecordsDeleted {
  ErrorCode error = ErrorCode::none;
  Offset low_watermark = -1;
};

struct FindEpochEnd {
  LeaderEpoch epoch = no_leader_epoch;
  LeaderEpoch current_epoch = no_leader_epoch;
};

struct EpochEndFound {
  ErrorCode error = ErrorCode::none;
  EpochEnd end;
};

}  // namespace understudy
