// Fetch (key 1), for consumers; followers have their own messages.
// It is answered when `min_bytes` can be read, a partition has an error, or `max_wait_ms` passes. The first batch is
// returned whatever its size. Unlike Kafka, a response never ends in part of a batch.
#include "protocol/kafka/fetch.hpp"

#include <set>

#include "actors/access/quota.hpp"
#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/routing.hpp"

namespace understudy {
namespace {

using kafka::FetchRequest;
using kafka::FetchResponse;

constexpr std::int16_t first_version_served_by_followers = 11;
constexpr std::int16_t first_fetch_version_with_topic_ids = 13;
constexpr std::int32_t new_session_epoch = 0;
constexpr std::int32_t no_session_epoch = -1;

std::size_t size_from_wire(std::int32_t size) { return static_cast<std::size_t>(std::max(size, 0)); }

std::size_t room_for(const Call& call, const FetchRequest& request) {
  const auto asked = std::min(request.max_bytes, call.settings().fetch_max_bytes);
  return size_from_wire(
      static_cast<std::int32_t>(std::min<double>(asked, call.burst_allowed(QuotaKind::fetch).value_or(asked))));
}

// One fetch's part of the memory for records that are being read. When that runs short, responses get smaller.
class FetchMemory {
 public:
  FetchMemory(BrokerState& broker, const Settings& settings)
      : in_use_(broker.fetch_bytes), limit_(settings.limits.client_bytes / std::max(settings.broker_count, 1)) {}
  FetchMemory(const FetchMemory&) = delete;
  FetchMemory& operator=(const FetchMemory&) = delete;
  ~FetchMemory() { in_use_ -= own_; }

  // Keeps `held` bytes and up to `wanted` more. Gives how many more.
  std::size_t reserve(std::size_t held, std::size_t wanted) {
    constexpr std::int64_t share_min = 16 << 10;
    const auto free = limit_ - (in_use_ - own_) - static_cast<std::int64_t>(held);
    const auto granted = std::min(wanted, static_cast<std::size_t>(std::max(free, share_min)));
    const auto total = static_cast<std::int64_t>(held + granted);
    in_use_ += total - std::exchange(own_, total);
    return granted;
  }

 private:
  std::atomic<std::int64_t>& in_use_;
  std::int64_t limit_;
  std::int64_t own_ = 0;
};

class Fetch {
 public:
  Fetch(Call& call, const FetchRequest& request)
      : call_(call),
        by_id_(call.version() >= first_fetch_version_with_topic_ids),
        read_committed_(request.isolation_level == read_committed),
        room_(room_for(call, request)),
        min_bytes_(std::min(size_from_wire(request.min_bytes), room_)),
        wait_(Milliseconds(std::max(request.max_wait_ms, 0))),
        may_wait_(request.max_wait_ms > 0) {}

  void start(const FetchRequest& request) {
    if (const auto error = open_session(request); error != ErrorCode::none) {
      return call_.respond(FetchResponse{.error_code = error});
    }
    call_.require_for_topics(AclOperation::read);
    const auto view = call_.view();
    find_nearby_brokers(*view, request.rack_id);
    auto& wanted = partitions_->in_order();
    readings_.reserve(wanted.size());
    for (auto partition = wanted.begin(); partition != wanted.end(); ++partition) {
      const auto found = route(call_, *view, partition->topic,
                               by_id_ ? std::optional(partition->topic_id) : std::nullopt, partition->index);
      if (found.error == ErrorCode::none) unread_.insert(unread_.end(), readings_.size());
      readings_.push_back({partition, found.replica, partition->offset, {.error = found.error}});
      may_wait_ = may_wait_ && found.error == ErrorCode::none;
    }
    may_wait_ = may_wait_ && !readings_.empty();
    if (may_wait_) {
      call_.set_timeout(wait_, [this] {
        may_wait_ = false;
        proceed();
      });
    }
    proceed();
  }

 private:
  struct Reading {
    std::list<FetchedPartition>::iterator wanted;
    Address replica;
    Offset next_offset = 0;
    RecordsRead state;
    BytesList records;
    std::vector<FetchResponse::AbortedTransaction> aborted;
    std::size_t bytes = 0;
    bool started = false;
    bool full = false;
    Tag watch = 0;
    std::optional<RecordsRead> arrived;
  };

  // KIP-392: a leader in the consumer's own rack keeps it.
  void find_nearby_brokers(const ClusterView& view, const std::string& rack) {
    if (rack.empty() || !call_.settings().prefer_replica_in_rack) return;
    for (const auto& broker : view.brokers) {
      if (broker.rack == rack) nearby_.push_back(broker.id);
    }
    if (std::ranges::count(nearby_, call_.context().node()) > 0) nearby_.clear();
  }

