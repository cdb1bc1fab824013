#include "runtime/log/log_summary.hpp"

#include "protocol/invariant.hpp"

namespace understudy {

void LogSummary::append(const Batch& batch) {
  INVARIANT(batch.header.base_offset >= end);
  epochs.assign(batch.header.leader_epoch, batch.header.base_offset);
  producers.append(batch);
  end = batch.header.end_offset();
}

void LogSummary::advance_start(Offset offset) {
  if (offset > end) {
    // What lay between was never seen, so what is known of epochs and producers may be stale.
    *this = {.start = offset, .end = offset};
  } else if (offset > start) {
    start = offset;
    epochs.truncate_start(offset);
    producers.transactions().truncate_start(offset);
  }
}

}  // namespace understudy
