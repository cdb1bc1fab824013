// The topics in which coordinators keep their state, and which of their partitions holds a key.
#pragma once

#include <optional>
#include <string_view>

#include "protocol/kafka/topics.hpp"
#include "protocol/messages/address.hpp"
#include "runtime/settings/settings.hpp"

namespace understudy {

inline constexpr std::string_view offsets_topic = "__consumer_offsets";
inline constexpr std::string_view transaction_topic = "__transaction_state";

// Nothing for a topic that is not internal.
[[nodiscard]] inline std::optional<Role> coordinator_role(std::string_view topic) {
  if (topic == offsets_topic) return Role::group_coordinator;
  if (topic == transaction_topic) return Role::transaction_coordinator;
  return std::nullopt;
}

[[nodiscard]] inline bool is_internal_topic(std::string_view topic) { return coordinator_role(topic).has_value(); }

[[nodiscard]] inline std::string_view topic_of(Role coordinator) {
  return coordinator == Role::group_coordinator ? offsets_topic : transaction_topic;
}

// Java's String.hashCode of the UTF-8 `text`.
[[nodiscard]] std::int32_t java_hash(std::string_view text);

// `key` is a group id or a transactional id.
[[nodiscard]] std::int32_t coordinator_partition(std::string_view key, std::size_t partition_count);

// How to make a topic on its first use: an internal one with its own settings, any other with the defaults.
[[nodiscard]] kafka::CreateTopicsRequest::Topic first_use_topic(std::string_view name, const Settings& settings);

}  // namespace understudy