  ErrorCode open_session(const FetchRequest& request) {
    auto& session = call_.client().fetch_session;
    incremental_ = request.session_epoch != new_session_epoch && request.session_epoch != no_session_epoch;
    const bool named = session && session->id == request.session_id;
    if (incremental_) {
      if (!named) return ErrorCode::fetch_session_id_not_found;
      if (session->next_epoch != request.session_epoch) return ErrorCode::invalid_fetch_session_epoch;
      if (session->uses_topic_ids != by_id_) return ErrorCode::fetch_session_topic_id_error;
      session->next_epoch = session->next_epoch == INT32_MAX ? 1 : session->next_epoch + 1;
    } else if (named || request.session_epoch == new_session_epoch) {
      session.reset();
      auto& broker = *call_.client().broker;
      if (request.session_epoch == new_session_epoch &&
          broker.fetch_sessions < call_.settings().max_incremental_fetch_session_cache_slots) {
        const auto id = static_cast<std::int32_t>(call_.context().random().between(1, INT32_MAX));
        session = std::make_unique<FetchSession>(broker, id, by_id_);
      }
    }
    if (session && request.session_epoch != no_session_epoch) {
      partitions_ = &session->partitions;
      session_id_ = session->id;
    }
    for (const auto& topic : request.topics) {
      for (const auto& partition : topic.partitions) {
        partitions_->set({topic.name, topic.topic_id, partition.index,
                          std::max(partition.current_leader_epoch, no_leader_epoch), partition.last_fetched_epoch,
                          partition.fetch_offset, partition.partition_max_bytes});
      }
    }
    if (session_id_ == 0) return ErrorCode::none;
    for (const auto& topic : request.forgotten_topics) {
      if (!incremental_) break;
      for (const auto index : topic.partitions) partitions_->forget(topic.name, topic.topic_id, index);
    }
    const bool is_too_large = session->recount() > call_.settings().limits.session_partitions;
    if (!is_too_large && (!incremental_ || !partitions_->in_order().empty())) return ErrorCode::none;
    own_partitions_ = std::move(session->partitions);
    session.reset();
    partitions_ = &own_partitions_;
    session_id_ = 0;
    return is_too_large && incremental_ ? ErrorCode::fetch_session_id_not_found : ErrorCode::none;
  }

  // Partitions are read in waves, each of which could fill the response, so that little is read and then left out.
  void proceed() {
    if (!wave_.empty()) return;
    const bool done = !may_wait_ || available_ >= min_bytes_;
    std::size_t planned = 0;
    for (auto next = unread_.begin(); next != unread_.end() && (room_ == 0 || planned < room_);) {
      auto& reading = readings_[*next];
      if (!done || !reading.started) {
        planned += std::max<std::size_t>(limit(reading), 1);
        wave_.push_back(&reading);
      }
      next = unread_.erase(next);
    }
    const auto wanted = std::min(planned, room_);
    if (const auto granted = memory_.reserve(taken_, wanted); granted < wanted) {
      room_ = granted;
      min_bytes_ = std::min(min_bytes_, taken_ + granted);
      // The others are read once it is known what room this one leaves.
      for (; wave_.size() > 1; wave_.pop_back())
        unread_.insert(static_cast<std::size_t>(wave_.back() - readings_.data()));
    }
    missing_ = wave_.size();
    for (auto* reading : wave_) ask(*reading);
    if (wave_.empty() && done) finish();
  }

  [[nodiscard]] std::size_t limit(const Reading& reading) const {
    const auto partition_max = size_from_wire(reading.wanted->max_bytes);
    return std::min(room_, partition_max - std::min(partition_max, reading.bytes));
  }

  void ask(Reading& reading) {
    ReadRecords request{.offset = reading.next_offset,
                        .current_epoch = reading.wanted->current_epoch,
                        .leader_only = call_.version() < first_version_served_by_followers,
                        .read_committed = read_committed_};
    if (limit(reading) > 0 || !has_records_) request.max_bytes = limit(reading);
    if (reading.records.empty()) {
      request.last_fetched_epoch = reading.wanted->last_fetched_epoch;
      request.nearby = nearby_;
    } else {
      // More may be added only while the log cannot have been cut.
      request.current_epoch = reading.state.leader.epoch;
    }
    if (may_wait_ && available_ < min_bytes_) {
      if (reading.watch == 0) {
        reading.watch = call_.expect<LogAdvanced>([this, &reading](LogAdvanced*) {
          if (!reading.full) unread_.insert(static_cast<std::size_t>(&reading - readings_.data()));
          proceed();
        });
      }
      request.watch = reading.watch;
      request.watch_for = wait_;
    }
    reading.started = true;
    call_.ask<RecordsRead>(reading.replica, request, [this, &reading](RecordsRead* read) {
      reading.arrived =
          read != nullptr ? std::move(*read) : RecordsRead{absent_replica_error(call_, reading.replica.partition())};
      if (--missing_ > 0) return;
      for (auto* each : wave_) take(*each, *std::exchange(each->arrived, {}));
      wave_.clear();
      proceed();
    });
  }

