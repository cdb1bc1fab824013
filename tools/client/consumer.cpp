#include "tools/client/consumer.hpp"

#include "protocol/kafka/offsets.hpp"
#include "runtime/text.hpp"

namespace understudy::client {

namespace {

// Partitions arrive in order of topic, so each topic is listed once.
auto& entry_for(auto& topics, const std::string& name, TopicId id) {
  if (topics.empty() || topics.back().name != name) topics.push_back({.name = name, .topic_id = id});
  return topics.back();
}

// Picks out the batches of aborted transactions, as one partition's share of a response is read in order.
class AbortedBatches {
 public:
  explicit AbortedBatches(const kafka::FetchResponse::Partition& answer) {
    if (!answer.aborted_transactions) return;
    for (const auto& aborted : *answer.aborted_transactions) ahead_.emplace(aborted.first_offset, aborted.producer_id);
  }

  bool include(const BatchHeader& batch) {
    for (; !ahead_.empty() && ahead_.begin()->first < batch.end_offset(); ahead_.erase(ahead_.begin())) {
      aborting_.insert(ahead_.begin()->second);
    }
    if (batch.is_control()) aborting_.erase(batch.producer_id);
    return batch.is_transactional() && aborting_.contains(batch.producer_id);
  }

 private:
  std::map<Offset, ProducerId> ahead_;
  std::set<ProducerId> aborting_;
};

// Adds the batch's records from `next` on, unless they are hidden, and moves `next` past it. Throws Malformed.
void take_batch(const Batch& batch, AbortedBatches& aborted, Offset& next, std::vector<Record>& records) {
  if (!aborted.include(batch.header) && !batch.header.is_control()) {
    for (auto& record : read_records(batch)) {
      if (record.offset >= next) records.push_back(std::move(record));
    }
  }
  next = batch.header.end_offset();
}

}  // namespace

Task<std::vector<Record>> read_replica(Client& client, TopicPartition partition, TopicId topic_id, Offset start,
                                       bool read_committed) {
  kafka::FetchRequest request;
  request.isolation_level = read_committed ? 1 : 0;
  auto& wanted = entry_for(request.topics, partition.topic, topic_id).partitions.emplace_back();
  wanted.index = partition.index;
  wanted.fetch_offset = start;
  wanted.partition_max_bytes = ConsumerOptions().partition_max_bytes;
  std::vector<Record> records;
  while (true) {
    const auto response = co_await client.call(no_node, request);
    if (!response) throw ClientError(client.problem());
    if (response->topics.empty() || response->topics.front().partitions.empty()) {
      throw ClientError("the fetch failed with " + error_name(response->error_code));
    }
    const auto& answer = response->topics.front().partitions.front();
    if (answer.error_code != ErrorCode::none)
      throw ClientError("the fetch failed with " + error_name(answer.error_code));
    const auto batches = split_batches(Bytes::join(answer.records));
    AbortedBatches aborted(answer);
    for (const auto& batch : batches) take_batch(batch, aborted, wanted.fetch_offset, records);
    if (batches.empty() || wanted.fetch_offset >= answer.high_watermark) co_return records;
  }
}

Consumer::Consumer(Client& client, ConsumerOptions options)
    : client_(client), options_(options), visited_(client.script()), visits_(client.script()) {}

void Consumer::assign(const TopicPartition& partition, Offset offset) {
  auto& cursor = cursors_[partition];
  cursor = {.next = offset, .given = offset, .fetching = cursor.fetching};
  std::erase_if(ready_, [&](const Fetched& fetched) { return fetched.partition == partition; });
}

Task<std::vector<Fetched>> Consumer::poll(Duration timeout) {
  auto& script = client_.script();
  const auto deadline = script.now() + timeout;
  while (ready_.empty() && !failure_ && script.now() < deadline) {
    if (std::exchange(needs_refresh_, false) || script.now() - client_.refreshed_at() > metadata_age_max) {
      std::vector<std::string> topics;
      for (const auto& entry : cursors_) {
        if (topics.empty() || topics.back() != entry.first.topic) topics.push_back(entry.first.topic);
      }
      co_await script.sleep(client_.options().retry_backoff);
      co_await client_.refresh(std::move(topics));
      if (!ready_.empty()) break;
    }
    start_fetches();
    if (!needs_refresh_) co_await visited_.wait(deadline - script.now());
  }
  if (ready_.empty() && failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  for (const auto& fetched : ready_) {
    auto& cursor = cursors_[fetched.partition];
    cursor.given = cursor.next;
  }
  co_return std::exchange(ready_, {});
}

void Consumer::start_fetches() {
  std::map<NodeId, WantedPartitions> by_broker;
  for (auto& [partition, cursor] : cursors_) {
    const auto leader = client_.leader(partition);
    if (leader.broker == no_node) {
      client_.note_problem(quote(partition.text()) + " has no leader");
      needs_refresh_ = true;
      continue;
    }
    if (cursor.fetching || sessions_[leader.broker].busy) continue;
    const auto topic_id = client_.topic(partition.topic).id;
    if (!cursor.topic_id.is_zero() && cursor.topic_id != topic_id) {
      throw ClientError("topic " + quote(partition.topic) + " was deleted and made again");
    }
    cursor.topic_id = topic_id;
    cursor.fetching = true;
    by_broker[leader.broker][partition] = {topic_id, cursor.next, leader.epoch};
  }
  for (auto& [broker, wanted] : by_broker) {
    sessions_[broker].busy = true;
    visits_.start_unjoined(visit(broker, std::move(wanted)));
  }
}

Task<> Consumer::visit(NodeId broker, WantedPartitions wanted) {
  try {
    WantedPartitions valid;
    for (const auto& entry : wanted) {
      const bool is_valid = co_await validate(broker, entry.first, entry.second);
      if (is_valid) valid.insert(entry);
    }
    if (!valid.empty()) co_await fetch(broker, valid);
  } catch (const ClientError&) {
    failure_ = std::current_exception();
  }
  for (const auto& entry : wanted) cursors_[entry.first].fetching = false;
  sessions_[broker].busy = false;
  visited_.notify();
}

Task<bool> Consumer::validate(NodeId broker, const TopicPartition& partition, Wanted wanted) {
  auto& cursor = cursors_[partition];
  if (cursor.last_epoch == no_leader_epoch || cursor.validated_in == wanted.leader_epoch) co_return true;
  kafka::OffsetForLeaderEpochRequest request;
  request.replica_id = no_node;
  request.topics.push_back({.name = partition.topic});
  request.topics.front().partitions.push_back({partition.index, wanted.leader_epoch, cursor.last_epoch});
  const auto response = co_await client_.call(broker, request);
  if (!response || response->topics.size() != 1 || response->topics.front().partitions.size() != 1) {
    needs_refresh_ = true;
    co_return false;
  }
  const auto& answer = response->topics.front().partitions.front();
  if (!accept(partition, answer.error_code) || cursor.next != wanted.offset) co_return false;
  cursor.validated_in = wanted.leader_epoch;
  if (answer.end_offset < 0 || answer.end_offset >= cursor.next) co_return true;
  cursor.next = answer.end_offset;
  cursor.last_epoch = answer.leader_epoch;
  ready_.push_back({.partition = partition, .truncated_at = answer.end_offset});
  co_return false;
}

kafka::FetchRequest Consumer::make_request(const Session& session, const WantedPartitions& wanted) const {
  kafka::FetchRequest request;
  request.max_wait_ms = static_cast<std::int32_t>(options_.max_wait / 1ms);
  request.min_bytes = options_.min_bytes;
  request.max_bytes = options_.max_bytes;
  request.isolation_level = options_.read_committed ? 1 : 0;
  request.session_id = session.id;
  request.session_epoch = options_.use_sessions ? session.epoch : -1;
  for (const auto& [partition, want] : wanted) {
    if (const auto held = session.held.find(partition); held != session.held.end() && held->second == want) continue;
    entry_for(request.topics, partition.topic, want.topic_id)
        .partitions.push_back({.index = partition.index,
                               .current_leader_epoch = want.leader_epoch,
                               .fetch_offset = want.offset,
                               .partition_max_bytes = options_.partition_max_bytes});
  }
  for (const auto& [partition, held] : session.held) {
    if (wanted.contains(partition)) continue;
    entry_for(request.forgotten_topics, partition.topic, held.topic_id).partitions.push_back(partition.index);
  }
  return request;
}

Task<> Consumer::fetch(NodeId broker, const WantedPartitions& wanted) {
  auto& session = sessions_[broker];
  const auto request = make_request(session, wanted);
  const auto response = co_await client_.call(broker, request, options_.max_wait);
  if (!response || response->error_code != ErrorCode::none) {
    // Epoch 0 closes the old session, if the broker still has it, and opens another.
    session = {.id = session.id, .busy = true};
    needs_refresh_ = true;
    if (response) accept(wanted.begin()->first, response->error_code);
    co_return;
  }
  session.id = response->session_id;
  session.epoch = session.id == 0 ? 0 : session.epoch % INT32_MAX + 1;
  session.held = session.id == 0 ? WantedPartitions{} : wanted;

  std::map<TopicId, std::string> names;
  for (const auto& [partition, want] : wanted) names.try_emplace(want.topic_id, partition.topic);
  for (const auto& topic : response->topics) {
    TopicPartition partition{topic.name.empty() ? names[topic.topic_id] : topic.name};
    for (const auto& answer : topic.partitions) {
      partition.index = answer.index;
      if (const auto want = wanted.find(partition); want != wanted.end()) take(partition, want->second, answer);
    }
  }
}

void Consumer::take(const TopicPartition& partition, const Wanted& wanted,
                    const kafka::FetchResponse::Partition& answer) {
  auto& cursor = cursors_[partition];
  if (cursor.next != wanted.offset || !accept(partition, answer.error_code)) return;
  cursor.validated_in = wanted.leader_epoch;
  Fetched fetched{partition};
  AbortedBatches aborted(answer);
  try {
    for (const auto& batch : split_batches(Bytes::join(answer.records))) {
      if (!checksum_holds(batch)) throw Malformed("its checksum is wrong");
      if (batch.header.end_offset() <= cursor.next) continue;
      take_batch(batch, aborted, cursor.next, fetched.records);
      cursor.last_epoch = batch.header.leader_epoch;
    }
  } catch (const Malformed& error) {
    // What came before the damage is given first, and the next fetch meets it again.
    if (cursor.next == wanted.offset) {
      throw ClientError(fmt::format("the batch at offset {} of {} is damaged: {}", cursor.next, quote(partition.text()),
                                    error.what()));
    }
  }
  if (cursor.next != wanted.offset) ready_.push_back(std::move(fetched));
}

bool Consumer::accept(const TopicPartition& partition, ErrorCode error) {
  if (error == ErrorCode::none) return true;
  client_.note_problem(fmt::format("reading {} at offset {} failed with {}", quote(partition.text()),
                                   cursors_[partition].next, error_name(error)));
  if (!is_retriable(error)) throw ClientError(client_.problem());
  needs_refresh_ = true;
  return false;
}

}  // namespace understudy::client
