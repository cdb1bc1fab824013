#include "actors/group/group_offsets.hpp"

#include <algorithm>

namespace understudy {
namespace {

const GroupOffsets::Entry* find_in(const GroupOffsets::Topics& topics, std::string_view name, std::int32_t partition) {
  const auto topic = topics.find(name);
  if (topic == topics.end()) return nullptr;
  const auto entry = topic->second.find(partition);
  return entry == topic->second.end() ? nullptr : &entry->second;
}

bool erase_from(GroupOffsets::Topics& topics, const std::string& name, std::int32_t partition) {
  const auto topic = topics.find(name);
  if (topic == topics.end() || topic->second.erase(partition) == 0) return false;
  if (topic->second.empty()) topics.erase(topic);
  return true;
}

}  // namespace

void GroupOffsets::put(ProducerId producer, const std::string& topic, std::int32_t partition, Entry entry) {
  (producer == no_producer ? committed_ : pending_[producer])[topic][partition] = std::move(entry);
}

void GroupOffsets::end_transaction(ProducerId producer, bool committed) {
  auto ended = pending_.extract(producer);
  if (!ended || !committed) return;
  for (auto& [topic, partitions] : ended.mapped()) {
    for (auto& [partition, entry] : partitions) {
      const auto* rival = find_in(committed_, topic, partition);
      if (rival == nullptr || rival->position < entry.position) put(no_producer, topic, partition, std::move(entry));
    }
  }
}

bool GroupOffsets::erase(const std::string& topic, std::int32_t partition) {
  bool erased = erase_from(committed_, topic, partition);
  for (auto& [producer, topics] : pending_) erased = erase_from(topics, topic, partition) || erased;
  std::erase_if(pending_, [](const auto& transaction) { return transaction.second.empty(); });
  return erased;
}

const kafka::OffsetValue* GroupOffsets::find(std::string_view topic, std::int32_t partition) const {
  const auto* entry = find_in(committed_, topic, partition);
  return entry != nullptr ? &entry->value : nullptr;
}

bool GroupOffsets::is_pending(std::string_view topic, std::int32_t partition) const {
  return std::ranges::any_of(
      pending_, [&](const auto& transaction) { return find_in(transaction.second, topic, partition) != nullptr; });
}

std::vector<std::pair<std::string, std::int32_t>> GroupOffsets::select(const Condition& condition) const {
  std::vector<std::pair<std::string, std::int32_t>> selected;
  const auto search = [&](const Topics& topics) {
    for (const auto& [topic, partitions] : topics) {
      for (const auto& [partition, entry] : partitions) {
        if (condition(topic, partition, entry.value)) selected.emplace_back(topic, partition);
      }
    }
  };
  search(committed_);
  for (const auto& [producer, topics] : pending_) search(topics);
  return selected;
}

}  // namespace understudy
