#include "tools/commands/described_cluster.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <stdexcept>
#include <utility>

#include "actors/coordinator/internal_topics.hpp"
#include "protocol/topic_name.hpp"
#include "runtime/text.hpp"
#include "tools/commands/broker_list.hpp"

namespace understudy {
namespace {

constexpr std::string_view letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
constexpr std::size_t named_in_note_max = 10;

// By label. "Adding Replicas" is under "Adding".
using Fields = std::map<std::string_view, std::string>;

// Goes by the labels, since tabs seldom survive a copy and paste. Before Kafka 2.4 some had no space after them.
Fields read_fields(std::string_view line) {
  Fields fields;
  std::string* value = nullptr;
  std::string_view qualifier;
  const auto words = split_words(line);
  for (std::size_t index = 0; index < words.size(); ++index) {
    auto word = words[index];
    if ((word == "Adding" || word == "Removing") && index + 1 < words.size() &&
        words[index + 1].starts_with("Replicas:")) {
      qualifier = word;
      continue;
    }
    const auto end = word.find_first_not_of(letters);
    if (end != std::string_view::npos && word[end] == ':' && word[0] >= 'A' && word[0] <= 'Z') {
      const auto label = qualifier.empty() ? word.substr(0, end) : std::exchange(qualifier, {});
      const auto [field, is_new] = fields.try_emplace(label);
      if (!is_new) throw std::invalid_argument(fmt::format("it has {}: twice; are two lines joined?", label));
      value = &field->second;
      word.remove_prefix(end + 1);
    }
    if (value != nullptr && !word.empty()) *value += fmt::format("{}{}", value->empty() ? "" : " ", word);
  }
  return fields;
}

const std::string& required(const Fields& fields, std::string_view label) {
  const auto field = fields.find(label);
  if (field == fields.end()) throw std::invalid_argument(fmt::format("it has no {}: field; is it cut short?", label));
  return field->second;
}

std::int32_t number_in(const Fields& fields, std::string_view label) {
  const auto& text = required(fields, label);
  const auto number = parse_number<std::int32_t>(text);
  if (!number || *number < 0) throw std::invalid_argument(fmt::format("{}: {} is not a number", label, quote(text)));
  return *number;
}

// Commas part the settings, and also the items of a value such as compact,delete.
Properties parse_settings(std::string_view text) {
  Properties settings;
  std::string* value = nullptr;
  if (text.empty()) return settings;
  for (const auto part : split(text, ',')) {
    if (const auto equals = part.find('='); equals != std::string_view::npos) {
      value = &(settings[std::string(trim(part.substr(0, equals)))] = trim(part.substr(equals + 1)));
    } else if (value != nullptr) {
      *value += fmt::format(",{}", trim(part));
    } else {
      throw std::invalid_argument("Configs: " + quote(part) + " is not KEY=VALUE");
    }
  }
  return settings;
}

// Text that has been through a wiki or a chat keeps its alignment with no-break spaces.
std::string with_plain_spaces(std::string_view line) {
  constexpr std::string_view no_break_space = "\xc2\xa0";
  std::string text(line);
  for (auto at = text.find(no_break_space); at != std::string::npos; at = text.find(no_break_space, at)) {
    text[at] = text[at + 1] = ' ';
  }
  return text;
}

// What a terminal shows around the tool's output.
bool is_prompt_or_log(std::string_view line) {
  return line.starts_with('[') || line.starts_with('#') || line.find("--describe") != std::string_view::npos;
}

class Reader {
 public:
  DescribedCluster read(std::string_view text) {
    for (const auto line : split(text, '\n')) {
      ++line_;
      try {
        read_line(trim(with_plain_spaces(line)));
      } catch (const std::invalid_argument& error) {
        fail(line_, error.what());
      }
    }
    for (auto& [name, topic] : topics_) finish(name, topic);
    if (cluster_.topics.empty()) {
      throw std::invalid_argument("it describes no topic; give it the output of `kafka-topics --describe`");
    }
    note("lines that describe no topic are passed over", passed_over_);
    note("topics marked for deletion are left out", deleted_);
    note("topic settings that Kafka 4 or understudy does not take are left out", unusable_settings_);
    note("partitions without a leader are led by their first replica", leaderless_);
    note("partitions being reassigned get their target replicas", reassigning_);
    return std::move(cluster_);
  }

 private:
  struct Topic {
    std::size_t first_line = 0;
    std::optional<std::int32_t> partition_count;  // From its heading.
    bool is_deleted = false;
    Properties overrides;
    std::map<std::int32_t, PartitionLayout> partitions;
  };

  [[noreturn]] static void fail(std::size_t line, std::string_view problem) {
    throw std::invalid_argument(fmt::format("line {}: {}", line, problem));
  }

  template <class Names>
  void note(std::string_view what, const Names& all) {
    if (all.empty()) return;
    const auto shown = std::min(all.size(), named_in_note_max);
    const std::vector names(all.begin(), std::next(all.begin(), static_cast<std::ptrdiff_t>(shown)));
    cluster_.notes.push_back(fmt::format("{}: {}{}", what, join(names, ", "),
                                         shown == all.size() ? "" : fmt::format(" and {} more", all.size() - shown)));
  }

