#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "protocol/fields.hpp"

namespace understudy {

enum class NodeId : std::int32_t {};
enum class Incarnation : std::uint32_t {};  // One life of a node, from its start to its death.
enum class BrokerEpoch : std::int64_t {};   // One registration of a broker.
enum class ControllerEpoch : std::int32_t {};
enum class LeaderEpoch : std::int32_t {};
enum class PartitionEpoch : std::int32_t {};  // Rises at every change of a partition's leader or ISR.

using Offset = std::int64_t;
using Timestamp = std::int64_t;  // Wall-clock milliseconds since 1970.
using ProducerId = std::int64_t;
using ProducerEpoch = std::int16_t;

inline constexpr NodeId no_node{-1};
inline constexpr LeaderEpoch no_leader_epoch{-1};
inline constexpr BrokerEpoch no_broker_epoch{-1};
inline constexpr ProducerId no_producer = -1;
inline constexpr Timestamp no_timestamp = -1;

template <class Enum>
  requires std::is_enum_v<Enum>
[[nodiscard]] constexpr auto raw(Enum value) {
  return static_cast<std::underlying_type_t<Enum>>(value);
}

template <class Enum>
  requires std::is_enum_v<Enum>
[[nodiscard]] constexpr Enum successor(Enum value) {
  return static_cast<Enum>(raw(value) + 1);
}

// A KRaft voter with a node of its own is kept among the negative ids, so that an id alone tells what a node is.
[[nodiscard]] constexpr NodeId controller_node(std::int32_t shown_id) { return NodeId{INT32_MIN + shown_id}; }
inline constexpr std::int32_t controller_id_max = 999'999'999;
[[nodiscard]] constexpr bool is_controller_node(NodeId node) { return node <= controller_node(controller_id_max); }
// The id that users know.
[[nodiscard]] constexpr std::int32_t shown_id(NodeId node) {
  return is_controller_node(node) ? raw(node) - INT32_MIN : raw(node);
}

// These let fmt print the ids as numbers.
constexpr auto format_as(NodeId id) { return shown_id(id); }
constexpr auto format_as(Incarnation id) { return raw(id); }
constexpr auto format_as(BrokerEpoch epoch) { return raw(epoch); }
constexpr auto format_as(ControllerEpoch epoch) { return raw(epoch); }
constexpr auto format_as(LeaderEpoch epoch) { return raw(epoch); }
constexpr auto format_as(PartitionEpoch epoch) { return raw(epoch); }

struct Uuid {
  std::uint64_t high = 0;
  std::uint64_t low = 0;
  UNDERSTUDY_FIELDS(high, low)

  [[nodiscard]] bool is_zero() const { return high == 0 && low == 0; }
  // Kafka's form: 22 characters of URL-safe base64.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] static std::optional<Uuid> parse(std::string_view text);
  friend auto operator<=>(const Uuid&, const Uuid&) = default;
};

using TopicId = Uuid;

// Named by topic id, so that a topic made again under the same name shares nothing with the old one.
struct PartitionId {
  TopicId topic;
  std::int32_t index = 0;
  UNDERSTUDY_FIELDS(topic, index)

  friend auto operator<=>(const PartitionId&, const PartitionId&) = default;
};

// For hash tables. Their order must never decide anything.
struct IdHash {
  std::size_t operator()(const Uuid& id) const noexcept { return id.high ^ id.low; }
  std::size_t operator()(const PartitionId& id) const noexcept {
    return (*this)(id.topic) + static_cast<std::size_t>(id.index);
  }
};

}  // namespace understudy
