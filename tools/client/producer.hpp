#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>

#include "protocol/kafka/produce.hpp"
#include "protocol/records/record.hpp"
#include "tools/client/client.hpp"

namespace understudy::client {

enum class Acks : std::int8_t { all = -1, none = 0, leader = 1 };

struct ProducerOptions {
  Acks acks = Acks::all;
  bool idempotent = true;  // Needs acks=all.
  Compression compression = Compression::none;
  std::size_t batch_bytes = std::size_t{256} << 10;  // A batch closes once it has this much.
  std::size_t in_flight_max = 5;                     // For each partition. A broker remembers five batches.
  std::int32_t retries = INT32_MAX;
  Duration linger{};
  Duration delivery_timeout = 30s;  // Checked between attempts.
  NodeId fixed_broker = no_node;    // Writes there, whatever the metadata says.
};

struct Delivery {
  Failure failure;
  bool indefinite = false;  // It failed, but the record may be in the log.
  Offset offset = -1;       // Unknown with acks=0.
  NodeId broker = no_node;  // The last that it was sent to.
};

using DeliveryHandler = std::function<void(const Delivery&)>;

// The partition that Kafka's Java client gives this key.
[[nodiscard]] std::int32_t partition_for_key(ByteSpan key, std::int32_t partition_count);

// Batches, sends and retries records. A ClientError that no record can be blamed for is thrown by `flush`.
class Producer {
 public:
  Producer(Client& client, ProducerOptions options);

  // The handler is called once, and must not call the producer.
  void send(const TopicPartition& partition, Record record, DeliveryHandler handler);
  // Waits while too much is undelivered.
  Task<> await_room();
  // Waits until every handler has been called.
  Task<> flush();

 private:
  static constexpr std::size_t buffered_bytes_max = std::size_t{16} << 20;
  static constexpr std::size_t request_bytes_max = std::size_t{4} << 20;  // A request closes once it has this much.

  struct PendingBatch {
    enum class State : std::uint8_t { waiting, in_flight, doomed, done };

    std::vector<Record> records;
    std::vector<DeliveryHandler> handlers;
    std::size_t size = 0;
    Instant deadline;
    Bytes bytes;  // Fixed at the first attempt, so that a retry is recognised.
    State state = State::waiting;
    std::int64_t attempts = 0;
    NodeId broker = no_node;
    bool sent_first = false;  // Every batch before it had been acknowledged.
    bool maybe_written = false;
    Failure failure;
  };

  struct Queue {
    std::deque<PendingBatch> batches;
    std::size_t in_flight = 0;
    const Connection* route = nullptr;  // Of those in flight.
    bool stalled = false;               // One has failed, so the rest must come back before any is sent again.
    // Until then a broker would take any sequence as the first, so batches go one at a time.
    bool sequence_established = false;
    ProducerId producer_id = no_producer;
    ProducerEpoch epoch = 0;
    std::int32_t next_sequence = 0;
  };

  struct Flight {
    TopicPartition partition;
    TopicId topic_id;
    PendingBatch* batch = nullptr;
  };

  Task<> run();
  Task<> serve();
  Task<> fetch_producer_id();
  Task<> send_to(NodeId broker, std::vector<TopicPartition> partitions);
  Task<> await_response(std::shared_ptr<Connection> connection, Task<std::optional<kafka::ProduceResponse>> call,
                        std::vector<Flight> flights);
  [[nodiscard]] PendingBatch* next_batch(Queue& queue) const;
  void launch(Queue& queue, PendingBatch& batch, const Connection& route);
  void land(const Flight& flight, Failure failure, Offset offset);
  void settle(Queue& queue);
  void finish(PendingBatch& batch, Offset offset);
  void rethrow_failure() const;

  Client& client_;
  ProducerOptions options_;
  ProducerId producer_id_ = no_producer;
  std::map<TopicPartition, Queue> queues_;
  std::set<TopicPartition> busy_;  // Those with batches.
  std::size_t buffered_bytes_ = 0;
  bool needs_refresh_ = false;
  bool changed_ = false;
  std::exception_ptr failure_;
  Signal work_;
  Signal delivered_;
  TaskGroup tasks_;
};

}  // namespace understudy::client