  void read_line(std::string_view line) {
    if (line.empty()) return;
    if (!line.starts_with("Topic:")) {
      // After a heading, or with a field in it, it is part of a damaged line, without which the copy would be wrong.
      const bool has_field =
          line.find("Replicas:") != std::string_view::npos || line.find("Configs:") != std::string_view::npos;
      if (has_field || (follows_heading_ && !is_prompt_or_log(line))) {
        throw std::invalid_argument(quote(line) + " does not start with Topic:; join a wrapped line, or delete it");
      }
      passed_over_.push_back(line_);
      return;
    }
    const auto fields = read_fields(line);
    const auto& name = required(fields, "Topic");
    if (const auto failure = check_topic_name(name)) throw std::invalid_argument(printable(failure.message));
    auto& topic = topics_.try_emplace(name, Topic{line_}).first->second;
    if (const auto mark = fields.find("MarkedForDeletion"); mark != fields.end() && mark->second == "true") {
      topic.is_deleted = true;
    }
    follows_heading_ = fields.contains("PartitionCount");
    follows_heading_ ? read_heading(fields, name, topic) : read_partition(fields, name, topic);
  }

  void read_heading(const Fields& fields, const std::string& name, Topic& topic) {
    if (topic.partition_count) {
      throw std::invalid_argument(fmt::format("{} is already described, from line {}", name, topic.first_line));
    }
    topic.partition_count = number_in(fields, "PartitionCount");
    for (const auto& [key, value] : parse_settings(required(fields, "Configs"))) {
      topic.overrides[key] = value;
      if (!check_topic_overrides(topic.overrides)) continue;
      topic.overrides.erase(key);
      unusable_settings_.insert(quote(fmt::format("{}={}", key, value)));
    }
  }

  void read_partition(const Fields& fields, const std::string& name, Topic& topic) {
    const PartitionName partition{name, number_in(fields, "Partition")};
    const auto& leader = required(fields, "Leader");
    PartitionLayout layout{parse_broker_list(required(fields, "Replicas"))};
    // The copy starts in sync, but a line without this may have lost some of its replicas too.
    std::ignore = parse_broker_list(required(fields, "Isr"));
    cluster_.brokers.insert(layout.replicas.begin(), layout.replicas.end());
    if (leader == "none" || leader == "-1") {
      leaderless_.push_back(partition.text());
    } else if (layout.leader = parse_broker_id(leader); std::ranges::count(layout.replicas, layout.leader) == 0) {
      throw std::invalid_argument(fmt::format("the leader of {} is not one of its replicas", partition.text()));
    }
    if (const auto removing = fields.find("Removing"); removing != fields.end()) {
      reassigning_.push_back(partition.text());
      for (const auto broker : parse_broker_list(removing->second)) std::erase(layout.replicas, broker);
    }
    if (layout.replicas.empty()) throw std::invalid_argument(partition.text() + " has no replicas");
    if (std::ranges::count(layout.replicas, layout.leader) == 0) layout.leader = layout.replicas.front();
    if (!topic.partitions.emplace(partition.index, std::move(layout)).second) {
      throw std::invalid_argument(partition.text() + " is described twice");
    }
  }

  void finish(const std::string& name, Topic& topic) {
    if (topic.is_deleted) {
      deleted_.push_back(name);
      return;
    }
    TopicRequest request{.name = name, .overrides = std::move(topic.overrides)};
    for (auto& [index, layout] : topic.partitions) {
      if (index != std::ssize(request.layout)) break;
      if (layout.leader != layout.replicas.front()) cluster_.has_displaced_leader = true;
      request.layout.push_back(std::move(layout));
    }
    const auto count = static_cast<std::int32_t>(request.layout.size());
    if (count < std::ssize(topic.partitions) || count < std::max(topic.partition_count.value_or(0), 1)) {
      fail(topic.first_line,
           fmt::format("partition {} of {} is missing; is the output cut short or filtered?", count, name));
    }
    if (count > topic.partition_count.value_or(count)) {
      fail(topic.first_line, fmt::format("{} has {} partitions, more than its PartitionCount", name, count));
    }
    request.partitions = count;
    if (is_internal_topic(name)) request.overrides.try_emplace("cleanup.policy", "compact");
    cluster_.topics.push_back(std::move(request));
  }

  std::size_t line_ = 0;
  bool follows_heading_ = false;
  std::map<std::string, Topic> topics_;
  DescribedCluster cluster_;
  std::vector<std::size_t> passed_over_;
  std::vector<std::string> deleted_;
  std::set<std::string> unusable_settings_;
  std::vector<std::string> leaderless_;
  std::vector<std::string> reassigning_;
};

}  // namespace

DescribedCluster parse_described_cluster(std::string_view text) { return Reader().read(text); }

}  // namespace understudy
