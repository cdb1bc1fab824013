// Kafka's rules for settings that change while a cluster runs: which may, and how a client edits them.
#pragma once

#include <optional>
#include <span>

#include "runtime/settings/settings.hpp"
#include "runtime/settings/value.hpp"

namespace understudy {

// With Kafka's numbers.
enum class EditKind : std::int8_t { set, remove, append, subtract };

struct SettingEdit {
  std::string name;
  EditKind kind = EditKind::set;
  std::optional<std::string> value;  // Only `remove` may have none.
};

// Leaves it to the caller to check the result.
[[nodiscard]] Failure apply_edits(ResourceType type, std::span<const SettingEdit> edits, Properties& overrides);

[[nodiscard]] bool is_dynamic_broker_setting(std::string_view name);

// The type of a dynamic setting that has no row in the catalog. Nothing for a password, or a name that Kafka does not
// know either: such a value is never shown.
[[nodiscard]] std::optional<ValueType> inert_setting_type(std::string_view name);

// Kafka's answer to these as one broker's dynamic settings, or as the default of all brokers.
[[nodiscard]] Failure check_broker_overrides(const Properties& overrides, bool per_broker);

// Whether overrides that were stored, perhaps under other static settings or by hand, are safe to use.
[[nodiscard]] Failure check_stored_overrides(ResourceType type, const Properties& overrides);

}  // namespace understudy
