#include "tools/commands/condition_arguments.hpp"

#include <algorithm>
#include <array>

#include "tools/commands/command.hpp"

namespace understudy {
namespace {

// In the order of Condition::Kind.
constexpr std::array<std::string_view, 9> names = {"healthy", "leader", "offline",    "isr",  "controller",
                                                   "group",   "lag",    "reassigned", "fired"};

// A group's id may hold spaces, so in a condition a backslash makes the next character part of the word.
std::string escape_word(std::string_view word) {
  std::string text;
  for (const char letter : word) {
    if (letter == '\\' || trim({&letter, 1}).empty()) text += '\\';
    text += letter;
  }
  return text;
}

std::vector<std::string> unescape_words(std::string_view text) {
  std::vector<std::string> words(1);
  for (std::size_t position = 0; position < text.size(); ++position) {
    if (trim(text.substr(position, 1)).empty()) {
      words.emplace_back();
      continue;
    }
    if (text[position] == '\\' && position + 1 < text.size()) ++position;
    words.back() += text[position];
  }
  std::erase(words, "");
  return words;
}

}  // namespace

void ConditionArguments::describe(Options& options) {
  auto& kind = options.value("condition", "WORD", kind_, "One of " + join(names, ", "));
  kind.required = true;
  kind.choices = join(names, "|");
  options.value(
      "subject", "NAME", subject_,
      "A partition, such as orders-0, for leader, offline and isr; a group for group and lag; a fault's id for fired");
  options.value("--not", "ID", other_than_, "For leader and controller: any node but this one");
  options.number("--size", size_, 0, INT16_MAX, "For isr: exactly this many members (default: every replica)");
  options.number("--members", members_, 0, INT32_MAX, "For group: exactly this many members");
  options.number("--after-generation", after_generation_, 0, INT32_MAX, "For group: a later generation or epoch");
  options.number("--max", lag_max_, 0, INT64_MAX, "For lag: at most this many records (default: 0)");
  options.number("--count", count_, 1, INT64_MAX, "For fired: at least this many times (default: 1)");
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
  const bool needs_group = kind == group || kind == lag;
  if (needs_group && !subject_) throw std::invalid_argument(kind_ + " needs a group's id");
  const auto fault = parse_number<std::int64_t>(subject_.value_or(""));
  if (kind == fired && !fault) throw std::invalid_argument("fired needs the id that `fault` printed");
  if (!needs_group && kind != fired && needs_partition != subject_.has_value()) {
    throw std::invalid_argument(kind_ +
                                (needs_partition ? " needs a partition, such as orders-0" : " takes no partition"));
  }
  if (other_than_ && kind != leader && kind != controller) throw std::invalid_argument(kind_ + " does not take --not");
  if (size_ && kind != isr) throw std::invalid_argument(kind_ + " does not take --size");
  if (members_ && kind != group) throw std::invalid_argument(kind_ + " does not take --members");
  if (after_generation_ && kind != group) throw std::invalid_argument(kind_ + " does not take --after-generation");
  if (lag_max_ && kind != lag) throw std::invalid_argument(kind_ + " does not take --max");
  if (count_ && kind != fired) throw std::invalid_argument(kind_ + " does not take --count");

  Condition condition{.kind = kind,
                      .size = needs_group ? members_ : size_,
                      .after_generation = after_generation_,
                      .lag_max = lag_max_.value_or(0),
                      .count = count_.value_or(1)};
  if (kind == fired) condition.fault = FaultId{*fault};
  if (needs_partition) condition.partition = parse_partition_name(*subject_);
  if (needs_group) condition.group_id = subject_;
  if (other_than_)
    condition.other_than =
        parse_broker_id(other_than_->substr(other_than_->find(':') + 1));  // Or as `fault` prints it.
  return condition;
}

std::string ConditionArguments::text() const {
  const auto checked = condition();
  auto text = kind_;
  if (subject_) text += " " + escape_word(*subject_);
  if (other_than_) text += fmt::format(" --not {}", raw(checked.other_than));
  if (size_) text += fmt::format(" --size {}", *size_);
  if (members_) text += fmt::format(" --members {}", *members_);
  if (after_generation_) text += fmt::format(" --after-generation {}", *after_generation_);
  if (lag_max_) text += fmt::format(" --max {}", *lag_max_);
  if (count_) text += fmt::format(" --count {}", *count_);
  return text;
}

std::span<const std::string_view> condition_names() { return names; }

Condition parse_condition(std::string_view text) {
  ConditionArguments arguments;
  Options options;
  arguments.describe(options);
  parse_options(options, unescape_words(text));
  return arguments.condition();
}

}  // namespace understudy
