// Rare paths that only the code on them can report. The simulator counts them, with those that other reports show.
#pragma once

#include <cstdint>

namespace understudy {

enum class Probe : std::uint8_t {
  duplicate_batch,
  follower_restarted_past_its_end,
  follower_lacked_the_leaders_epoch,
  log_compacted,
};

}  // namespace understudy
