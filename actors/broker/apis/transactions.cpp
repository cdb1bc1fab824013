// AddPartitionsToTxn (key 24), AddOffsetsToTxn (25), EndTxn (26) and TxnOffsetCommit (28).
// EndTxn is answered once the verdict is committed, before the markers are written. A request that meets those markers
// waits a little for them, where Kafka answers CONCURRENT_TRANSACTIONS at once.
// EndTxn v5 and TxnOffsetCommit v5 are transaction version 2 (KIP-890).
#include "actors/broker/apis/transactions.hpp"

#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/group_routing.hpp"
#include "actors/broker/apis/routing.hpp"
#include "actors/broker/apis/verification.hpp"
#include "actors/coordinator/internal_topics.hpp"
#include "actors/group/messages.hpp"
#include "actors/transaction/wire.hpp"

namespace understudy {
namespace {

using kafka::AddPartitionsToTxnRequest;
using kafka::AddPartitionsToTxnResponse;
using kafka::TxnOffsetCommitRequest;
using kafka::TxnOffsetCommitResponse;

constexpr std::int16_t first_version_with_producer_fenced = 2;
constexpr std::int16_t first_batched_version = 4;
constexpr std::int16_t first_version_with_abortable = 4;
constexpr std::int16_t first_version_that_bumps_epochs = 5;
constexpr std::int16_t first_version_with_topic_ids = 6;
constexpr std::int16_t first_version_that_waits_for_loading = 2;

std::vector<kafka::TxnTopicResult> results_for(const NamedPartitions& partitions, const auto& error_for) {
  std::vector<kafka::TxnTopicResult> results;
  for (const auto& [topic, indexes] : partitions) {
    auto& listed = results.emplace_back(kafka::TxnTopicResult{topic}).partitions;
    for (const auto index : indexes) listed.push_back({index, error_for(topic, index)});
  }
  return results;
}

// Gives false, and the results, if any partition cannot be in a transaction. Then none is added.
bool check_partitions(Call& call, const NamedPartitions& partitions, std::vector<kafka::TxnTopicResult>& results) {
  const auto view = call.view();
  bool valid = true;
  results = results_for(partitions, [&](const std::string& topic, std::int32_t index) {
    const bool forbidden = call.version() < first_batched_version && is_internal_topic(topic);
    const auto error =
        forbidden ? ErrorCode::topic_authorization_failed : route(call, *view, topic, std::nullopt, index).error;
    valid = valid && error == ErrorCode::none;
    return error == ErrorCode::none ? ErrorCode::operation_not_attempted : error;
  });
  return valid;
}

void serve_add_partitions(Call& call, AddPartitionsToTxnRequest request) {
  const bool batched = call.version() >= first_batched_version;
  if (!batched) {
    request.transactions = {
        {request.transactional_id, request.producer_id, request.producer_epoch, false, request.topics}};
  }
  auto& gathered = call.keep<Gathered<AddPartitionsToTxnResponse>>(call);
  auto& response = gathered.response;
  response.transactions.reserve(request.transactions.size());
  for (const auto& transaction : request.transactions) {
    auto& listed =
        response.transactions.emplace_back(AddPartitionsToTxnResponse::Transaction{transaction.transactional_id});
    auto& results = batched ? listed.topics : response.topics;
    const auto partitions = from_wire(transaction.topics);
    if (!check_partitions(call, partitions, results)) continue;
    const ProducerIdentity producer{transaction.producer_id, transaction.producer_epoch};
    TransactionRequest question{transaction.transactional_id, AddPartitions{producer, partitions, batched}};
    if (transaction.verify_only) question.action = VerifyProducer{producer, partitions};
    gathered.expect_one_more();
    ask_transaction_coordinator(call, std::move(question), first_version_with_producer_fenced,
                                [&gathered, &results](const TransactionAnswer& answer) {
                                  for (auto& topic : results) {
                                    for (auto& result : topic.partitions)
                                      result.error_code = answer.error_for(topic.name, result.index);
                                  }
                                  gathered.sent_all();
                                });
  }
  gathered.sent_all();
}

void serve_add_offsets(Call& call, kafka::AddOffsetsToTxnRequest request) {
  const auto view = call.view();
  const auto* topic = view->topic(offsets_topic);
  const auto count = topic != nullptr && !topic->partitions.empty()
                         ? topic->partitions.size()
                         : static_cast<std::size_t>(call.settings().offsets_topic.partitions);
  AddPartitions add{{request.producer_id, request.producer_epoch}};
  add.partitions[std::string(offsets_topic)].insert(coordinator_partition(request.group_id, count));
  ask_transaction_coordinator(call, {request.transactional_id, std::move(add)}, first_version_with_producer_fenced,
                              [&call](const TransactionAnswer& answer) {
                                call.respond(kafka::AddOffsetsToTxnResponse{.error_code = answer.error});
                              });
}

void serve_end_transaction(Call& call, kafka::EndTxnRequest request) {
  const EndTransaction end{{request.producer_id, request.producer_epoch},
                           request.committed,
                           call.version() >= first_version_that_bumps_epochs};
  ask_transaction_coordinator(
      call, {request.transactional_id, end}, first_version_with_producer_fenced,
      [&call](const TransactionAnswer& answer) {
        call.respond(kafka::EndTxnResponse{0, answer.error, answer.producer.id, answer.producer.epoch});
      });
}

// Verifies the transaction, and then hands the offsets to the group's coordinator.
class OffsetCommitInTransaction {
 public:
  OffsetCommitInTransaction(Call& call, const TxnOffsetCommitRequest& request)
      : call_(call),
        coordinator_(coordinator_address(call, Role::group_coordinator, request.group_id)),
        commit_{.offsets = {.group_id = request.group_id,
                            .generation = request.generation,
                            .member_id = request.member_id,
                            .group_instance_id = request.group_instance_id},
                .version = call.version(),
                .producer_id = request.producer_id,
                .producer_epoch = request.producer_epoch} {}

