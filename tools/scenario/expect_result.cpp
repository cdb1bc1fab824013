// Expectations about what the last command gave.
#include <algorithm>
#include <deque>

#include "actors/cluster/fault_options.hpp"
#include "tools/control/json.hpp"
#include "tools/scenario/expectations.hpp"

namespace understudy::scenario {
namespace {

// The one nearest the top, and the first of those.
const Json* find_key(const Json& root, const std::string& key) {
  for (std::deque<const Json*> ahead{&root}; !ahead.empty(); ahead.pop_front()) {
    const auto& value = *ahead.front();
    if (value.contains(key)) return &value.at(key);
    if (!value.is_structured()) continue;
    for (const auto& part : value) ahead.push_back(&part);
  }
  return nullptr;
}

std::string value_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_array() || value.empty() || std::ranges::any_of(value, &Json::is_structured)) return json_text(value);
  std::vector<std::string> items;
  for (const auto& item : value) items.push_back(value_text(item));
  return join(items, ",");
}

// A command that prints a line for each record gives a list.
Json json_of(const Result& result) {
  auto values = Json::array();
  for (const auto line : split(trim(result.out), '\n')) values.push_back(Json::parse(line, nullptr, false));
  if (std::ranges::any_of(values, &Json::is_discarded)) throw std::runtime_error("the command printed no JSON");
  return values.size() == 1 ? values.front() : values;
}

// NOT_ENOUGH_REPLICAS is not in NOT_ENOUGH_REPLICAS_AFTER_APPEND.
bool names_error(std::string text, const std::string& name) {
  std::ranges::replace_if(text, [](char letter) { return letter != '_' && (letter < 'A' || letter > 'Z'); }, ' ');
  return std::ranges::count(split_words(text), name) > 0;
}

class ExpectError final : public Step {
 public:
  void describe(Options& options) override {
    options.add({"code", "CODE", "A Kafka error; of several, any will do", true, true,
                 [this](const std::string& text) { names_.push_back(error_name(parse_error_code(text))); }});
  }

  Task<> run(Stage& stage) override {
    const auto& last = stage.last;
    const auto is_met = [&](const std::string& name) {
      return name == "NONE" ? last.ok : !last.ok && names_error(last.out + " " + last.error, name);
    };
    if (std::ranges::any_of(names_, is_met)) co_return;
    throw std::runtime_error(fmt::format("expected the error {}, but the command {}", join(names_, " or "),
                                         last.ok ? "succeeded" : "failed with: " + printable(trim(last.error))));
  }

 private:
  std::vector<std::string> names_;
};

class ExpectOutput final : public Step {
 public:
  void describe(Options& options) override {
    options.value("text", "TEXT", texts_, "What it printed, in this order").required = true;
  }

  Task<> run(Stage& stage) override {
    const auto printed = stage.last.out + stage.last.error;
    std::size_t position = 0;
    for (const auto& text : texts_) {
      const auto found = printed.find(text, position);
      if (found == std::string::npos) {
        throw std::runtime_error(fmt::format("the command did not print {}{}", quote(text),
                                             position > 0 ? " after the text before it" : ""));
      }
      position = found + text.size();
    }
    co_return;
  }

 private:
  std::vector<std::string> texts_;
};

class ExpectField final : public Step {
 public:
  void describe(Options& options) override {
    options.value("path", "PATH", path_, "Such as base_offset, or topics.1.name").required = true;
    options.value("value", "VALUE", value_, "What it holds").required = true;
  }

  Task<> run(Stage& stage) override {
    const auto found = field_of(stage.last, path_);
    if (found == value_) co_return;
    throw std::runtime_error(
        fmt::format("expected {} to be {}, but it is {}", printable(path_), quote(value_), quote(found)));
  }

 private:
  std::string path_;
  std::string value_;
};

}  // namespace

std::string field_of(const Result& result, std::string_view path) {
  const auto root = json_of(result);
  const auto* value = &root;
  for (const auto part : split(path, '.')) {
    if (const auto index = parse_number<std::size_t>(part); index && value->is_array()) {
      value = *index < value->size() ? &value->at(*index) : nullptr;
    } else {
      value = find_key(*value, std::string(part));
    }
    if (value == nullptr) throw std::runtime_error("the command's output has no field " + quote(path));
  }
  return value_text(*value);
}

std::unique_ptr<Step> expect_error() { return make_step<ExpectError>(); }
std::unique_ptr<Step> expect_output() { return make_step<ExpectOutput>(); }
std::unique_ptr<Step> expect_field() { return make_step<ExpectField>(); }

}  // namespace understudy::scenario
