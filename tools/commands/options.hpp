// How a command describes its arguments, without the cost of including CLI11.
#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "runtime/text.hpp"

namespace understudy {

struct Option {
  std::string name;         // "--topic", "-t,--topic", or "topic" for a positional argument.
  std::string placeholder;  // Stands for its value in the help. Empty for a flag.
  std::string help;
  bool required = false;
  bool repeats = false;
  // Called for each use, with "" for a flag. Throws std::invalid_argument for a bad value.
  std::function<void(const std::string&)> take;
  std::string choices;  // For a shell to complete, as a|b|c. A placeholder of that form needs none.
};

// The variables that it is given must outlive the parse.
class Options {
 public:
  void flag(std::string name, bool& target, std::string help) {
    add({std::move(name), "", std::move(help), false, false, [&target](const std::string&) { target = true; }});
  }

  // For a string, an integer or a Duration; or an optional of one; or a vector of one, which lets the option repeat.
  // The result is valid until the next option is added.
  template <class T>
  Option& value(std::string name, std::string placeholder, T& target, std::string help) {
    return add({std::move(name), std::move(placeholder), std::move(help), false, is_list<T>,
                [&target](const std::string& text) { read(text, target); }});
  }

  // An integer, or an optional one, from `min` to `max`.
  template <class T>
  Option& number(std::string name, T& target, std::int64_t min, std::int64_t max, std::string help) {
    return add({std::move(name), "N", std::move(help), false, false, [&target, min, max](const std::string& text) {
                  read_integer(text, min, max);
                  read(text, target);
                }});
  }

  Option& add(Option option) { return options_.emplace_back(std::move(option)); }
  [[nodiscard]] const std::vector<Option>& all() const { return options_; }

 private:
  template <class T>
  static constexpr bool is_list = !std::is_same_v<T, std::string> && requires(T list) { list.emplace_back(); };

  template <class Integer>
  static Integer read_integer(const std::string& text, Integer min, Integer max) {
    const auto number = parse_number<Integer>(text);
    if (number && *number >= min && *number <= max) return *number;
    throw std::invalid_argument(quote(text) + " is not a whole number from " + std::to_string(min) + " to " +
                                std::to_string(max));
  }

  template <class T>
  static void read(const std::string& text, T& target) {
    if constexpr (std::is_same_v<T, std::string>) {
      target = text;
    } else if constexpr (std::is_same_v<T, Duration>) {
      target = parse_duration(text);
    } else if constexpr (std::is_integral_v<T>) {
      target = read_integer(text, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
    } else if constexpr (is_list<T>) {
      read(text, target.emplace_back());
    } else {
      read(text, target.emplace());
    }
  }

  std::vector<Option> options_;
};

}  // namespace understudy
