// DescribeProducers (key 61), DescribeTransactions (65), ListTransactions (66) and WriteTxnMarkers (27).
// Brokers do not use WriteTxnMarkers among themselves. It is served for tools that abort a hanging transaction.
#include <re2/re2.h>

#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/routing.hpp"
#include "actors/broker/apis/transactions.hpp"
#include "actors/transaction/wire.hpp"
#include "protocol/topic_name.hpp"

namespace understudy {
namespace {

using kafka::DescribeProducersResponse;
using kafka::DescribeTransactionsResponse;
using kafka::ListTransactionsRequest;
using kafka::ListTransactionsResponse;
using kafka::WriteTxnMarkersResponse;

void serve_describe_producers(Call& call, kafka::DescribeProducersRequest request) {
  auto& gathered = call.keep<Gathered<DescribeProducersResponse>>(call);
  const auto view = call.view();
  Repeats<PartitionId> repeats;
  gathered.response.topics.reserve(request.topics.size());
  for (const auto& topic : request.topics) {
    auto& results = gathered.response.topics.emplace_back(DescribeProducersResponse::Topic{topic.name}).partitions;
    results.reserve(topic.partitions.size());
    auto refusal = check_topic_name(topic.name);
    if (!refusal && !call.may_route_to(topic.name))
      refusal = {ErrorCode::topic_authorization_failed, "Topic authorization failed."};
    if (!refusal && view->topic(topic.name) == nullptr) {
      refusal = {ErrorCode::unknown_topic_or_partition, "This server does not host this topic-partition."};
    }
    for (const auto index : topic.partitions) {
      const auto found = route(call, *view, topic.name, std::nullopt, index);
      auto& result =
          results.emplace_back(DescribeProducersResponse::Partition{index, refusal ? refusal.code : found.error});
      if (refusal) result.error_message = refusal.message;
      if (result.error_code != ErrorCode::none) continue;
      repeats.count(found.replica.partition());
      gathered.ask<ProducersDescribed>(
          found.replica, DescribeProducers{},
          [&call, &result, id = found.replica.partition()](ProducersDescribed* described) {
            if (described == nullptr) return void(result.error_code = absent_replica_error(call, id));
            for (const auto& [producer_id, state] : described->producers) {
              result.active_producers.push_back({producer_id, state.epoch, state.last_sequence(), state.last_timestamp,
                                                 state.coordinator_epoch, state.transaction_start.value_or(-1)});
            }
          });
    }
  }
  gathered.sent_all();
}

DescribeTransactionsResponse::Transaction describe(const std::string& id, const std::optional<Transaction>& found) {
  if (!found) return {ErrorCode::transactional_id_not_found, id};
  return {.transactional_id = id,
          .state = std::string(status_name(found->status)),
          .timeout_ms = found->timeout_ms,
          .start_time_ms = found->started,
          .producer_id = found->producer.id,
          .producer_epoch = found->producer.epoch,
          .topics = to_wire(found->partitions)};
}

void serve_describe_transactions(Call& call, kafka::DescribeTransactionsRequest request) {
  auto& gathered = call.keep<Gathered<DescribeTransactionsResponse>>(call);
  Repeats<std::string_view> repeats;
  gathered.response.transactions.reserve(request.transactional_ids.size());
  for (const auto& id : request.transactional_ids) {
    auto& result = gathered.response.transactions.emplace_back(
        DescribeTransactionsResponse::Transaction{ErrorCode::invalid_request, id});
    if (id.empty()) continue;
    repeats.count(id);
    gathered.expect_one_more();
    ask_coordinator<TransactionDescribed>(call, coordinator_address(call, Role::transaction_coordinator, id),
                                          DescribeTransaction{id},
                                          [&gathered, &result](ErrorCode error, TransactionDescribed* described) {
                                            result.error_code = error;
                                            if (described != nullptr)
                                              result = describe(result.transactional_id, described->transaction);
                                            gathered.sent_all();
                                          });
  }
  gathered.sent_all();
}

// Gathers the transactions of every coordinator on this broker.
class TransactionListing {
 public:
  TransactionListing(Call& call, const ListTransactionsRequest& request)
      : call_(call),
        producer_ids_(request.producer_id_filters.begin(), request.producer_id_filters.end()),
        filters_statuses_(!request.state_filters.empty()),
        duration_ms_(request.duration_filter) {
    for (const auto& name : std::set(request.state_filters.begin(), request.state_filters.end())) {
      const auto status = parse_transaction_status(name);
      status ? void(statuses_.insert(*status)) : response_.unknown_state_filters.push_back(name);
    }
    if (!request.transactional_id_pattern.value_or("").empty())
      pattern_.emplace(*request.transactional_id_pattern, RE2::Quiet);
  }

