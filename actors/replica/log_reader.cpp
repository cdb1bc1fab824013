#include "actors/replica/log_reader.hpp"

#include <algorithm>
#include <ranges>

namespace understudy {
namespace {

// How long after its fetch ends a consumer is expected back.
constexpr Duration consumer_pause_max = 1s;
constexpr std::size_t shown_bytes_max = 1 << 20;

}  // namespace

// KIP-320: the epoch is checked before the role.
ErrorCode LogReader::check(LeaderEpoch current_epoch, bool leader_only) const {
  if (current_epoch != no_leader_epoch) {
    if (current_epoch < standing_.known_leader.epoch) return ErrorCode::fenced_leader_epoch;
    if (current_epoch > standing_.known_leader.epoch) return ErrorCode::unknown_leader_epoch;
  }
  return (leader_only || standing_.healing) && !standing_.leader ? ErrorCode::not_leader_or_follower : ErrorCode::none;
}

RecordsRead LogReader::inspect(const ReadRecords& request) {
  const auto refuse = [this](ErrorCode error) { return RecordsRead{.error = error, .leader = standing_.known_leader}; };
  if (const auto error = check(request.current_epoch, request.leader_only); error != ErrorCode::none) {
    return refuse(error);
  }
  RecordsRead result{.log_start = log_.start(),
                     .high_watermark = log_.high_watermark(),
                     .leader = standing_.known_leader,
                     .last_stable_offset = log_.last_stable_offset()};
  if (request.offset < log_.start()) return refuse(ErrorCode::offset_out_of_range);
  if (standing_.leader) result.preferred = standing_.leader->isr().best_to_read_from(request.nearby, request.offset);
  if (result.preferred != no_node) return result;
  if (request.last_fetched_epoch != no_leader_epoch) {
    const auto shared = log_.epochs().end_of(request.last_fetched_epoch, log_.end());
    if (shared.epoch == no_leader_epoch) return refuse(ErrorCode::offset_out_of_range);
    if (shared.epoch < request.last_fetched_epoch || shared.end < request.offset) {
      result.divergence = shared;
      return result;
    }
  }
  return request.offset > log_.end() ? refuse(ErrorCode::offset_out_of_range) : result;
}

void LogReader::read(const ReadRecords& request, const Sender& consumer) {
  auto result = inspect(request);
  if (result.error != ErrorCode::none || result.divergence || result.preferred != no_node || !request.max_bytes) {
    return context_.reply(consumer, std::move(result));
  }
  consumed_until_ = std::max(consumed_until_, context_.now() + request.watch_for + consumer_pause_max);
  if (request.watch != 0) watch(request, consumer);
  const auto limit = request.read_committed ? result.last_stable_offset : result.high_watermark;
  log_.read(request.offset, limit, *request.max_bytes,
            [this, consumer, result = std::move(result), offset = request.offset,
             committed = request.read_committed](LogRead* read) mutable {
              if (offset < log_.start()) {
                // The log's start passed the read while it was under way.
                result = {.error = ErrorCode::offset_out_of_range};
              } else if (read != nullptr) {
                result.batches = std::move(read->batches);
                if (committed) list_aborted(offset, result);
              } else {
                result = {.error = ErrorCode::kafka_storage_error};
              }
              context_.reply(consumer, std::move(result));
            });
}

void LogReader::list_aborted(Offset offset, RecordsRead& result) {
  if (!result.batches.empty()) {
    result.aborted = log_.producers().transactions().aborted_between(offset, result.batches.back().header.end_offset());
  }
}

void LogReader::watch(const ReadRecords& request, const Sender& consumer) {
  const auto now = context_.now();
  // Sweeping only when the list would grow keeps the cost for each watch constant.
  if (watchers_.size() == watchers_.capacity()) {
    std::erase_if(watchers_, [now](const Watcher& watcher) { return watcher.until < now; });
    std::ranges::stable_sort(watchers_, {}, [](const Watcher& watcher) { return watcher.consumer.address.index; });
    // A connection serves one fetch at a time, so only its last watch matters.
    const auto superseded = std::ranges::unique(
        watchers_ | std::views::reverse,
        [](const auto& one, const auto& other) { return one.consumer.address == other.consumer.address; });
    watchers_.erase(watchers_.begin(), superseded.begin().base());
    watchers_.reserve(2 * watchers_.size());
  }
  watchers_.push_back({{consumer.address, request.watch}, now + request.watch_for});
}

void LogReader::wake_watchers() {
  for (const auto& watcher : watchers_) context_.reply(watcher.consumer, LogAdvanced{});
  watchers_.clear();
}

void LogReader::find_offset(const FindOffset& request, const Sender& consumer) {
  using Target = FindOffset::Target;
  const auto refuse = [&](ErrorCode error) { context_.reply(consumer, OffsetFound{error}); };
  const auto found = [&](Offset offset, LeaderEpoch epoch) {
    context_.reply(consumer, OffsetFound{.match = TimestampMatch{offset, no_timestamp, epoch}});
  };
  if (const auto error = check(request.current_epoch, request.leader_only); error != ErrorCode::none) {
    return refuse(error);
  }
  if (request.target == Target::earliest) return found(log_.start(), log_.epochs().epoch_at(log_.start()));

  const auto committed = request.read_committed ? log_.last_stable_offset() : log_.high_watermark();
  const auto limit = request.uncommitted ? log_.end() : committed;
  const bool unsure = !request.uncommitted && standing_.leader && !standing_.leader->knows_high_watermark();
  if (request.target == Target::latest) {
    return unsure ? refuse(ErrorCode::offset_not_available) : found(limit, standing_.known_leader.epoch);
  }
  const auto timestamp = request.target == Target::timestamp ? std::optional(request.timestamp) : std::nullopt;
  log_.search(timestamp, limit, [this, consumer, unsure](LogRead* read) {
    OffsetFound result;
    if (read == nullptr) {
      result.error = ErrorCode::kafka_storage_error;
    } else if (!read->match && unsure) {
      result.error = ErrorCode::offset_not_available;
    } else {
      result.match = read->match;
    }
    context_.reply(consumer, result);
  });
}

void LogReader::show(const InspectLog& request, const Sender& asker) {
  InspectedLog result{.leads = standing_.leader != nullptr,
                      .leader_epoch = standing_.known_leader.epoch,
                      .start = log_.start(),
                      .end = log_.end(),
                      .high_watermark = log_.high_watermark()};
  for (const auto& [epoch, start] : log_.epochs().entries()) {
    if (!result.epochs.empty()) result.epochs.back().end = start;
    result.epochs.push_back({epoch, start, log_.end()});
  }
  log_.read(std::max(request.from, log_.start()), std::min(request.to, log_.end()), shown_bytes_max,
            [this, asker, result = std::move(result)](LogRead* read) mutable {
              result.unreadable = read == nullptr;
              if (read != nullptr) result.batches = std::move(read->batches);
              context_.reply(asker, std::move(result));
            });
}

void LogReader::find_epoch_end(const FindEpochEnd& request, const Sender& consumer) {
  EpochEndFound result{.error = check(request.current_epoch, true)};
  if (result.error == ErrorCode::none) result.end = log_.epochs().end_of(request.epoch, log_.end());
  context_.reply(consumer, result);
}

}  // namespace understudy
