// The tables of settings. Adding a setting is one row in catalog.cpp.
#pragma once

#include <array>
#include <span>

#include "runtime/settings/settings.hpp"
#include "runtime/settings/value.hpp"

namespace understudy {

struct Defaults {
  const char* kafka = nullptr;  // Null if the setting has no value by default.
  const char* fast = nullptr;   // Null if it is Kafka's.
  // In place of both, for a default that depends on the cluster or the machine.
  std::int64_t (*compute)(std::int32_t broker_count) = nullptr;
};

struct BrokerSetting {
  std::string_view name;
  ValueRule rule;
  Defaults defaults;
  void (*apply)(Settings&, const Value&) = nullptr;  // Null if only other settings' checks read it.
};

// A broker setting that stands in for a topic's `broker_name` when that is not set, perhaps in a larger unit.
struct Synonym {
  std::string_view name;
  ValueRule rule;
  Defaults defaults;
  std::int64_t unit = 1;
};

struct TopicSetting {
  std::string_view name;
  ValueRule rule;
  Defaults defaults;
  std::string_view broker_name;                           // Sets every topic's default. Empty if nothing does.
  void (*apply)(TopicSettings&, const Value&) = nullptr;  // Null if the setting is only stored and described.
  std::string_view caveat;                                // What `apply` leaves out.
  std::array<Synonym, 2> synonyms;                        // The first that is set wins.
  bool internal = false;                                  // Described only when it is set.
};

// A group's own value for a broker setting.
struct GroupSetting {
  std::string_view name;
  // Three of the broker's settings: the one that it overrides, and its bounds.
  std::string_view broker_name;
  std::string_view min_name;
  std::string_view max_name;
  Milliseconds GroupSettings::* field;
};

[[nodiscard]] std::span<const GroupSetting> group_catalog();
[[nodiscard]] std::span<const BrokerSetting> broker_catalog();
[[nodiscard]] std::span<const TopicSetting> topic_catalog();

// What to use in place of one of Kafka's broker settings, or nothing.
[[nodiscard]] std::string_view replacement_for(std::string_view name);

}  // namespace understudy
