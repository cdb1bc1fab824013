// Produce (key 0).
// acks=all is answered once the high watermark passes the batch, and acks=1 once the leader has stored it. acks=0 gets
// no response; if a partition fails, the connection closes, which is that producer's only cue to refresh its metadata.
// Transactional batches are first verified with their coordinator; from v12 that adds their partitions (KIP-890).
#include "protocol/kafka/produce.hpp"

#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/routing.hpp"
#include "actors/broker/apis/verification.hpp"
#include "actors/coordinator/internal_topics.hpp"

namespace understudy {
namespace {

using kafka::ProduceRequest;
using kafka::ProduceResponse;

constexpr std::int16_t first_produce_version_with_abortable = 11;
constexpr std::int16_t first_produce_version_that_bumps_epochs = 12;
constexpr std::int16_t first_produce_version_with_topic_ids = 13;
// Decompressing more than this would hold up the loop.
constexpr std::size_t inline_compressed_bytes_max = 32 << 10;

struct Share {
  ProduceResponse::Partition* result = nullptr;
  Address replica;
  BatchRules rules;
  Bytes bytes;
  ValidatedBatch validated;
  TransactionGuard guard;

  [[nodiscard]] bool is_transactional() const {
    return !validated.failure && validated.batch.header.is_transactional();
  }
};

using Shares = std::vector<Share>;

void validate(Shares& shares, std::int16_t version, Timestamp now) {
  for (auto& share : shares) share.validated = validate_batch(std::move(share.bytes), share.rules, version, now);
}

std::size_t bytes_to_recode(const Shares& shares) {
  std::size_t bytes = 0;
  for (const auto& share : shares) {
    const auto header = read_batch_header(share.bytes.span());
    const bool plain = header && header->compression() == Compression::none &&
                       share.rules.compression.value_or(Compression::none) == Compression::none;
    if (!plain) bytes += share.bytes.size();
  }
  return bytes;
}

bool has_transactional_batch(const ProduceRequest& request) {
  const auto is_transactional = [](const Bytes& bytes) {
    const auto header = read_batch_header(bytes.span());
    return header && header->is_transactional();
  };
  return std::ranges::any_of(request.topics, [&](const auto& topic) {
    return std::ranges::any_of(topic.partitions, is_transactional, &ProduceRequest::Partition::records);
  });
}

class Produce {
 public:
  Produce(Call& call, const ProduceRequest& request)
      : call_(call), acks_(request.acks), timeout_(Milliseconds(std::max(request.timeout_ms, 0))) {}

  void start(ProduceRequest& request) {
    transactional_id_ = std::move(request.transactional_id);
    const bool is_forbidden = transactional_id_ &&
                              !call_.may(AclOperation::write, AclResource::transactional_id, *transactional_id_) &&
                              has_transactional_batch(request);
    call_.require_for_topics(AclOperation::write);
    auto shares = route_all(request);
    if (is_forbidden) return refuse_all(ErrorCode::transactional_id_authorization_failed);
    const auto now = call_.context().wall_clock();
    if (bytes_to_recode(shares) <= inline_compressed_bytes_max) {
      validate(shares, call_.version(), now);
      return admit(shares);
    }
    call_.context().run_job(
        JobQueue::compute,
        [shares = std::move(shares), version = call_.version(), now](FileSystem&) mutable {
          validate(shares, version, now);
          return std::move(shares);
        },
        call_.expect<Shares>([this](Shares* validated) { admit(*validated); }));
  }

 private:
  Shares route_all(ProduceRequest& request) {
    const auto view = call_.view();
    const bool by_id = call_.version() >= first_produce_version_with_topic_ids;
    Shares shares;
    response_.topics.reserve(request.topics.size());
    for (auto& topic : request.topics) {
      auto& results = response_.topics.emplace_back(ProduceResponse::Topic{topic.name, topic.topic_id}).partitions;
      results.reserve(topic.partitions.size());
      for (auto& partition : topic.partitions) {
        const auto found =
            route(call_, *view, topic.name, by_id ? std::optional(topic.topic_id) : std::nullopt, partition.index);
        auto& result = results.emplace_back(ProduceResponse::Partition{partition.index, found.error});
        if (found.topic != nullptr && is_internal_topic(found.topic->info.name)) {
          result.error_code = ErrorCode::invalid_topic_exception;
        }
        if (result.error_code != ErrorCode::none) continue;
        shares.push_back({&result, found.replica, found.topic->settings->batch_rules, std::move(partition.records)});
      }
    }
    return shares;
  }

