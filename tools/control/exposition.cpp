#include "tools/control/exposition.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/reports/tallies.hpp"
#include "tools/control/json.hpp"

namespace understudy {
namespace {

// A client chooses its group's name, and one byte that is not UTF-8 would fail the whole scrape.
std::string label_value(std::string_view text) {
  const bool is_ascii = std::ranges::all_of(text, [](char letter) { return static_cast<unsigned char>(letter) < 128; });
  std::string escaped;
  for (const char letter : is_ascii ? std::string(text) : Json::parse(json_text(text)).get<std::string>()) {
    if (letter == '\\' || letter == '"' || letter == '\n') escaped += '\\';
    escaped += letter == '\n' ? 'n' : letter;
  }
  return escaped;
}

std::string label_list(Exposition::Labels labels) {
  std::string list;
  for (const auto& [name, value] : labels) {
    list += fmt::format(R"({}{}="{}")", list.empty() ? "" : ",", name, label_value(value));
  }
  return list;
}

}  // namespace

void Exposition::family(std::string_view name, std::string_view type, std::string_view help) {
  family_ = fmt::format("understudy_{}", name);
  text_ += fmt::format("{0}# HELP {1} {2}\n# TYPE {1} {3}", text_.empty() ? "" : "\n", family_, help, type);
}

void Exposition::sample(double value, Labels labels) { line("", label_list(labels), value); }

void Exposition::histogram(const TimeHistogram& times, Labels labels) {
  const auto list = label_list(labels);
  std::uint64_t count = 0;
  for (std::size_t bucket = 0; bucket < times.counts.size(); ++bucket) {
    count += times.counts.at(bucket);
    const auto bound = bucket < TimeHistogram::bounds.size()
                           ? fmt::format("{}", std::chrono::duration<double>(TimeHistogram::bounds.at(bucket)).count())
                           : "+Inf";
    line("_bucket", fmt::format(R"({}{}le="{}")", list, list.empty() ? "" : ",", bound), static_cast<double>(count));
  }
  line("_sum", list, times.sum_s);
  line("_count", list, static_cast<double>(count));
}

void Exposition::line(std::string_view suffix, std::string_view labels, double value) {
  text_ += labels.empty() ? fmt::format("\n{}{} {}", family_, suffix, value)
                          : fmt::format("\n{}{}{{{}}} {}", family_, suffix, labels, value);
}

}  // namespace understudy
