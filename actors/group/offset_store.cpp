#include "actors/group/offset_store.hpp"

#include <algorithm>

#include "actors/coordinator/internal_topics.hpp"

namespace understudy {
namespace {

using kafka::OffsetCommitRequest;
using kafka::OffsetCommitResponse;
using kafka::OffsetFetchResponse;

constexpr std::int16_t first_commit_version_with_topic_ids = 10;
constexpr std::int16_t first_transactional_version_with_topic_ids = 6;
// Only this version of the stored value has room for a commit's own retention time.
constexpr std::int16_t stored_version_with_expiry = 1;
constexpr Offset no_offset = -1;

// Kafka's limit "in bytes" counts UTF-16 units. No unit takes more than three bytes, unless the text is malformed.
std::int64_t java_length(std::string_view text) {
  std::int64_t units = 0;
  for (const unsigned char byte : text) units += byte >= 0xF0 ? 2 : static_cast<int>(byte < 0x80 || byte >= 0xC0);
  return std::max<std::int64_t>(units, (std::ssize(text) + 2) / 3);
}

const TopicView* find_topic(const ClusterView& view, const auto& topic, bool by_topic_id) {
  return by_topic_id ? view.topic(topic.topic_id) : view.topic(topic.name);
}

ErrorCode check_partition(const TopicView* topic, std::int32_t index, bool by_topic_id) {
  if (topic == nullptr && by_topic_id) return ErrorCode::unknown_topic_id;
  return topic == nullptr || topic->partition(index) == nullptr ? ErrorCode::unknown_topic_or_partition
                                                                : ErrorCode::none;
}

Bytes encode_key(const kafka::OffsetKey& key) { return kafka::encode_prefixed(raw(RecordType::offset), key); }

// An offset outlives its topic if the coordinator was moving when the topic was deleted.
bool is_of_earlier_topic(const kafka::OffsetValue& value, const TopicView* topic) {
  return topic != nullptr && !value.topic_id.is_zero() && value.topic_id != topic->info.id;
}

}  // namespace

OffsetCommitResponse answer_commit(const OffsetCommitRequest& request, const ClusterView& view, bool by_topic_id,
                                   ErrorCode error) {
  OffsetCommitResponse response;
  response.topics.reserve(request.topics.size());
  for (const auto& topic : request.topics) {
    const auto* known = find_topic(view, topic, by_topic_id);
    auto& results = response.topics.emplace_back(OffsetCommitResponse::Topic{topic.name, topic.topic_id}).partitions;
    results.reserve(topic.partitions.size());
    for (const auto& partition : topic.partitions) {
      const auto missing = check_partition(known, partition.index, by_topic_id);
      results.push_back({partition.index, missing != ErrorCode::none ? missing : error});
    }
  }
  return response;
}

void OffsetStore::replay(const BatchHeader& batch, const Record& record) {
  const auto key = kafka::decode_prefixed<kafka::OffsetKey>(*record.key);
  if (!record.value) return void(drop(key));
  put(batch.is_transactional() ? batch.producer_id : no_producer, key,
      kafka::decode_prefixed<kafka::OffsetValue>(*record.value), record.offset);
}

void OffsetStore::put(ProducerId producer, const kafka::OffsetKey& key, kafka::OffsetValue value, Offset position) {
  groups_[key.group_id].put(producer, key.topic, key.partition, {std::move(value), position});
  if (producer != no_producer) transactions_[producer].insert(key.group_id);
}

void OffsetStore::end_transaction(ProducerId producer, bool committed) {
  const auto transaction = transactions_.extract(producer);
  if (!transaction) return;
  for (const auto& group_id : transaction.mapped()) {
    const auto group = groups_.find(group_id);
    if (group == groups_.end()) continue;
    group->second.end_transaction(producer, committed);
    if (group->second.empty()) groups_.erase(group);
  }
}

std::vector<OffsetStore::Accepted> OffsetStore::accept(const OffsetCommitRequest& request, bool by_topic_id,
                                                       const Admission& admit, OffsetCommitResponse& response) const {
  const auto view = coordinator_.view();
  const auto now = coordinator_.context().wall_clock();
  const auto expiry = request.retention_time_ms == -1
                          ? no_timestamp
                          : now + std::clamp<std::int64_t>(request.retention_time_ms, 0, INT64_MAX - now);
  const auto version = expiry == no_timestamp ? kafka::OffsetValue::max_version : stored_version_with_expiry;
  response = answer_commit(request, *view, by_topic_id, ErrorCode::none);
  std::vector<Accepted> accepted;
  std::vector<PartitionId> partitions;
  bool any_exists = false;
  std::size_t bytes = 0;
  for (std::size_t position = 0; position < request.topics.size(); ++position) {
    const auto* topic = find_topic(*view, request.topics[position], by_topic_id);
    auto result = response.topics[position].partitions.begin();
    for (const auto& partition : request.topics[position].partitions) {
      auto& error = result++->error_code;
      if (error != ErrorCode::none) continue;
      any_exists = true;
      if (partition.metadata &&
          java_length(*partition.metadata) > coordinator_.settings().groups.offset_metadata_max_bytes) {
        error = ErrorCode::offset_metadata_too_large;
        continue;
      }
      auto& each = accepted.emplace_back();
      each.key = {request.group_id, topic->info.name, partition.index};
      each.value = {partition.offset,
                    partition.leader_epoch,
                    partition.metadata.value_or(""),
                    partition.commit_timestamp < 0 ? now : std::min(partition.commit_timestamp, now),
                    expiry,
                    topic->info.id};
      each.record = {
          .timestamp = now, .key = encode_key(each.key), .value = kafka::encode_prefixed(version, each.value)};
      bytes += each.record.key->size() + each.record.value->size();
      partitions.push_back({topic->info.id, partition.index});
    }
  }
  auto error = any_exists ? admit(partitions) : ErrorCode::none;
  const auto* log = view->topic(offsets_topic);
  if (error == ErrorCode::none && log != nullptr &&
      std::cmp_greater(bytes, log->settings->batch_rules.max_message_bytes)) {
    error = ErrorCode::invalid_commit_offset_size;
  }
  if (error == ErrorCode::none) return accepted;
  response = answer_commit(request, *view, by_topic_id, error);
  return {};
}

OffsetCommitResponse OffsetStore::commit(const FromClient<OffsetCommitRequest>& commit, const Admission& admit) {
  OffsetCommitResponse response;
  for (auto& each : accept(commit.request, commit.version >= first_commit_version_with_topic_ids, admit, response)) {
    put(no_producer, each.key, std::move(each.value), coordinator_.next_offset());
    coordinator_.write(std::move(*each.record.key), std::move(each.record.value));
  }
  return response;
}

OffsetCommitResponse OffsetStore::commit(CommitTransactionalOffsets& commit, const Admission& admit) {
  OffsetCommitResponse response;
  std::vector<Record> records;
  for (auto& each :
       accept(commit.offsets, commit.version >= first_transactional_version_with_topic_ids, admit, response)) {
    put(commit.producer_id, each.key, std::move(each.value), coordinator_.next_offset() + std::ssize(records));
    records.push_back(std::move(each.record));
  }
  if (records.empty()) return response;
  commit.append.records.batch = build_batch(
      records, {.producer_id = commit.producer_id, .producer_epoch = commit.producer_epoch, .transactional = true});
  coordinator_.write(std::move(commit.append));
  return response;
}

std::vector<OffsetFetchResponse::Topic> OffsetStore::fetch(const FetchGroupOffsets& request) const {
  const auto view = coordinator_.view();
  const GroupOffsets none;
  const auto group = groups_.find(request.group.group_id);
  const auto& offsets = group != groups_.end() ? group->second : none;
  const auto look_up = [&](const std::string& name, const TopicView* topic, std::int32_t index) {
    OffsetFetchResponse::Partition result{index, no_offset, no_leader_epoch, ""};
    if (topic == nullptr && request.by_topic_id) {
      result.error_code = ErrorCode::unknown_topic_id;
    } else if (request.require_stable && offsets.is_pending(name, index)) {
      result.error_code = ErrorCode::unstable_offset_commit;
    } else if (const auto* value = offsets.find(name, index); value != nullptr && !is_of_earlier_topic(*value, topic)) {
      result = {index, value->offset, value->leader_epoch, value->metadata};
    }
    return result;
  };

  std::vector<OffsetFetchResponse::Topic> results;
  if (request.group.topics) {
    for (const auto& wanted : *request.group.topics) {
      const auto* topic = find_topic(*view, wanted, request.by_topic_id);
      const auto& name = topic != nullptr ? topic->info.name : wanted.name;
      auto& result = results.emplace_back(OffsetFetchResponse::Topic{wanted.name, wanted.topic_id});
      for (const auto index : wanted.partitions) result.partitions.push_back(look_up(name, topic, index));
    }
    return results;
  }
  for (const auto& [name, partitions] : offsets.committed()) {
    const auto* topic = view->topic(name);
    if (topic == nullptr && request.by_topic_id) continue;
    OffsetFetchResponse::Topic result{name, topic != nullptr ? topic->info.id : TopicId{}};
    for (const auto& [index, entry] : partitions) {
      if (!is_of_earlier_topic(entry.value, topic)) result.partitions.push_back(look_up(name, topic, index));
    }
    if (!result.partitions.empty()) results.push_back(std::move(result));
  }
  return results;
}

std::vector<CommittedTopic> OffsetStore::survey(const std::string& group_id) const {
  std::vector<CommittedTopic> topics;
  for (const auto& topic : fetch({.group = {group_id}})) {
    auto& offsets = topics.emplace_back(CommittedTopic{topic.name}).offsets;
    for (const auto& partition : topic.partitions) offsets.emplace_back(partition.index, partition.offset);
  }
  return topics;
}

kafka::OffsetDeleteResponse OffsetStore::erase(const kafka::OffsetDeleteRequest& request, const Group& group) {
  const auto view = coordinator_.view();
  kafka::OffsetDeleteResponse response;
  for (const auto& topic : request.topics) {
    auto& results = response.topics.emplace_back(kafka::OffsetDeleteResponse::Topic{topic.name}).partitions;
    for (const auto index : topic.partitions) {
      auto error = check_partition(view->topic(topic.name), index, false);
      if (error == ErrorCode::none && group.is_subscribed_to(topic.name)) error = ErrorCode::group_subscribed_to_topic;
      if (error == ErrorCode::none) erase({group.id(), topic.name, index});
      results.push_back({index, error});
    }
  }
  return response;
}

bool OffsetStore::drop(const kafka::OffsetKey& key) {
  const auto group = groups_.find(key.group_id);
  if (group == groups_.end() || !group->second.erase(key.topic, key.partition)) return false;
  if (group->second.empty()) groups_.erase(group);
  return true;
}

void OffsetStore::erase(const kafka::OffsetKey& key) {
  if (drop(key)) coordinator_.write(encode_key(key), std::nullopt);
}

void OffsetStore::erase_if(const std::string& group_id, const GroupOffsets::Condition& condition) {
  const auto group = groups_.find(group_id);
  if (group == groups_.end()) return;
  for (auto& [topic, partition] : group->second.select(condition)) erase({group_id, std::move(topic), partition});
}

void OffsetStore::erase_group(const std::string& group_id) {
  erase_if(group_id, [](const auto&...) { return true; });
}

void OffsetStore::erase_topics(const std::set<TopicId>& deleted) {
  if (deleted.empty()) return;
  const auto view = coordinator_.view();
  for (auto next = groups_.begin(); next != groups_.end();) {
    const auto group_id = next++->first;
    erase_if(group_id, [&](const std::string& topic, std::int32_t, const kafka::OffsetValue& value) {
      return value.topic_id.is_zero() ? view->topic(topic) == nullptr : deleted.contains(value.topic_id);
    });
  }
}

void OffsetStore::erase_expired(const Group& group) {
  const auto now = coordinator_.context().wall_clock();
  const Milliseconds retention = std::chrono::minutes(coordinator_.settings().groups.offsets_retention_minutes);
  erase_if(group.id(), [&](const std::string& topic, std::int32_t partition, const kafka::OffsetValue& value) {
    const auto since = group.retained_since(value.commit_timestamp);
    if (!since || group.is_subscribed_to(topic) || groups_.at(group.id()).is_pending(topic, partition)) return false;
    return now >= (value.expire_timestamp != no_timestamp ? value.expire_timestamp : *since + retention.count());
  });
}

}  // namespace understudy
