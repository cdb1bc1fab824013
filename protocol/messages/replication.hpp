// Messages between the replicas of one partition (Role::replica).
//
// A follower keeps one fetch with its leader. The leader holds it, with no timeout, until it has records, a higher
// high watermark or a divergence to report. So an idle partition sends nothing.
#pragma once

#include <optional>
#include <vector>

#include "protocol/messages/message.hpp"
#include "protocol/records/batch.hpp"

namespace understudy {

// The follower has stored everything below `offset`. A leader in any other epoch ignores it.
struct FollowerFetch {
  static constexpr Lane lane = Lane::data;
  LeaderEpoch leader_epoch{};
  BrokerEpoch broker_epoch = no_broker_epoch;
  Offset offset = 0;
  LeaderEpoch last_fetched_epoch = no_leader_epoch;
  Offset log_start = 0;
  Offset high_watermark = 0;
  std::uint32_t max_bytes = 0;
  Offset cleaned_end = 0;         // How far its own log has been compacted.
  Offset cleaned_everywhere = 0;  // As it last heard.
  bool throttled = false;         // It may take no records while it is behind the high watermark.
  UNDERSTUDY_FIELDS(leader_epoch, broker_epoch, offset, last_fetched_epoch, log_start, high_watermark, max_bytes,
                    cleaned_end, cleaned_everywhere, throttled)
};

// Where the leader's log leaves the follower's: the leader's last epoch at or below the follower's, and its end.
struct Divergence {
  LeaderEpoch epoch = no_leader_epoch;
  Offset end = 0;
  UNDERSTUDY_FIELDS(epoch, end)
};

struct FollowerFetchReply {
  static constexpr Lane lane = Lane::data;
  LeaderEpoch leader_epoch{};
  std::optional<Divergence> divergence;
  Offset log_start = 0;
  Offset high_watermark = 0;
  Offset cleaned_everywhere = 0;  // How far every replica's log has been compacted.
  std::vector<Batch> batches;
  UNDERSTUDY_FIELDS(leader_epoch, divergence, log_start, high_watermark, cleaned_everywhere, batches)
};

// Asks a follower to send its fetch again: it may have come before the leader heard of the epoch, or been lost.
struct LeaderReady {
  static constexpr Lane lane = Lane::data;
  LeaderEpoch leader_epoch{};
  UNDERSTUDY_FIELDS(leader_epoch)
};

using ReplicationMessages = MessageList<FollowerFetch, FollowerFetchReply, LeaderReady>;

}  // namespace understudy
