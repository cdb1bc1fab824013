#include "tools/commands/partition_files.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "protocol/topic_name.hpp"
#include "runtime/settings/sources.hpp"
#include "runtime/text.hpp"
#include "tools/control/json.hpp"

namespace understudy {
namespace {

constexpr std::size_t file_mebibytes_max = 256;
constexpr std::size_t depth_max = 8;

using Keys = std::initializer_list<std::string_view>;

// Finds what the parser proper would pass over: of two equal keys it keeps the last.
class SyntaxCheck final : public nlohmann::json_sax<Json> {
 public:
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    if (keys_.back().insert(name).second) return true;
    const auto place = keys_.size() == entry_depth ? fmt::format("entry {}: ", entries_) : "";
    throw std::invalid_argument(fmt::format("{}the key {} is given twice", place, quote(name)));
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view reason = error.what();
    throw std::invalid_argument("it is not JSON:" + printable(reason.substr(reason.find(']') + 1, reason_size_max)));
  }

 private:
  static constexpr std::size_t entry_depth = 3;
  static constexpr std::size_t reason_size_max = 250;

  bool enter() {
    keys_.emplace_back();
    if (keys_.size() == entry_depth) ++entries_;
    if (keys_.size() > depth_max) throw std::invalid_argument("its lists and objects are nested too deeply");
    return true;
  }

  bool leave() {
    keys_.pop_back();
    return true;
  }

  std::vector<std::set<std::string>> keys_;
  std::size_t entries_ = 0;
};

void check_keys(const Json& object, Keys keys) {
  if (!object.is_object()) throw std::invalid_argument("expected an object with the keys " + join(keys, ", "));
  for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) {
    if (std::ranges::count(keys, key) > 0) continue;
    const auto hint = suggestion(key, std::span(keys.begin(), keys.size()));
    throw std::invalid_argument("unknown key " + quote(key) +
                                (hint.empty() ? "; the keys are " + join(keys, ", ") : hint));
  }
}

const Json& member(const Json& object, const char* key) {
  if (!object.contains(key)) throw std::invalid_argument(quote(key) + " is missing");
  return object.at(key);
}

const Json& list_in(const Json& object, const char* key) {
  const auto& list = member(object, key);
  if (!list.is_array()) throw std::invalid_argument(quote(key) + " must be a list");
  if (list.empty()) throw std::invalid_argument(quote(key) + " is empty");
  return list;
}

std::int32_t number_of(const Json& value, std::string_view what) {
  if (value.is_number_unsigned() && value.get<std::uint64_t>() <= INT32_MAX) return value.get<std::int32_t>();
  throw std::invalid_argument(
      fmt::format("{} must be a whole number from 0 up, without quotes, not {}", what, quote(json_text(value))));
}

void read_topic(const Json& object, PartitionEntry& entry) {
  const auto& topic = member(object, "topic");
  if (!topic.is_string()) throw std::invalid_argument("the topic must be a string");
  entry.partition.topic = topic.get<std::string>();
  if (const auto failure = check_topic_name(entry.partition.topic))
    throw std::invalid_argument(printable(failure.message));
}

void read_partition(const Json& object, PartitionEntry& entry) {
  read_topic(object, entry);
  entry.partition.index = number_of(member(object, "partition"), "the partition");
}

void read_target(const Json& object, PartitionEntry& entry) {
  read_partition(object, entry);
  std::set<NodeId> seen;
  for (const auto& replica : list_in(object, "replicas")) {
    const auto broker = entry.replicas.emplace_back(NodeId{number_of(replica, "a replica")});
    if (!seen.insert(broker).second)
      throw std::invalid_argument(fmt::format("broker {} is a replica twice", raw(broker)));
  }
  if (!object.contains("log_dirs")) {
    entry.log_directories.assign(entry.replicas.size(), std::string(any_log_directory));
    return;
  }
  for (const auto& directory : list_in(object, "log_dirs")) {
    if (!directory.is_string()) throw std::invalid_argument(R"(each of log_dirs must be "any" or a path)");
    entry.log_directories.push_back(directory.get<std::string>());
  }
  if (entry.log_directories.size() != entry.replicas.size()) {
    throw std::invalid_argument(
        fmt::format("it has {} replicas but {} log_dirs", entry.replicas.size(), entry.log_directories.size()));
  }
}

struct Format {
  const char* list;
  Keys entry_keys;
  void (*read)(const Json&, PartitionEntry&);
};

std::vector<PartitionEntry> read_entries(const std::string& text, const Format& format) {
  SyntaxCheck check;
  Json::sax_parse(text, &check);
  const auto root = Json::parse(text);
  check_keys(root, {format.list, "version"});
  if (root.contains("version") && root.at("version") != 1) throw std::invalid_argument("the version must be 1");

  std::vector<PartitionEntry> entries;
  std::map<client::TopicPartition, std::size_t> numbers;
  for (const auto& object : list_in(root, format.list)) {
    auto& entry = entries.emplace_back();
    try {
      check_keys(object, format.entry_keys);
      format.read(object, entry);
      const auto [first, is_new] = numbers.emplace(entry.partition, entries.size());
      if (!is_new) throw std::invalid_argument(fmt::format("it repeats entry {}", first->second));
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(
          fmt::format("entry {}, {}: {}", entries.size(), quote(json_text(object)), error.what()));
    }
  }
  return entries;
}

PartitionFile read_file(const std::string& source, const Format& format) {
  const bool is_inline = trim(source).starts_with('{');
  PartitionFile file{is_inline ? "the JSON" : printable(source)};
  try {
    file.entries = read_entries(is_inline ? source : read_text_file(source, file_mebibytes_max), format);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(file.name + ": " + error.what());
  }
  return file;
}

}  // namespace

std::set<std::string> PartitionFile::topics() const {
  std::set<std::string> names;
  for (const auto& entry : entries) names.insert(entry.partition.topic);
  return names;
}

void PartitionFile::refuse(std::size_t index, std::string_view problem) const {
  throw client::ClientError(fmt::format("{}: entry {}: {}", name, index + 1, problem));
}

PartitionFile read_election_file(const std::string& source) {
  // Kafka's tool also takes a reassignment file, which is how operators move the leaders after the replicas.
  return read_file(source, {"partitions", {"topic", "partition", "replicas", "log_dirs"}, read_partition});
}

PartitionFile read_reassignment_file(const std::string& source) {
  return read_file(source, {"partitions", {"topic", "partition", "replicas", "log_dirs"}, read_target});
}

PartitionFile read_topics_file(const std::string& source) {
  return read_file(source, {"topics", {"topic"}, read_topic});
}

Task<client::Placement> look_up(client::Client& client, const PartitionFile& file, Instant deadline) {
  auto placement = co_await describe_placement(client, file.topics(), deadline);
  for (std::size_t index = 0; index < file.entries.size(); ++index) {
    const auto& partition = file.entries[index].partition;
    if (placement.replicas.contains(partition)) continue;
    const bool has_topic = placement.replicas.contains({partition.topic, 0});
    file.refuse(
        index, has_topic ? "there is no partition " + partition.text() : "there is no topic " + quote(partition.topic));
  }
  co_return placement;
}

std::string reassignment_text(const std::vector<PartitionEntry>& entries) {
  auto partitions = Json::array();
  for (const auto& entry : entries) {
    partitions.push_back({{"topic", entry.partition.topic},
                          {"partition", entry.partition.index},
                          {"replicas", entry.replicas},
                          {"log_dirs", entry.log_directories}});
  }
  return json_text({{"version", 1}, {"partitions", partitions}});
}

}  // namespace understudy
