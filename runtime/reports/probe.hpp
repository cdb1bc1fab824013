// Rare paths that only the code on them can report. The simulator counts them, with those that other reports show.
#pragma once

#include <cstdint>

namespace understudy {

enum class Probe : std::uint8_t {
  duplicate_batch,
  follower_restarted_past_its_end,
  follower_lacked_the_leaders_epoch,
  log_compacted,
  // The rest are KRaft's.
  vote_refused,
  leader_lost_its_quorum,
  metadata_log_truncated,
  snapshot_sent_to_a_voter,
  snapshot_sent_to_a_broker,
  voter_rejoined,
};

}  // namespace understudy
