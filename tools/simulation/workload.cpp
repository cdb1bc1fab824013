#include "tools/simulation/workload.hpp"

#include <algorithm>
#include <cstring>

#include "tools/client/admin.hpp"
#include "tools/simulation/broken_invariant.hpp"

namespace understudy::simulation {

namespace {

using client::Client;
using client::ClientError;

// The run's own limit catches a call that never succeeds.
constexpr int checking_producer = -1;

client::ClientOptions complete_options(const Stage& stage, std::string id, client::ClientOptions options) {
  options.bootstrap = stage.bootstrap;
  options.client_id = std::move(id);
  stage.random().shuffle(options.bootstrap);
  return options;
}

Record make_record(Stage& stage, History::RecordId id) {
  auto& random = stage.random();
  const auto padding = random.one_in(600) ? random.between(66'000, 150'000) : random.between(0, 120);
  auto value = Bytes::uninitialised(sizeof(id) + static_cast<std::size_t>(padding));
  std::ranges::fill(value.writable(), static_cast<std::uint8_t>(id));
  std::memcpy(value.writable().data(), &id, sizeof(id));
  Record record{.timestamp = stage.script.context().wall_clock() - random.between(0, 2000), .value = std::move(value)};
  if (random.one_in(4)) record.key = Bytes::copy_of("key");
  if (random.one_in(16)) record.headers.push_back({"header", record.key});
  return record;
}

History::Read read_of(const Record& record) {
  History::Read read{record.offset, UINT64_MAX, record.timestamp};
  if (record.value && record.value->size() >= sizeof(read.record)) {
    std::memcpy(&read.record, record.value->data(), sizeof(read.record));
  }
  return read;
}

// A producer whose every record goes into the history.
class Writer {
 public:
  Writer(Stage& stage, Client& client, int number, const client::ProducerOptions& options)
      : producer(client, options),
        stage_(stage),
        number_(number),
        promises_{.durable = options.acks == client::Acks::all,
                  .once = options.idempotent || options.retries == 0,
                  .ordered = options.idempotent},
        answered_(options.acks != client::Acks::none) {}

  // `partition` must outlive the delivery.
  void write(const WorkloadPartition& partition) {
    const auto id = stage_.history.sent(number_, promises_, partition.id);
    producer.send(partition.name, make_record(stage_, id),
                  [this, id, &partition](const client::Delivery& delivery) { complete(id, partition.id, delivery); });
  }

  client::Producer producer;
  std::map<PartitionId, Offset> acknowledged_ends;

 private:
  void complete(History::RecordId id, const PartitionId& partition, const client::Delivery& delivery) {
    const auto code = delivery.failure.code;
    // A batch is out of order, rightly, when the one before it failed, or went to this broker's successor.
    const bool follows_a_gap =
        code == ErrorCode::out_of_order_sequence_number &&
        (failed_.contains(partition) ||
         (acknowledged_ends.contains(partition) &&
          stage_.checker.was_deposed_before({delivery.broker, partition}, acknowledged_ends.at(partition) - 1)));
    if (delivery.failure && !is_retriable(code) && !follows_a_gap) {
      throw BrokenInvariant("unexpected-error", fmt::format("record {} got {}", id, client::describe(delivery.failure)),
                            partition);
    }
    if (delivery.failure) {
      failed_.insert(partition);
      stage_.history.completed(id, delivery.indefinite ? History::Outcome::indefinite : History::Outcome::failed, -1);
    } else if (answered_) {
      failed_.erase(partition);
      acknowledged_ends[partition] = std::max(acknowledged_ends[partition], delivery.offset + 1);
      stage_.history.completed(id, History::Outcome::acknowledged, delivery.offset);
    }
  }

