#include "tools/commands/condition_arguments.hpp"

#include <algorithm>
#include <array>

#include "tools/commands/command.hpp"

namespace understudy {
namespace {

// In the order of Condition::Kind.
constexpr std::array<std::string_view, 5> names = {"healthy", "leader", "offline", "isr", "controller"};

}  // namespace

void ConditionArguments::describe(Options& options) {
  options.value("condition", "WORD", kind_, "One of " + join(names, ", ")).required = true;
  options.value("partition", "TOPIC-N", partition_, "For leader, offline and isr");
  options.value("--not", "ID", other_than_, "For leader and controller: any broker but this one");
  options.number("--size", size_, 0, INT16_MAX, "For isr: exactly this many members (default: every replica)");
}

Condition ConditionArguments::condition() const {
  using enum Condition::Kind;
  const auto* name = std::ranges::find(names, kind_);
  if (name == names.end()) {
    throw std::invalid_argument(fmt::format("{} is not one of the conditions ({}){}", quote(kind_), join(names, ", "),
                                            suggestion(kind_, names)));
  }
  const auto kind = static_cast<Condition::Kind>(name - names.begin());
  const bool needs_partition = kind == leader || kind == offline || kind == isr;
  if (needs_partition != partition_.has_value()) {
    throw std::invalid_argument(kind_ +
                                (needs_partition ? " needs a partition, such as orders-0" : " takes no partition"));
  }
  if (other_than_ && kind != leader && kind != controller) throw std::invalid_argument(kind_ + " does not take --not");
  if (size_ && kind != isr) throw std::invalid_argument(kind_ + " does not take --size");

  Condition condition{.kind = kind, .size = size_};
  if (partition_) condition.partition = parse_partition_name(*partition_);
  if (other_than_) condition.other_than = parse_broker_id(*other_than_);
  return condition;
}

std::string ConditionArguments::text() const {
  const auto checked = condition();
  auto text = kind_;
  if (partition_) text += " " + checked.partition.text();
  if (other_than_) text += fmt::format(" --not {}", raw(checked.other_than));
  if (size_) text += fmt::format(" --size {}", *size_);
  return text;
}

Condition parse_condition(std::string_view text) {
  ConditionArguments arguments;
  Options options;
  arguments.describe(options);
  const auto words = split_words(text);
  parse_options(options, {words.begin(), words.end()});
  return arguments.condition();
}

}  // namespace understudy