  void admit(Shares& shares) {
    const auto first = std::ranges::find_if(shares, &Share::is_transactional);
    if (first == shares.end()) return append(shares);
    if (!transactional_id_) return refuse_all(ErrorCode::transactional_id_authorization_failed);
    const auto producer_of = [](const Share& share) {
      return ProducerIdentity{share.validated.batch.header.producer_id, share.validated.batch.header.producer_epoch};
    };
    TransactionalWrites writes{*transactional_id_, producer_of(*first),
                               call_.version() >= first_produce_version_with_abortable,
                               call_.version() >= first_produce_version_that_bumps_epochs};
    for (const auto& share : shares) {
      if (!share.is_transactional()) continue;
      if (producer_of(share) != writes.producer) return refuse_all(ErrorCode::invalid_producer_id_mapping);
      writes.writes.push_back({share.replica, share.validated.batch.header.base_sequence});
    }
    verify_writes(call_, std::move(writes), [this, shares = std::move(shares)](TransactionalWrites& verified) mutable {
      append_verified(shares, verified);
    });
  }

  void append_verified(Shares& shares, TransactionalWrites& verified) {
    Shares admitted;
    auto write = verified.writes.begin();
    for (auto& share : shares) {
      auto outcome = share.is_transactional() ? std::move((write++)->result) : VerificationBegun{};
      share.guard = outcome.guard;
      if (!outcome.failure) {
        admitted.push_back(std::move(share));
        continue;
      }
      // Producers do not expect a coordinator's errors here, but all of them retry this one.
      if (const auto code = outcome.failure.code;
          code == ErrorCode::coordinator_not_available ||
          (code == ErrorCode::concurrent_transactions && !verified.bumps_epoch)) {
        outcome.failure = {
            ErrorCode::not_enough_replicas,
            "Unable to verify the partition has been added to the transaction. Underlying error: " + error_name(code)};
      }
      RecordsAppended refusal{.failure = std::move(outcome.failure), .leader = outcome.leader};
      record(*share.result, share.replica.partition(), &refusal);
    }
    append(admitted);
  }

  void refuse_all(ErrorCode error) {
    for (auto& topic : response_.topics) {
      for (auto& partition : topic.partitions) partition.error_code = error;
    }
    finish();
  }

  void append(Shares& shares) {
    for (auto& share : shares) {
      auto& result = *share.result;
      if (share.validated.refused_outright) {
        result.error_code = share.validated.failure.code;
      } else if (acks_ < -1 || acks_ > 1) {
        result.error_code = ErrorCode::invalid_required_acks;
      } else {
        result.error_code = ErrorCode::request_timed_out;
        ++missing_;
        call_.ask<RecordsAppended>(
            share.replica,
            AppendRecords{
                std::move(share.validated), static_cast<Acks>(acks_), timeout_, {}, share.guard, call_.serial()},
            [this, &result, partition = share.replica.partition()](RecordsAppended* appended) {
              record(result, partition, appended);
              if (--missing_ == 0) finish();
            });
      }
    }
    call_.allow_overlap();
    if (missing_ == 0) return finish();
    if (acks_ == raw(Acks::all)) call_.set_timeout(timeout_, [this] { finish(); });
  }

  void record(ProduceResponse::Partition& result, const PartitionId& partition, RecordsAppended* appended) {
    RecordsAppended absent;
    if (appended == nullptr) {
      absent.failure.code = absent_replica_error(call_, partition);
      appended = &absent;
    }
    result.error_code = hide_storage_error(appended->failure.code, call_.version() < 4);
    if (!appended->failure) call_.note_success(partition);
    result.base_offset = appended->base_offset;
    result.log_append_time_ms = appended->log_append_time;
    result.log_start_offset = appended->log_start;
    if (!appended->failure.message.empty()) result.error_message = std::move(appended->failure.message);
    for (auto& failure : appended->record_failures) {
      result.record_errors.push_back({failure.index, std::move(failure.message)});
    }
    if (result.error_code == ErrorCode::not_leader_or_follower) {
      redirect(call_.client(), *call_.view(), partition, appended->leader, result.current_leader,
               response_.node_endpoints);
    }
  }

  void finish() {
    if (acks_ != raw(Acks::none)) return call_.respond(response_);
    for (const auto& topic : response_.topics) {
      for (const auto& partition : topic.partitions) {
        if (partition.error_code == ErrorCode::none) continue;
        return call_.hang_up("a Produce with acks=0 failed with " + error_name(partition.error_code));
      }
    }
    call_.respond_with({});
  }

  Call& call_;
  std::int16_t acks_;
  Duration timeout_;
  std::optional<std::string> transactional_id_;
  ProduceResponse response_;
  std::size_t missing_ = 0;
};

void serve_produce(Call& call, ProduceRequest request) { call.keep<Produce>(call, request).start(request); }

}  // namespace

const Api produce_api = api_of<ProduceRequest, serve_produce>();

}  // namespace understudy
