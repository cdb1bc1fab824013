#include "tools/simulation/transactional_producer.hpp"

#include "protocol/kafka/find_coordinator.hpp"
#include "protocol/kafka/group_offsets.hpp"
#include "protocol/kafka/produce.hpp"
#include "protocol/kafka/producer_id.hpp"
#include "protocol/kafka/transactions.hpp"

namespace understudy::simulation {

namespace {

constexpr auto own_error = [](const auto& response) { return response.error_code; };
constexpr auto partition_error = [](const auto& response) { return response.topics.at(0).partitions.at(0).error_code; };
constexpr auto offset_error = [](const kafka::OffsetFetchResponse& response) {
  const auto& group = response.groups.at(0);
  return group.error_code != ErrorCode::none ? group.error_code : partition_error(group);
};

// False for an error that a retry may cure.
bool is_definite(const kafka::ApiInfo& api, ErrorCode error, bool may_have_ended) {
  if (is_retriable(error)) return false;
  if (error == ErrorCode::none || error == ErrorCode::producer_fenced || error == ErrorCode::invalid_producer_epoch)
    return true;
  if (may_have_ended && (error == ErrorCode::invalid_txn_state || error == ErrorCode::transaction_abortable))
    return true;
  throw client::ClientError(fmt::format("{} failed with {}", api.name, error_name(error)));
}

}  // namespace

Task<NodeId> TransactionalProducer::find(Coordinator coordinator) {
  const kafka::FindCoordinatorRequest request{.key_type = static_cast<std::int8_t>(coordinator),
                                              .coordinator_keys = {id_}};
  const std::vector<std::string> no_topics;
  while (!coordinators_.contains(coordinator)) {
    const auto response = co_await client_.call(no_node, request);
    if (response && response->coordinators.at(0).error_code == ErrorCode::none) {
      coordinators_[coordinator] = response->coordinators.front().node_id;
      co_await client_.refresh(no_topics);
    } else {
      co_await client_.script().sleep(client_.options().retry_backoff);
    }
  }
  co_return coordinators_[coordinator];
}

template <class Request, class ErrorOf>
Task<typename Request::Response> TransactionalProducer::ask(Coordinator coordinator, const Request& request,
                                                            ErrorOf error_of) {
  while (true) {
    const auto broker = co_await find(coordinator);
    auto response = co_await client_.call(broker, request);
    if (response && is_definite(Request::api, error_of(*response), std::is_same_v<Request, kafka::EndTxnRequest>))
      co_return std::move(*response);
    doubtful_ = doubtful_ || !response;
    coordinators_.erase(coordinator);
    co_await client_.script().sleep(client_.options().retry_backoff);
  }
}

Task<ErrorCode> TransactionalProducer::init(Duration timeout) {
  const kafka::InitProducerIdRequest request{id_, static_cast<std::int32_t>(timeout / 1ms), session.id, session.epoch};
  const auto response = co_await ask(Coordinator::transaction, request, own_error);
  session = {response.producer_id, response.producer_epoch};
  doubtful_ = false;
  co_return response.error_code;
}

Task<ErrorCode> TransactionalProducer::add(client::TopicPartition partition) {
  if (bumps_epoch_) co_return ErrorCode::none;
  ended_ = false;
  kafka::AddPartitionsToTxnRequest request{
      .transactional_id = id_, .producer_id = session.id, .producer_epoch = session.epoch};
  request.topics.push_back({partition.topic, {partition.index}});
  const auto response = co_await ask(Coordinator::transaction, request, partition_error);
  co_return partition_error(response);
}

Task<std::optional<Offset>> TransactionalProducer::write(Session& as, client::TopicPartition partition,
                                                         std::vector<Record> records, int attempts) {
  auto& sequence = as.sequences[partition];
  const auto batch = build_batch(
      records, {.producer_id = as.id, .producer_epoch = as.epoch, .base_sequence = sequence, .transactional = true});
  sequence += batch.header.record_count;
  kafka::ProduceRequest request{id_, -1, static_cast<std::int32_t>(client_.options().request_timeout / 1ms)};
  request.topics.push_back({.name = partition.topic, .partitions = {{partition.index, batch.bytes}}});
  const std::vector<std::string> topics(1, partition.topic);
  if (client_.leader(partition).broker == no_node) co_await client_.refresh(topics);
  for (; attempts > 0; --attempts) {
    if (const auto leader = client_.leader(partition).broker; leader != no_node) {
      request.topics.front().topic_id = client_.topic(partition.topic).id;
      const auto response = co_await client_.call(leader, request);
      const auto error = response ? partition_error(*response) : ErrorCode::network_exception;
      if (error == ErrorCode::none) co_return response->topics.front().partitions.front().base_offset;
      if (is_definite(kafka::ProduceRequest::api, error, ended_)) break;
      doubtful_ = doubtful_ || !response;
    }
    co_await client_.script().sleep(client_.options().retry_backoff);
    co_await client_.refresh(topics);
  }
  doubtful_ = true;
  co_return std::nullopt;
}

Task<ErrorCode> TransactionalProducer::send_offset(client::TopicPartition partition, Offset offset) {
  if (!bumps_epoch_) {
    const kafka::AddOffsetsToTxnRequest addition{id_, session.id, session.epoch, id_};
    const auto added = co_await ask(Coordinator::transaction, addition, own_error);
    if (added.error_code != ErrorCode::none) co_return added.error_code;
  }
  const auto topic = co_await client_.await_topic(partition.topic, Instant::max());
  kafka::TxnOffsetCommitRequest request{id_, id_, session.id, session.epoch};
  request.topics.push_back({partition.topic, topic.id, {{.index = partition.index, .offset = offset}}});
  const auto response = co_await ask(Coordinator::group, request, partition_error);
  co_return partition_error(response);
}

Task<ErrorCode> TransactionalProducer::end(bool commit) {
  const kafka::EndTxnRequest request{id_, session.id, session.epoch, commit};
  const auto response = co_await ask(Coordinator::transaction, request, own_error);
  ended_ = !bumps_epoch_;
  if (bumps_epoch_ && response.error_code == ErrorCode::none) session = {response.producer_id, response.producer_epoch};
  co_return response.error_code;
}

Task<Offset> TransactionalProducer::fetch_offset(client::TopicPartition partition) {
  const auto topic = co_await client_.await_topic(partition.topic, Instant::max());
  kafka::OffsetFetchRequest request{.require_stable = true};
  request.groups.push_back({.group_id = id_});
  request.groups.front().topics.emplace().push_back({partition.topic, topic.id, {partition.index}});
  const auto response = co_await ask(Coordinator::group, request, offset_error);
  co_return response.groups.at(0).topics.at(0).partitions.at(0).offset;
}

}  // namespace understudy::simulation
