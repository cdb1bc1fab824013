#pragma once

#include "actors/cluster/condition.hpp"
#include "tools/commands/options.hpp"

namespace understudy {

// A condition in words, such as `leader orders-0 --not 2`. All but `describe` throw std::invalid_argument.
class ConditionArguments {
 public:
  void describe(Options& options);

  [[nodiscard]] Condition condition() const;
  // What `parse_condition` reads back.
  [[nodiscard]] std::string text() const;

 private:
  std::string kind_;
  std::optional<std::string> subject_;  // A partition, a group or a fault.
  std::optional<std::string> other_than_;
  std::optional<std::int32_t> size_;
  std::optional<std::int32_t> members_;
  std::optional<std::int32_t> after_generation_;
  std::optional<std::int64_t> lag_max_;
  std::optional<std::int64_t> count_;
};

[[nodiscard]] std::span<const std::string_view> condition_names();
[[nodiscard]] Condition parse_condition(std::string_view text);

}  // namespace understudy
