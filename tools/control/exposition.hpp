// Prometheus's text format.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace understudy {

struct TimeHistogram;

class Exposition {
 public:
  using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  // The samples that follow belong to it. Its name gets the program's in front.
  void family(std::string_view name, std::string_view type, std::string_view help);
  void sample(double value, Labels labels = {});
  void histogram(const TimeHistogram& times, Labels labels = {});

  // Without its last line break, which the server adds.
  [[nodiscard]] std::string text() && { return std::move(text_); }

 private:
  void line(std::string_view suffix, std::string_view labels, double value);

  std::string family_;
  std::string text_;
};

}  // namespace understudy
