#include "tools/client/producer.hpp"

#include <algorithm>

#include "protocol/kafka/producer_id.hpp"

namespace understudy::client {

namespace {

constexpr std::size_t record_overhead = 64;  // In memory, so that tiny records fill the buffer too.

// Whether the broker may have appended a batch that it answered so.
bool is_indefinite(ErrorCode code) {
  if (code == ErrorCode::not_enough_replicas || code == ErrorCode::corrupt_message) return false;
  return is_retriable(code) || code == ErrorCode::unknown_server_error;
}

std::uint32_t murmur2(ByteSpan key) {
  constexpr std::uint32_t multiplier = 0x5bd1e995;
  const auto little_endian = [](ByteSpan bytes) {
    std::uint32_t word = 0;
    for (std::size_t index = 0; index < bytes.size(); ++index) word |= std::uint32_t{bytes[index]} << (8 * index);
    return word;
  };
  auto hash = 0x9747b28cU ^ static_cast<std::uint32_t>(key.size());
  for (; key.size() >= 4; key = key.subspan(4)) {
    const auto word = little_endian(key.first(4)) * multiplier;
    hash = hash * multiplier ^ (word ^ word >> 24) * multiplier;
  }
  if (!key.empty()) hash = (hash ^ little_endian(key)) * multiplier;
  hash = (hash ^ hash >> 13) * multiplier;
  return hash ^ hash >> 15;
}

}  // namespace

std::int32_t partition_for_key(ByteSpan key, std::int32_t partition_count) {
  return static_cast<std::int32_t>(murmur2(key) & INT32_MAX) % partition_count;
}

Producer::Producer(Client& client, ProducerOptions options)
    : client_(client), options_(options), work_(client.script()), delivered_(client.script()), tasks_(client.script()) {
  INVARIANT(!options.idempotent || (options.acks == Acks::all && options.in_flight_max <= 5));
  tasks_.start_unjoined(run());
}

void Producer::send(const TopicPartition& partition, Record record, DeliveryHandler handler) {
  const auto size = record_overhead + (record.key ? record.key->size() : 0) + (record.value ? record.value->size() : 0);
  auto& batches = queues_[partition].batches;
  if (batches.empty()) busy_.insert(partition);
  if (batches.empty() || batches.back().attempts > 0 || batches.back().size + size > options_.batch_bytes) {
    batches.emplace_back().deadline = client_.script().now() + options_.delivery_timeout;
  }
  auto& batch = batches.back();
  batch.records.push_back(std::move(record));
  batch.handlers.push_back(std::move(handler));
  batch.size += size;
  buffered_bytes_ += size;
  changed_ = true;
  work_.notify();
}

Task<> Producer::await_room() {
  while (buffered_bytes_ >= buffered_bytes_max && !failure_) co_await delivered_.wait();
  rethrow_failure();
}

Task<> Producer::flush() {
  while (buffered_bytes_ > 0 && !failure_) co_await delivered_.wait();
  rethrow_failure();
}

void Producer::rethrow_failure() const {
  if (failure_) std::rethrow_exception(failure_);
}

Task<> Producer::run() {
  try {
    while (true) {
      if (!changed_ && !needs_refresh_) {
        co_await work_.wait();
        if (options_.linger > 0s) co_await client_.script().sleep(options_.linger);
      }
      changed_ = false;
      co_await serve();
    }
  } catch (const ClientError&) {
    failure_ = std::current_exception();
    delivered_.notify();
  }
}

Task<> Producer::serve() {
  if (std::exchange(needs_refresh_, false)) {
    std::vector<std::string> topics;
    for (const auto& partition : busy_) {
      if (topics.empty() || topics.back() != partition.topic) topics.push_back(partition.topic);
    }
    co_await client_.script().sleep(client_.options().retry_backoff);
    co_await client_.refresh(std::move(topics));
  }
  if (options_.idempotent && producer_id_ == no_producer && !busy_.empty()) co_await fetch_producer_id();

  std::map<NodeId, std::vector<TopicPartition>> by_broker;
  for (auto partition = busy_.begin(); partition != busy_.end();) {
    auto& queue = queues_[*partition];
    settle(queue);
    if (next_batch(queue) != nullptr) {
      const auto broker = options_.fixed_broker != no_node ? options_.fixed_broker : client_.leader(*partition).broker;
      if (broker == no_node) client_.note_problem("the partition has no leader");
      if (broker == no_node || (options_.idempotent && producer_id_ == no_producer)) {
        needs_refresh_ = true;
      } else {
        by_broker[broker].push_back(*partition);
      }
    }
    partition = queue.batches.empty() ? busy_.erase(partition) : std::next(partition);
  }
  for (auto& entry : by_broker) co_await send_to(entry.first, std::move(entry.second));
}

Task<> Producer::fetch_producer_id() {
  const kafka::InitProducerIdRequest request;
  const auto response = co_await client_.call(no_node, request);
  if (!response) co_return;
  if (response->error_code == ErrorCode::none) {
    producer_id_ = response->producer_id;
    co_return;
  }
  client_.note_problem("InitProducerId failed with " + error_name(response->error_code));
  if (!is_retriable(response->error_code)) throw ClientError(client_.problem());
}

Task<> Producer::send_to(NodeId broker, std::vector<TopicPartition> partitions) {
  const auto connection = co_await client_.connect(broker);
  if (!connection) {
    needs_refresh_ = true;
    co_return;
  }
  const auto wait = std::min(client_.options().request_timeout, options_.delivery_timeout);
  kafka::ProduceRequest request;
  request.acks = static_cast<std::int16_t>(options_.acks);
  request.timeout_ms = static_cast<std::int32_t>(wait / 1ms);
  std::vector<Flight> flights;
  std::size_t size = 0;
  for (auto& partition : partitions) {
    auto& queue = queues_[partition];
    auto* batch = next_batch(queue);
    // Order holds only on one connection.
    if (batch == nullptr || (queue.in_flight > 0 && queue.route != connection.get())) continue;
    changed_ = true;
    if (size >= request_bytes_max) break;
    launch(queue, *batch, *connection);
    batch->broker = broker;
    size += batch->bytes.size();
    if (request.topics.empty() || request.topics.back().name != partition.topic) {
      request.topics.push_back({.name = partition.topic, .topic_id = client_.topic(partition.topic).id});
    }
    request.topics.back().partitions.push_back({partition.index, batch->bytes});
    flights.push_back({std::move(partition), request.topics.back().topic_id, batch});
  }
  if (flights.empty()) co_return;
  if (options_.acks != Acks::none) {
    tasks_.start_unjoined(await_response(connection, connection->call(request, wait), std::move(flights)));
    co_return;
  }
  connection->tell(request);
  const bool sent = co_await connection->drain();
  for (const auto& flight : flights) {
    land(flight, sent ? Failure{} : Failure{ErrorCode::network_exception, connection->problem()}, -1);
  }
  // A broker reports an error only by closing the connection.
  if (client_.script().now() - client_.refreshed_at() > 1s) needs_refresh_ = true;
}

Task<> Producer::await_response(std::shared_ptr<Connection> connection,
                                Task<std::optional<kafka::ProduceResponse>> call, std::vector<Flight> flights) {
  const auto response = co_await call;
  // A topic is named by its id or by its name, as the version has it.
  std::map<std::tuple<std::string_view, TopicId, std::int32_t>, const kafka::ProduceResponse::Partition*> answers;
  if (response) {
    for (const auto& topic : response->topics) {
      for (const auto& answer : topic.partitions) answers[{topic.name, topic.topic_id, answer.index}] = &answer;
    }
  }
  for (const auto& flight : flights) {
    auto found = answers.find({"", flight.topic_id, flight.partition.index});
    if (found == answers.end()) found = answers.find({flight.partition.topic, {}, flight.partition.index});
    if (found == answers.end()) {
      land(flight, {ErrorCode::network_exception, response ? "the answer left it out" : connection->problem()}, -1);
    } else {
      const auto& answer = *found->second;
      const auto& cause = answer.record_errors.empty() ? answer.error_message : answer.record_errors.front().message;
      land(flight, {answer.error_code, cause.value_or("")}, answer.base_offset);
    }
  }
}

Producer::PendingBatch* Producer::next_batch(Queue& queue) const {
  if (queue.stalled) return nullptr;
  const auto window = options_.idempotent && !queue.sequence_established ? 1 : options_.in_flight_max;
  for (std::size_t index = 0; index < std::min(window, queue.batches.size()); ++index) {
    if (queue.batches[index].state == PendingBatch::State::waiting) return &queue.batches[index];
  }
  return nullptr;
}

void Producer::launch(Queue& queue, PendingBatch& batch, const Connection& route) {
  if (batch.attempts++ == 0) {
    BatchOptions options{.compression = options_.compression};
    if (options_.idempotent) {
      if (queue.producer_id == no_producer) queue.producer_id = producer_id_;
      options = {options_.compression, queue.producer_id, queue.epoch, queue.next_sequence};
      queue.next_sequence = static_cast<std::int32_t>((queue.next_sequence + std::ssize(batch.records)) & INT32_MAX);
    }
    batch.bytes = build_batch(batch.records, options).bytes;
    batch.records = {};
  }
  batch.state = PendingBatch::State::in_flight;
  batch.sent_first = &batch == &queue.batches.front();
  ++queue.in_flight;
  queue.route = &route;
}

void Producer::land(const Flight& flight, Failure failure, Offset offset) {
  auto& queue = queues_[flight.partition];
  auto& batch = *flight.batch;
  --queue.in_flight;
  changed_ = true;
  work_.notify();
  batch.failure = std::move(failure);
  const auto code = batch.failure.code;
  if (code == ErrorCode::none) {
    queue.sequence_established = true;
    finish(batch, offset);
    return;
  }
  client_.note_problem("writing to " + flight.partition.text() + " failed with " + describe(batch.failure));
  const bool follows_a_failure = code == ErrorCode::out_of_order_sequence_number && !batch.sent_first;
  const bool misdirected = code == ErrorCode::not_leader_or_follower && options_.fixed_broker != no_node;
  const bool may_retry = (is_retriable(code) && !misdirected) || follows_a_failure;
  batch.maybe_written |= is_indefinite(code);
  batch.state =
      may_retry && batch.attempts <= options_.retries ? PendingBatch::State::waiting : PendingBatch::State::doomed;
  queue.stalled = true;
  needs_refresh_ = true;
}

void Producer::settle(Queue& queue) {
  using State = PendingBatch::State;
  if (queue.in_flight == 0) {
    queue.stalled = false;
    bool sequence_broken = false;
    for (auto& batch : queue.batches) {
      const bool numbered = options_.idempotent && batch.attempts > 0;
      const bool lost = batch.state == State::doomed || batch.deadline <= client_.script().now();
      if (batch.state == State::done) continue;
      if (!lost && batch.attempts == 0) break;
      if (!lost) continue;
      // One that was out of order only behind another has failed for lack of time.
      const bool only_waited =
          batch.state == State::waiting && batch.failure.code == ErrorCode::out_of_order_sequence_number;
      if (!batch.failure || only_waited) batch.failure = {ErrorCode::request_timed_out, client_.problem()};
      sequence_broken |= numbered;
      finish(batch, -1);
    }
    // A new epoch starts its sequence afresh, and fences whatever of the old one is still on its way (KIP-360).
    if (sequence_broken) {
      for (auto& batch : queue.batches) {
        if (batch.attempts > 0 && batch.state != State::done) finish(batch, -1);
      }
      queue.next_sequence = 0;
      queue.sequence_established = false;
      if (++queue.epoch == INT16_MAX) {
        queue.epoch = 0;
        queue.producer_id = producer_id_ = no_producer;
      }
    }
  }
  while (!queue.batches.empty() && queue.batches.front().state == State::done) queue.batches.pop_front();
}

void Producer::finish(PendingBatch& batch, Offset offset) {
  batch.state = PendingBatch::State::done;
  Delivery delivery{batch.failure, batch.failure && batch.maybe_written, offset, batch.broker};
  for (const auto& handler : batch.handlers) {
    handler(delivery);
    if (offset >= 0) ++delivery.offset;
  }
  buffered_bytes_ -= batch.size;
  delivered_.notify();
}

}  // namespace understudy::client