  void start() {
    if (pattern_ && !pattern_->ok()) return refuse(ErrorCode::invalid_regular_expression);
    const auto coordinators = local_coordinators(call_, Role::transaction_coordinator);
    missing_ = coordinators.size();
    if (missing_ == 0) return call_.respond(response_);
    for (const auto& coordinator : coordinators) {
      ask_coordinator<TransactionsListed>(call_, coordinator, ListTransactions{},
                                          [this](ErrorCode error, TransactionsListed* listed) { take(error, listed); });
    }
  }

 private:
  void take(ErrorCode error, TransactionsListed* listed) {
    if (listed != nullptr) {
      for (auto& entry : listed->entries) {
        if (!wants(entry)) continue;
        response_.transactions.push_back(
            {std::move(entry.transactional_id), entry.producer_id, std::string(status_name(entry.status))});
      }
    } else if (error != ErrorCode::not_coordinator) {
      return refuse(ErrorCode::coordinator_load_in_progress);
    }
    if (--missing_ > 0) return;
    std::ranges::sort(response_.transactions, {}, &ListTransactionsResponse::Transaction::transactional_id);
    call_.respond(response_);
  }

  [[nodiscard]] bool wants(const TransactionsListed::Entry& entry) const {
    return (producer_ids_.empty() || producer_ids_.contains(entry.producer_id)) &&
           (!filters_statuses_ || statuses_.contains(entry.status)) &&
           (duration_ms_ < 0 || now_ - entry.started > duration_ms_) &&
           (!pattern_ || RE2::FullMatch(entry.transactional_id, *pattern_));
  }

  void refuse(ErrorCode error) { call_.respond(ListTransactionsResponse{.error_code = error}); }

  Call& call_;
  std::set<ProducerId> producer_ids_;
  bool filters_statuses_;
  std::set<TransactionStatus> statuses_;
  std::int64_t duration_ms_;
  Timestamp now_ = call_.context().wall_clock();
  std::optional<RE2> pattern_;
  ListTransactionsResponse response_;
  std::size_t missing_ = 0;
};

void serve_list_transactions(Call& call, ListTransactionsRequest request) {
  call.keep<TransactionListing>(call, request).start();
}

void serve_write_markers(Call& call, kafka::WriteTxnMarkersRequest request) {
  auto& gathered = call.keep<Gathered<WriteTxnMarkersResponse>>(call);
  const auto view = call.view();
  gathered.response.markers.reserve(request.markers.size());
  for (const auto& marker : request.markers) {
    auto& topics = gathered.response.markers.emplace_back(WriteTxnMarkersResponse::Marker{marker.producer_id}).topics;
    WriteMarkers write{{marker.producer_id, marker.producer_epoch, marker.committed,
                        marker.transaction_version >= epoch_bumping_version, marker.coordinator_epoch}};
    std::vector<ErrorCode*> pending;
    topics.reserve(marker.topics.size());
    for (const auto& topic : marker.topics) {
      auto& results = topics.emplace_back(kafka::TxnTopicResult{topic.name}).partitions;
      results.reserve(topic.partitions.size());
      for (const auto index : topic.partitions) {
        const auto found = route(call, *view, topic.name, std::nullopt, index);
        auto& error = results.emplace_back(kafka::TxnPartitionResult{index, found.error}).error_code;
        if (error != ErrorCode::none) continue;
        if (std::ranges::count(found.topic->partition(index)->replicas, call.context().node()) == 0) {
          error = ErrorCode::unknown_topic_or_partition;
        } else if (marker.producer_id < 0 || marker.producer_epoch < 0) {
          error = ErrorCode::unknown_server_error;
        } else {
          write.targets.push_back({found.replica.partition()});
          pending.push_back(&error);
        }
      }
    }
    gathered.ask<MarkersWritten>(call.context().local(Role::transaction_courier), std::move(write),
                                 [pending = std::move(pending)](MarkersWritten* written) {
                                   for (std::size_t index = 0; index < pending.size(); ++index)
                                     *pending[index] = written->errors.at(index);
                                 });
  }
  gathered.sent_all();
}

}  // namespace

const Api describe_producers_api = api_of<kafka::DescribeProducersRequest, serve_describe_producers>();
const Api describe_transactions_api = api_of<kafka::DescribeTransactionsRequest, serve_describe_transactions>();
const Api list_transactions_api = api_of<ListTransactionsRequest, serve_list_transactions>();
const Api write_txn_markers_api = api_of<kafka::WriteTxnMarkersRequest, serve_write_markers>();

}  // namespace understudy