  void start(TxnOffsetCommitRequest& request) {
    take_offsets(request);
    if (pending_.empty()) return call_.respond(response_);
    if (coordinator_.topic.is_zero()) return refuse(ErrorCode::not_coordinator);
    verify_writes(call_,
                  {request.transactional_id,
                   {request.producer_id, request.producer_epoch},
                   call_.version() >= first_version_with_abortable,
                   call_.version() >= first_version_that_bumps_epochs,
                   {{replica_address(coordinator_.node, coordinator_.partition())}}},
                  [this](TransactionalWrites& verified) { hand_over(verified.writes.front().result); });
  }

 private:
  void take_offsets(TxnOffsetCommitRequest& request) {
    const auto view = call_.view();
    const bool by_id = call_.version() >= first_version_with_topic_ids;
    response_.topics.reserve(request.topics.size());
    for (auto& topic : request.topics) {
      auto& results =
          response_.topics.emplace_back(TxnOffsetCommitResponse::Topic{topic.name, topic.topic_id}).partitions;
      results.reserve(topic.partitions.size());
      kafka::OffsetCommitRequest::Topic known{topic.name, topic.topic_id};
      for (auto& partition : topic.partitions) {
        const auto error =
            route(call_, *view, topic.name, by_id ? std::optional(topic.topic_id) : std::nullopt, partition.index)
                .error;
        auto& result = results.emplace_back(kafka::TxnPartitionResult{partition.index, error});
        if (error != ErrorCode::none) continue;
        pending_.push_back(&result.error_code);
        known.partitions.push_back({.index = partition.index,
                                    .offset = partition.offset,
                                    .leader_epoch = partition.leader_epoch,
                                    .metadata = std::move(partition.metadata)});
      }
      if (!known.partitions.empty()) commit_.offsets.topics.push_back(std::move(known));
    }
  }

  void hand_over(const VerificationBegun& verified) {
    if (verified.failure) return refuse(verified.failure.code);
    commit_.append.guard = verified.guard;
    ask_coordinator<kafka::OffsetCommitResponse>(call_, coordinator_, commit_,
                                                 [this](ErrorCode error, kafka::OffsetCommitResponse* committed) {
                                                   committed != nullptr ? finish(*committed) : refuse(error);
                                                 });
  }

  void finish(const kafka::OffsetCommitResponse& committed) {
    report_commit(call_, commit_.offsets, committed);
    std::size_t next = 0;
    for (const auto& topic : committed.topics) {
      for (const auto& partition : topic.partitions) *pending_.at(next++) = partition.error_code;
    }
    call_.respond(response_);
  }

  void refuse(ErrorCode error) {
    if (error == ErrorCode::not_leader_or_follower || error == ErrorCode::unknown_topic_or_partition) {
      error = ErrorCode::not_coordinator;
    } else if (error == ErrorCode::concurrent_transactions && call_.version() < first_version_that_bumps_epochs) {
      error = ErrorCode::coordinator_load_in_progress;
    }
    if (error == ErrorCode::coordinator_load_in_progress && call_.version() < first_version_that_waits_for_loading) {
      error = ErrorCode::coordinator_not_available;
    }
    for (auto* result : pending_) *result = error;
    call_.respond(response_);
  }

  Call& call_;
  Address coordinator_;
  CommitTransactionalOffsets commit_;
  TxnOffsetCommitResponse response_;
  std::vector<ErrorCode*> pending_;  // The results of the offsets in `commit_`, in order.
};

void serve_offset_commit(Call& call, TxnOffsetCommitRequest request) {
  call.keep<OffsetCommitInTransaction>(call, request).start(request);
}

}  // namespace

const Api add_partitions_to_txn_api = api_of<AddPartitionsToTxnRequest, serve_add_partitions>();
const Api add_offsets_to_txn_api = api_of<kafka::AddOffsetsToTxnRequest, serve_add_offsets>();
const Api end_txn_api = api_of<kafka::EndTxnRequest, serve_end_transaction>();
const Api txn_offset_commit_api = api_of<TxnOffsetCommitRequest, serve_offset_commit>();

}  // namespace understudy
