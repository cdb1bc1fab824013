#include "actors/coordinator/internal_topics.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace understudy {
namespace {

constexpr std::uint32_t replacement_character = 0xfffd;

// Removes one character from the front of `text`.
std::uint32_t take_code_point(std::string_view& text) {
  const auto take = [&text] {
    const auto byte = static_cast<std::uint8_t>(text.front());
    text.remove_prefix(1);
    return byte;
  };
  const auto lead = take();
  const int length = std::countl_one(lead);
  if (length == 0) return lead;
  if (length == 1 || length > 4) return replacement_character;
  std::uint32_t point = lead & (0x7fU >> length);
  for (int taken = 1; taken < length; ++taken) {
    if (text.empty() || std::countl_one(static_cast<std::uint8_t>(text.front())) != 1) return replacement_character;
    point = point << 6 | (take() & 0x3fU);
  }
  return point;
}

}  // namespace

std::int32_t java_hash(std::string_view text) {
  std::uint32_t hash = 0;
  const auto add = [&hash](std::uint32_t utf16_unit) { hash = 31 * hash + utf16_unit; };
  while (!text.empty()) {
    const auto point = take_code_point(text);
    if (point < 0x10000) {
      add(point);
    } else {
      add(0xd800 + ((point - 0x10000) >> 10));
      add(0xdc00 + (point & 0x3ff));
    }
  }
  return static_cast<std::int32_t>(hash);
}

std::int32_t coordinator_partition(std::string_view key, std::size_t partition_count) {
  const auto hash = java_hash(key);
  return hash == INT32_MIN ? 0 : std::abs(hash) % static_cast<std::int32_t>(partition_count);
}

kafka::CreateTopicsRequest::Topic first_use_topic(std::string_view name, const Settings& settings) {
  kafka::CreateTopicsRequest::Topic topic{std::string(name)};
  if (!is_internal_topic(name)) return topic;
  const auto& shape = name == offsets_topic ? settings.offsets_topic : settings.transaction_topic;
  const auto replicas_max = settings.profile == Profile::fast ? std::max(settings.broker_count, 1) : INT16_MAX;
  topic.num_partitions = shape.partitions;
  topic.replication_factor = static_cast<std::int16_t>(std::min(shape.replication_factor, replicas_max));
  topic.configs = {{"cleanup.policy", "compact"},
                   {"compression.type", name == offsets_topic ? "producer" : "uncompressed"},
                   {"segment.bytes", std::to_string(shape.segment_bytes)}};
  if (name == transaction_topic) {
    topic.configs.push_back({"min.insync.replicas", std::to_string(settings.transaction_state_log_min_isr)});
    topic.configs.push_back({"unclean.leader.election.enable", "false"});
  }
  return topic;
}

}  // namespace understudy
