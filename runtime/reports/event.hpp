// Something that a user would want to know happened. `understudy events` lists them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/ids.hpp"
#include "runtime/context.hpp"

namespace understudy {

enum class EventKind : std::uint8_t {
  node,
  fault,  // One for each node that it hits, as it comes into force. `explain` times a failover from it.
  heal,
  session,
  controller,
  topic,
  election,  // The recorder makes these from Observer::elected,
  isr,       // and these from Observer::partition_changed.
  reassignment,
  truncation,
  group,
  znode,
  disk,
};

[[nodiscard]] std::string_view event_kind_name(EventKind kind);
// Throws std::invalid_argument.
[[nodiscard]] EventKind parse_event_kind(std::string_view name);

struct Event {
  EventKind kind = EventKind::node;
  NodeId node = no_node;  // The one that it is about. If left out, `report_event` fills in the reporter's.
  std::string topic;      // The recorder fills it in from `partition`.
  std::optional<PartitionId> partition;
  std::string group;
  // Shown after the node's name and the partition's or group's, so it need not repeat them. It may hold users' text.
  std::string text;
};

// For an Event's `partition`, if only the id of its topic is at hand. The recorder replaces it with the topic's name.
[[nodiscard]] inline PartitionId whole_topic(const TopicId& topic) { return {topic, -1}; }

// Such as: report_event(context, {.kind = EventKind::group, .group = id, .text = "Generation 3 is stable"}).
void report_event(Context& context, Event event);

}  // namespace understudy
