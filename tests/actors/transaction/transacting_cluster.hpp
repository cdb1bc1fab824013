// Four simulated brokers, and a transactional producer that is driven one request at a time.
#pragma once

#include <gtest/gtest.h>

#include "protocol/kafka/offsets.hpp"
#include "protocol/kafka/producer_id.hpp"
#include "protocol/kafka/transactions.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace understudy {

class TransactingCluster : public testing::Test {
 protected:
  using Values = std::vector<std::string>;

  static constexpr const char* id = "checkout";
  static constexpr const char* topic = "orders";

  // Brokers 1 and 2 lead the two partitions, and broker 3 is the coordinator.
  explicit TransactingCluster(const Properties& settings = {},
                              const std::vector<std::vector<int>>& replicas = {{1}, {2}})
      : cluster(4, settings) {
    cluster.create_topic("__transaction_state", {{3, 4, 1}});
    cluster.create_topic(topic, replicas);
    EXPECT_EQ(init(), ErrorCode::none);
  }

  ErrorCode init(std::int32_t timeout_ms = 60'000, bool as_self = false) {
    kafka::InitProducerIdRequest request{id, timeout_ms};
    if (as_self) request = {id, timeout_ms, producer_id, epoch};
    const auto response = cluster.call(coordinator, request);
    if (response.error_code == ErrorCode::none) adopt(response.producer_id, response.producer_epoch);
    return response.error_code;
  }

  void adopt(ProducerId new_id, ProducerEpoch new_epoch) {
    producer_id = new_id;
    epoch = new_epoch;
    sequences.clear();
  }

  ErrorCode add(std::int32_t partition) {
    const kafka::AddPartitionsToTxnRequest request{{}, id, producer_id, epoch, {{topic, {partition}}}};
    return cluster.call(coordinator, request, 3).topics.at(0).partitions.at(0).error_code;
  }

  // Uses up a sequence number, so that the request can be sent late.
  kafka::ProduceRequest next_write(const std::string& value, std::int32_t partition = 0) {
    const auto batch = batch_of({value}, {Compression::none, producer_id, epoch, sequences[partition]++, true});
    auto request = SimulatedCluster::produce_request(topic, batch, -1, partition);
    request.transactional_id = id;
    return request;
  }

  [[nodiscard]] std::int16_t produce_version() const { return version == 2 ? 12 : 10; }

  ErrorCode send(const kafka::ProduceRequest& request) {
    const auto leader = leaders.at(static_cast<std::size_t>(request.topics.at(0).partitions.at(0).index));
    return cluster.call(leader, request, produce_version()).topics.at(0).partitions.at(0).error_code;
  }

  void write(const std::string& value, std::int32_t partition = 0) {
    if (version == 1) ASSERT_EQ(add(partition), ErrorCode::none);
    ASSERT_EQ(send(next_write(value, partition)), ErrorCode::none);
  }

  kafka::EndTxnResponse send(const kafka::EndTxnRequest& request) {
    return cluster.call(coordinator, request, version == 2 ? 5 : 4);
  }

  ErrorCode end(bool commit) {
    const auto response = send(kafka::EndTxnRequest{id, producer_id, epoch, commit});
    if (version == 2 && response.error_code == ErrorCode::none) adopt(response.producer_id, response.producer_epoch);
    return response.error_code;
  }

  // Ends the transaction, and lets its markers land.
  void finish(bool commit) {
    ASSERT_EQ(end(commit), ErrorCode::none);
    cluster.pass(1s);
  }

  ErrorCode write_marker(const kafka::WriteTxnMarkersRequest::Marker& marker) {
    const auto leader = leaders.at(static_cast<std::size_t>(marker.topics.at(0).partitions.at(0)));
    return cluster.call(leader, kafka::WriteTxnMarkersRequest{{marker}})
        .markers.at(0)
        .topics.at(0)
        .partitions.at(0)
        .error_code;
  }

  kafka::FetchResponse::Partition fetch_committed(std::int32_t partition = 0) {
    auto request = SimulatedCluster::fetch_request(topic, 0, partition);
    request.isolation_level = 1;
    return cluster.call(leaders.at(static_cast<std::size_t>(partition)), request, 12).topics.at(0).partitions.at(0);
  }

  // What a read_committed consumer is given.
  Values committed(std::int32_t partition = 0) {
    const auto fetched = fetch_committed(partition);
    Values values;
    bool aborted = false;
    for (const auto& batch : split_batches(Bytes::join(fetched.records))) {
      for (const auto& each : fetched.aborted_transactions.value())
        aborted |= each.first_offset == batch.header.base_offset;
      if (batch.header.is_control()) {
        aborted = false;
      } else if (!aborted) {
        values.push_back(values_of({batch.bytes}).at(0));
      }
    }
    return values;
  }

  bool is_stable(std::int32_t partition = 0) {
    const auto fetched = fetch_committed(partition);
    return fetched.error_code == ErrorCode::none && fetched.last_stable_offset == fetched.high_watermark;
  }

  kafka::DescribeTransactionsResponse::Transaction describe() {
    return cluster.call(coordinator, kafka::DescribeTransactionsRequest{{id}}).transactions.at(0);
  }

  void kill_coordinator() {
    cluster.inject(FaultKind::kill, "broker:3");
    cluster.pass(3s);
    coordinator = 4;
  }

  SimulatedCluster cluster;
  int coordinator = 3;
  std::vector<int> leaders{1, 2};
  int version = 2;  // Of transactions.
  ProducerId producer_id = no_producer;
  ProducerEpoch epoch = -1;
  std::map<std::int32_t, std::int32_t> sequences;
};

}  // namespace understudy
