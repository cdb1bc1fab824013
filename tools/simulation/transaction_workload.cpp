#include "tools/simulation/transaction_workload.hpp"

#include <algorithm>
#include <array>

#include "actors/cluster/cluster.hpp"
#include "protocol/big_endian.hpp"
#include "protocol/kafka/transactions.hpp"
#include "tools/client/admin.hpp"
#include "tools/simulation/broken_invariant.hpp"

namespace understudy::simulation {

namespace {

constexpr int producer_count = 2;
constexpr Duration transaction_timeout_max = 8s;
// For an abandoned transaction to time out, and its markers to be written.
constexpr Duration transaction_settling_time_max = transaction_timeout_max + 20s;

Record make_record(Timestamp now, TransactionHistory::RecordId id) {
  std::array<std::uint8_t, sizeof id> value{};
  store_big_endian(value.data(), id);
  return {.timestamp = now, .value = Bytes::copy_of(value)};
}

TransactionHistory::Read transactional_read_of(const Record& record) {
  const bool whole = record.value && record.value->size() == sizeof(TransactionHistory::RecordId);
  return {record.offset, whole ? load_big_endian<TransactionHistory::RecordId>(record.value->data()) : UINT64_MAX};
}

}  // namespace

Task<> TransactionWorkload::create_topic() {
  client::Client client(stage_.script, client_options(stage_, "ledger-creator"));
  partitions_ = co_await ensure_topic(stage_, client, stage_.plan.transactional_topic);
}

void TransactionWorkload::start(TaskGroup& tasks) {
  for (int number = 0; number < producer_count; ++number) tasks.start_unjoined(keep_replacing(number));
  tasks.start_unjoined(consume());
}

TransactionWorkload::Instance TransactionWorkload::draw_instance(int number) {
  auto& random = stage_.random();
  const auto name = fmt::format("ledger-{}", number);
  auto options = client_options(stage_, name);
  options.request_timeout = random.one_in(2) ? 500ms : 3s;
  const bool bumps_epoch = random.one_in(2);
  if (!bumps_epoch) {
    const auto cap = [&](const kafka::ApiInfo& api, std::int16_t newest) {
      options.version_caps[api.key] = static_cast<std::int16_t>(random.between(api.min_version, newest));
    };
    cap(kafka::ProduceRequest::api, 11);
    cap(kafka::AddPartitionsToTxnRequest::api, 3);
    cap(kafka::EndTxnRequest::api, 4);
    cap(kafka::TxnOffsetCommitRequest::api, 4);
  }
  return {number,
          bumps_epoch,
          random.between(1s, transaction_timeout_max),
          {stage_.script, std::move(options), name, bumps_epoch}};
}

// Each new instance starts whether or not the last has ended.
Task<> TransactionWorkload::keep_replacing(int number) {
  TaskGroup instances(stage_.script);
  while (!stage_.stopping) {
    instances.start_unjoined(live(number));
    co_await pause(stage_, stage_.random().between(100ms, 30s));
  }
  co_await instances.join();
}

Task<> TransactionWorkload::live(int number) {
  auto& random = stage_.random();
  auto instance = draw_instance(number);
  for (bool usable = false; !stage_.stopping;) {
    if (!usable || instance.producer.needs_init()) {
      const auto error = co_await instance.producer.init(instance.timeout);
      if (error != ErrorCode::none) co_return;
    }
    if (random.one_in(60)) {
      co_await fill(instance, history_.begun(number));
      co_return;
    }
    usable = co_await play_transaction(instance);
    if (random.one_in(3) || stage_.stopping) continue;
    const bool bursting = stage_.script.now() < stage_.burst_until;
    co_await stage_.stirred.wait(random.between(0ms, bursting ? 5ms : 3s));
  }
}

Task<bool> TransactionWorkload::play_transaction(Instance& instance) {
  auto& random = stage_.random();
  auto& producer = instance.producer;
  const auto transaction = history_.begun(instance.number);
  const bool filled = co_await fill(instance, transaction);
  // Sometimes for longer than the timeout.
  if (random.one_in(12)) co_await pause(stage_, random.between(0s, instance.timeout + 2s));

  auto before = producer.session;
  const auto error = co_await end(instance, transaction, filled && !random.one_in(4));
  if (error != ErrorCode::none) co_return false;
  if (filled && !producer.needs_init() && random.one_in(8)) {
    // A write after the end is refused, or else beats the marker and shares the transaction's fate.
    co_await write(instance, instance.bumps_epoch ? before : producer.session, transaction, random.pick(partitions_));
  }
  co_return true;
}

Task<bool> TransactionWorkload::fill(Instance& instance, TransactionHistory::TransactionId transaction) {
  auto& random = stage_.random();
  auto& producer = instance.producer;
  // With a late write, still no more batches than a partition remembers.
  for (auto batches = random.between(1, 4); batches > 0; --batches) {
    const auto& partition = random.pick(partitions_);
    const auto error = co_await producer.add(partition.name);
    if (error != ErrorCode::none) co_return false;
    const bool written = co_await write(instance, producer.session, transaction, partition);
    if (!written) co_return false;
  }
  if (!random.one_in(3)) co_return true;
  history_.sent_offset(transaction);
  const auto error = co_await producer.send_offset(partitions_.front().name, transaction);
  co_return error == ErrorCode::none;
}

Task<bool> TransactionWorkload::write(Instance& instance, TransactionalProducer::Session& session,
                                      TransactionHistory::TransactionId transaction,
                                      const WorkloadPartition& partition) {
  auto& random = stage_.random();
  std::vector<TransactionHistory::RecordId> ids(static_cast<std::size_t>(random.between(1, 3)));
  std::vector<Record> records;
  for (auto& id : ids) {
    id = history_.sent(transaction, partition.id);
    records.push_back(make_record(stage_.script.context().wall_clock(), id));
  }
  const int attempts = random.one_in(3) ? 1 : 10;
  auto offset = co_await instance.producer.write(session, partition.name, std::move(records), attempts);
  if (!offset) co_return false;
  for (const auto id : ids) history_.acknowledged(id, (*offset)++);
  co_return true;
}

Task<ErrorCode> TransactionWorkload::end(Instance& instance, TransactionHistory::TransactionId transaction,
                                         bool commit) {
  if (commit) history_.asked_to_commit(transaction);
  const auto [id, epoch] = std::pair(instance.producer.session.id, instance.producer.session.epoch);
  const auto error = co_await instance.producer.end(commit);
  stage_.events.note(fmt::format("transaction {} of producer {} in epoch {} asked to {}: {}", transaction, id, epoch,
                                 commit ? "commit" : "abort", error_name(error)));
  // A producer that is fenced cannot tell what an earlier attempt did.
  if (error == ErrorCode::none || error == ErrorCode::invalid_txn_state) {
    history_.ended(transaction, commit && error == ErrorCode::none);
  }
  co_return error;
}

Task<> TransactionWorkload::consume() {
  client::Client client(stage_.script, client_options(stage_, "ledger-consumer"));
  auto options = stage_.random().pick(stage_.plan.consumers).consumer;
  options.read_committed = true;
  client::Consumer consumer(client, options);
  for (const auto& partition : partitions_) consumer.assign(partition.name, 0);
  while (!stage_.stopping) {
    const auto polled = co_await consumer.poll(2s);
    for (const auto& fetched : polled) {
      const auto& id = partitions_.at(static_cast<std::size_t>(fetched.partition.index)).id;
      check_fetched(stage_, id, fetched);
      for (const auto& record : fetched.records) history_.polled(id, transactional_read_of(record));
    }
  }
}

Task<std::map<PartitionId, Offset>> TransactionWorkload::await_stable_ends(client::Client& client) {
  // As in Kafka, a transaction that began by a clock that ran ahead times out that much later.
  const auto faults = co_await fault_history(stage_.script);
  Duration skew{};
  for (const auto& applied : faults) skew += std::max(applied.fault.skew.value_or(0ns), 0ns);
  const auto deadline = stage_.script.now() + transaction_settling_time_max + skew;
  std::map<PartitionId, Offset> ends;
  for (const auto& partition : partitions_) {
    while (true) {
      const auto stable = co_await list_offset(client, partition.name, client::latest_offset, Instant::max(), true);
      const auto end = co_await list_offset(client, partition.name, client::latest_offset, Instant::max());
      ends[partition.id] = end.offset;
      if (stable.offset == end.offset) break;
      if (stage_.script.now() >= deadline) {
        throw BrokenInvariant("hanging-transaction",
                              fmt::format("the last stable offset stays at {}, below {}", stable.offset, end.offset),
                              partition.id);
      }
      co_await stage_.script.sleep(200ms);
    }
  }
  co_return ends;
}

Task<TransactionHistory::Logs> TransactionWorkload::read_back(client::Client& client) {
  const auto ends = co_await await_stable_ends(client);
  const client::ConsumerOptions options{.read_committed = true, .partition_max_bytes = 4000};
  client::Consumer consumer(client, options);
  TransactionHistory::Logs logs;
  for (const auto& partition : partitions_) {
    consumer.assign(partition.name, 0);
    logs[partition.id];
  }
  const auto is_read = [&](const WorkloadPartition& each) { return consumer.position(each.name) >= ends.at(each.id); };
  while (!std::ranges::all_of(partitions_, is_read)) {
    const auto polled = co_await consumer.poll(2s);
    for (const auto& fetched : polled) {
      auto& log = logs[partitions_.at(static_cast<std::size_t>(fetched.partition.index)).id];
      std::ranges::transform(fetched.records, std::back_inserter(log), transactional_read_of);
    }
  }
  co_return logs;
}

Task<> TransactionWorkload::verify() {
  client::Client client(stage_.script, client_options(stage_, "ledger-checker"));
  const auto logs = co_await read_back(client);
  history_.verify(logs);
  for (int number = 0; number < producer_count; ++number) {
    auto instance = draw_instance(number);
    const auto offset = co_await instance.producer.fetch_offset(partitions_.front().name);
    history_.verify_offset(number, offset);

    // Each transactional id must still be able to commit.
    for (auto error = ErrorCode::unknown_server_error; error != ErrorCode::none;) {
      co_await instance.producer.init(transaction_timeout_max);
      const auto transaction = history_.begun(number);
      const bool filled = co_await fill(instance, transaction);
      if (filled) error = co_await end(instance, transaction, true);
    }
  }
}

}  // namespace understudy::simulation
