// Messages of KRaft mode: among the voters (Role::controller), and between them and the brokers' Role::registrar.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/bytes.hpp"
#include "protocol/messages/message.hpp"
#include "protocol/metadata_records.hpp"

namespace understudy {

// One decision of a controller.
struct QuorumEntry {
  ControllerEpoch epoch{};
  Bytes records;  // A packed list of MetadataRecord.
  UNDERSTUDY_FIELDS(epoch, records)
};

// Where a log, or a prefix of one, ends. The greater of two is the more recent.
struct LogTip {
  ControllerEpoch epoch{};  // Of the last entry.
  Offset end = 0;
  UNDERSTUDY_FIELDS(epoch, end)

  friend auto operator<=>(const LogTip&, const LogTip&) = default;
};

// Stands for the committed entries up to `tip`.
struct QuorumSnapshot {
  LogTip tip;
  Bytes records;
  UNDERSTUDY_FIELDS(tip, records)
};

// Consecutive entries, after a snapshot if those before them are gone.
struct LogStretch {
  std::optional<QuorumSnapshot> snapshot;
  LogTip after;
  std::vector<QuorumEntry> entries;
  UNDERSTUDY_FIELDS(snapshot, after, entries)
};

// Among the voters. `epoch` is always the sender's own.

struct Vote {
  ControllerEpoch epoch{};
  bool pre_vote = false;  // Asks whether the sender could win the next epoch, and binds nobody (KIP-996).
  LogTip tip;
  UNDERSTUDY_FIELDS(epoch, pre_vote, tip)
};

struct VoteReply {
  ControllerEpoch epoch{};
  bool pre_vote = false;
  bool granted = false;
  UNDERSTUDY_FIELDS(epoch, pre_vote, granted)
};

// With no entries, it is the leader's heartbeat.
struct QuorumAppend {
  ControllerEpoch epoch{};
  std::uint64_t round = 0;  // Rises when the leader steps back, so that it does so once for a run of refusals.
  LogStretch stretch;
  Offset committed = 0;
  Offset log_end = 0;
  UNDERSTUDY_FIELDS(epoch, round, stretch, committed, log_end)
};

struct QuorumAppendReply {
  ControllerEpoch epoch{};
  std::uint64_t round = 0;
  bool accepted = false;
  Offset offset = 0;  // How much of the leader's log is synced here, or after a refusal where to try next.
  UNDERSTUDY_FIELDS(epoch, round, accepted, offset)
};

// The leader has resigned, so nobody need wait for a timeout.
struct EndQuorumEpoch {
  ControllerEpoch epoch{};
  UNDERSTUDY_FIELDS(epoch)
};

// From a voter with an empty disk, which cannot tell a new quorum from one that it has forgotten.
struct QuorumProbe {
  ControllerEpoch epoch{};
  UNDERSTUDY_FIELDS(epoch)
};

struct QuorumProbeReply {
  ControllerEpoch epoch{};
  bool joined = false;
  Offset log_end = 0;
  UNDERSTUDY_FIELDS(epoch, joined, log_end)
};

// Between brokers and voters.

// Registers the broker, keeps its session, and subscribes it to the log. The active controller answers with a
// MetadataFeed, or with QuorumLeader if the epoch is not its own.
struct BrokerHeartbeat {
  ControllerEpoch controller_epoch{};
  BrokerRegistration broker;  // With the epoch that the log has given this life, if any.
  std::string cluster_id;     // Empty if the broker's directory is new.
  std::vector<NodeId> starting_together;
  std::uint64_t stream = 0;  // A new number makes the feed start again at `applied`.
  Offset applied = 0;
  bool leaving = false;
  UNDERSTUDY_FIELDS(controller_epoch, broker, cluster_id, starting_together, stream, applied, leaving)
};

// Committed entries. The answer to a broker's request follows those that show its effects.
struct MetadataFeed {
  std::uint64_t stream = 0;
  LogStretch stretch;
  UNDERSTUDY_FIELDS(stream, stretch)
};

// The sender is the active controller.
struct QuorumLeader {
  ControllerEpoch epoch{};
  UNDERSTUDY_FIELDS(epoch)
};

// The broker's directory belongs to another cluster than this one.
struct ForeignCluster {
  std::string cluster_id;
  UNDERSTUDY_FIELDS(cluster_id)
};

using QuorumMessages = MessageList<Vote, VoteReply, QuorumAppend, QuorumAppendReply, EndQuorumEpoch, QuorumProbe,
                                   QuorumProbeReply, BrokerHeartbeat, MetadataFeed, QuorumLeader, ForeignCluster>;

}  // namespace understudy