  Stage& stage_;
  int number_;
  History::Promises promises_;
  bool answered_;
  std::set<PartitionId> failed_;  // Since their last success.
};

Wait pace(Stage& stage, Duration pause_max) {
  const bool bursting = stage.script.now() < stage.burst_until;
  return stage.stirred.wait(bursting ? stage.random().between(200us, 4ms) : stage.random().between(1ms, pause_max));
}

Task<> produce(Stage& stage, const WorkloadPartitions& partitions, int number, const ProducerPlan& plan) {
  auto& random = stage.random();
  Client client(stage.script, complete_options(stage, fmt::format("producer-{}", number), plan.client));
  Writer writer(stage, client, number, plan.producer);
  while (!stage.stopping) {
    for (auto spread = random.one_in(4) ? 3 : 1; spread > 0; --spread) {
      const auto& partition = random.pick(partitions);
      for (auto count = random.between(1, 5); count > 0; --count) writer.write(partition);
    }
    co_await pace(stage, plan.pause_max);
  }
  co_await writer.producer.flush();
}

const WorkloadPartition& find(const WorkloadPartitions& partitions, const client::TopicPartition& name) {
  return *std::ranges::find(partitions, name, &WorkloadPartition::name);
}

Task<> consume(Stage& stage, const WorkloadPartitions& partitions, int number, const ConsumerPlan& plan) {
  auto& random = stage.random();
  Client client(stage.script, complete_options(stage, fmt::format("consumer-{}", number), plan.client));
  client::Consumer consumer(client, plan.consumer);
  for (const auto& partition : partitions) consumer.assign(partition.name, 0);
  while (!stage.stopping) {
    const auto polled = co_await consumer.poll(2s);
    for (const auto& fetched : polled) {
      const auto& id = find(partitions, fetched.partition).id;
      check_fetched(stage, id, fetched);
      for (const auto& record : fetched.records) stage.history.polled(number, id, read_of(record));
    }
    if (!plan.lags) continue;
    co_await pause(stage, random.between(100ms, 4s));
    if (!random.one_in(4)) continue;
    const auto& partition = random.pick(partitions);
    const auto offset = random.between(0, consumer.position(partition.name));
    consumer.assign(partition.name, offset);
    stage.history.sought(number, partition.id, offset);
  }
}

// Writes to each partition until it acknowledges, then reads all up to there and checks it against the history.
Task<> write_and_verify(Stage& stage, Client& client, const WorkloadPartitions& partitions) {
  const client::ProducerOptions producer_options;
  Writer writer(stage, client, checking_producer, producer_options);
  while (writer.acknowledged_ends.size() < partitions.size()) {
    for (const auto& partition : partitions) writer.write(partition);
    co_await writer.producer.flush();
  }

  const client::ConsumerOptions consumer_options;
  client::Consumer consumer(client, consumer_options);
  for (const auto& partition : partitions) consumer.assign(partition.name, 0);
  std::map<PartitionId, std::vector<History::Read>> logs;
  const auto is_read = [&](const WorkloadPartition& partition) {
    return consumer.position(partition.name) >= writer.acknowledged_ends[partition.id];
  };
  while (!std::ranges::all_of(partitions, is_read)) {
    const auto polled = co_await consumer.poll(2s);
    for (const auto& fetched : polled) {
      const auto& id = find(partitions, fetched.partition).id;
      check_fetched(stage, id, fetched);
      std::ranges::transform(fetched.records, std::back_inserter(logs[id]), read_of);
    }
  }
  for (const auto& partition : partitions) stage.history.verify(partition.id, logs[partition.id]);
}

}  // namespace

client::ClientOptions client_options(const Stage& stage, std::string id) {
  return complete_options(stage, std::move(id), {.request_timeout = 3s, .retry_backoff = 300ms});
}

Task<bool> pause(Stage& stage, Duration duration) {
  const auto end = stage.script.now() + duration;
  while (!stage.stopping && stage.script.now() < end) co_await stage.stirred.wait(end - stage.script.now());
  co_return !stage.stopping;
}

void check_fetched(Stage& stage, const PartitionId& partition, const client::Fetched& fetched) {
  if (fetched.truncated_at) {
    throw BrokenInvariant("lost-write", fmt::format("a consumer was sent back to {}", *fetched.truncated_at),
                          partition);
  }
  if (!fetched.records.empty()) stage.checker.check_read(partition, fetched.records.back().offset + 1);
}

Task<WorkloadPartitions> ensure_topic(Stage& stage, Client& client, const TopicPlan& plan) {
  kafka::CreateTopicsRequest::Topic topic{plan.name, plan.partitions, plan.replicas};
  for (const auto& [name, value] : plan.overrides) topic.configs.push_back({name, value});
  const std::vector<std::string> names(1, plan.name);
  // Too few brokers may be up, or the name's last owner may still be being deleted.
  while (true) {
    const auto failure = co_await create_topic(client, topic, no_deadline);
    if (failure && failure.code != ErrorCode::topic_already_exists &&
        failure.code != ErrorCode::invalid_replication_factor) {
      throw ClientError("CreateTopics failed with " + client::describe(failure));
    }
    co_await client.refresh(names);
    if (!client.topic(plan.name).leaders.empty()) break;
    co_await stage.script.sleep(failure ? 1s : 20ms);
  }
  const auto id = client.topic(plan.name).id;
  WorkloadPartitions partitions;
  for (std::int32_t index = 0; index < plan.partitions; ++index)
    partitions.push_back({{plan.name, index}, {id, index}});
  co_return partitions;
}

Task<WorkloadPartitions> create_planned_topics(Stage& stage) {
  Client client(stage.script, client_options(stage, "creator"));
  WorkloadPartitions all;
  for (const auto& topic : stage.plan.topics) {
    const auto partitions = co_await ensure_topic(stage, client, topic);
    all.insert(all.end(), partitions.begin(), partitions.end());
  }
  co_return all;
}

void start_producers(Stage& stage, const WorkloadPartitions& partitions, TaskGroup& tasks) {
  int number = 0;
  for (const auto& plan : stage.plan.producers) tasks.start_unjoined(produce(stage, partitions, number++, plan));
}

void start_consumers(Stage& stage, const WorkloadPartitions& partitions, TaskGroup& tasks) {
  int number = 0;
  for (const auto& plan : stage.plan.consumers) tasks.start_unjoined(consume(stage, partitions, number++, plan));
}

Task<> list_offsets(Stage& stage, const WorkloadPartitions& partitions) {
  auto& random = stage.random();
  Client client(stage.script, client_options(stage, "lister"));
  while (!stage.stopping) {
    const auto& partition = random.pick(partitions);
    const bool by_time = random.one_in(3);
    const auto target =
        by_time ? stage.script.context().wall_clock() - random.between(0, 60'000) : client::latest_offset;
    const auto listed = co_await list_offset(client, partition.name, target, no_deadline);
    stage.checker.check_read(partition.id, by_time ? listed.offset + 1 : listed.offset);
    if (!by_time) stage.history.listed_end(partition.id, listed.source.epoch, listed.offset);
    if (by_time && listed.offset >= 0) stage.history.found_by_time(partition.id, target, listed.offset);
    co_await stage.stirred.wait(random.between(10ms, 3s));
  }
}

// A record from one life of the topic must never show in the next.
Task<> churn_topic(Stage& stage) {
  auto& random = stage.random();
  Client client(stage.script, client_options(stage, "churner"));
  TopicId last;
  while (true) {
    const bool goes_on = co_await pause(stage, random.between(0s, 20s));
    if (!goes_on) break;
    const auto partitions = co_await ensure_topic(stage, client, stage.plan.scratch_topic);
    const auto id = partitions.front().id.topic;
    // The last deletion may have reached only a deposed controller, which had never heard of the topic.
    if (id != last) {
      client.retire(std::exchange(last, id));
      co_await write_and_verify(stage, client, partitions);
      co_await pause(stage, random.between(0s, 20s));
    }

    stage.events.note("deleting topic " + stage.plan.scratch_topic.name);
    stage.checker.forget_topic(id);
    const auto failure = co_await delete_topic(client, stage.plan.scratch_topic.name, id, no_deadline);
    if (failure && failure.code != ErrorCode::unknown_topic_id) {
      throw ClientError("DeleteTopics failed with " + client::describe(failure));
    }
  }
}

Task<> write_unchecked(Stage& stage, const WorkloadPartitions& partitions) {
  auto& random = stage.random();
  Client client(stage.script, client_options(stage, "volatile-producer"));
  client::ProducerOptions options;
  options.idempotent = false;
  options.acks = client::Acks::leader;
  options.delivery_timeout = 5s;
  client::Producer producer(client, options);
  while (!stage.stopping) {
    Record record{.timestamp = stage.script.context().wall_clock(),
                  .key = Bytes::copy_of(std::to_string(random.below(8)))};
    if (!random.one_in(8)) record.value = Bytes::copy_of(std::string(random.below(200), 'v'));
    producer.send(random.pick(partitions).name, std::move(record), [](const client::Delivery& /*delivery*/) {});
    co_await pace(stage, 2s);
  }
  co_await producer.flush();
}

Task<> write_and_read_back(Stage& stage, const WorkloadPartitions& partitions) {
  Client client(stage.script, client_options(stage, "checker"));
  co_await write_and_verify(stage, client, partitions);
}

}  // namespace understudy::simulation