  void take(Reading& reading, RecordsRead read) {
    const auto batches = std::move(read.batches);
    read.error = hide_storage_error(read.error, call_.version() < 6);
    if (read.error != ErrorCode::none || read.divergence || read.preferred != no_node) {
      may_wait_ = false;
      if (reading.records.empty()) reading.state = std::move(read);
      return;
    }
    reading.state = std::move(read);
    const auto unlisted_from = reading.records.empty() ? 0 : reading.next_offset;
    for (const auto& batch : batches) {
      const auto size = batch.bytes.size();
      if (size > limit(reading) && has_records_) break;
      has_records_ = true;
      reading.records.push_back(batch.bytes);
      reading.next_offset = batch.header.end_offset();
      reading.bytes += size;
      available_ += size;
      taken_ += size;
      room_ -= std::min(room_, size);
    }
    for (const auto& aborted : reading.state.aborted) {
      if (reading.records.empty() || aborted.first_offset < unlisted_from ||
          aborted.first_offset >= reading.next_offset)
        continue;
      reading.aborted.push_back({aborted.producer_id, aborted.first_offset});
    }
    const auto readable_end = read_committed_ ? reading.state.last_stable_offset : reading.state.high_watermark;
    // Kafka would fill what is left with part of a batch, and count that toward `min_bytes`.
    if (!batches.empty() && reading.next_offset < readable_end) {
      reading.full = true;
      available_ += limit(reading);
    }
  }

  void finish() {
    const auto view = call_.view();
    FetchResponse response{.session_id = session_id_};
    for (auto& reading : readings_) {
      auto& wanted = *reading.wanted;
      const auto& state = reading.state;
      const bool failed = state.error != ErrorCode::none;
      const auto offsets =
          failed ? std::nullopt
                 : std::optional(std::tuple(state.log_start, state.high_watermark, state.last_stable_offset));
      const bool moved = std::exchange(wanted.reported_offsets, offsets) != offsets;
      const bool steers = state.divergence || state.preferred != no_node;
      if (incremental_ && !moved && !failed && !steers && reading.records.empty()) continue;
      if (incremental_ && !reading.records.empty()) partitions_->move_to_back(reading.wanted);

      auto& topics = response.topics;
      if (topics.empty() || topics.back().name != wanted.topic || topics.back().topic_id != wanted.topic_id) {
        topics.push_back({wanted.topic, wanted.topic_id});
      }
      auto& result = topics.back().partitions.emplace_back(FetchResponse::Partition{
          .index = wanted.index,
          .error_code = state.error,
          .high_watermark = state.high_watermark,
          .last_stable_offset = state.last_stable_offset,
          .log_start_offset = state.log_start,
          .preferred_read_replica = state.preferred,
          .records = std::move(reading.records),
      });
      // Kafka gives an empty list, not a null one, for a partition that it never came to read.
      const bool unknown = state.error == ErrorCode::unknown_topic_or_partition ||
                           state.error == ErrorCode::unknown_topic_id ||
                           state.error == ErrorCode::topic_authorization_failed;
      if (unknown || (read_committed_ && !failed)) result.aborted_transactions = std::move(reading.aborted);
      if (state.divergence) result.diverging_epoch = {state.divergence->epoch, state.divergence->end};
      if (call_.version() >= 16 &&
          (state.error == ErrorCode::not_leader_or_follower || state.error == ErrorCode::fenced_leader_epoch)) {
        redirect(call_.client(), *view, reading.replica.partition(), state.leader, result.current_leader,
                 response.node_endpoints);
      }
    }
    call_.spend(QuotaKind::fetch, static_cast<double>(taken_));
    call_.respond(response);
  }

  Call& call_;
  FetchMemory memory_{*call_.client().broker, call_.settings()};
  bool by_id_;
  bool read_committed_;
  std::size_t room_;
  std::size_t min_bytes_;
  Duration wait_;
  bool may_wait_;
  bool incremental_ = false;
  bool has_records_ = false;
  std::size_t taken_ = 0;
  std::size_t available_ = 0;  // Toward `min_bytes`.
  std::int32_t session_id_ = 0;
  std::vector<NodeId> nearby_;
  FetchedPartitions own_partitions_;
  FetchedPartitions* partitions_ = &own_partitions_;
  std::vector<Reading> readings_;
  std::set<std::size_t> unread_;  // Positions in `readings_`.
  std::vector<Reading*> wave_;
  std::size_t missing_ = 0;
};

void serve_fetch(Call& call, FetchRequest request) { call.keep<Fetch>(call, request).start(request); }

}  // namespace

const Api fetch_api = api_of<FetchRequest, serve_fetch>();

}  // namespace understudy
