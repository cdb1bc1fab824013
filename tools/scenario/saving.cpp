#include "tools/scenario/saving.hpp"

#include <algorithm>
#include <map>
#include <ranges>

#include "actors/cluster/cluster.hpp"
#include "runtime/reports/operation_log.hpp"
#include "runtime/reports/recorder.hpp"
#include "runtime/security/listeners.hpp"
#include "runtime/text.hpp"
#include "tools/commands/up_arguments.hpp"
#include "tools/control/json.hpp"
#include "tools/scenario/lines.hpp"

namespace understudy {
namespace {

using Kind = Operation::Kind;
using scenario::write_word;

struct TimedLine {
  Duration time{};
  std::string text;
};

// A dollar would begin a reference.
std::string json_word(const Json& value) {
  std::string word;
  for (const char letter : json_text(value)) word += letter == '$' ? std::string("\\u0024") : std::string(1, letter);
  return word;
}

std::string broker_word(const std::string& id, const std::string& rack) {
  return write_word(rack.empty() ? id : id + ":" + rack);
}

std::string up_line(const ClusterSpec& spec, const std::vector<Operation>& operations) {
  std::map<NodeId, std::string> racks;
  for (const auto& broker : spec.brokers) racks[broker.id] = broker.rack.value_or("");
  for (const auto& operation : std::views::reverse(operations)) {
    if (operation.kind == Kind::add_broker) racks.erase(parse_broker_id(operation.subject));
    if (operation.kind == Kind::remove_broker) racks[parse_broker_id(operation.subject)] = operation.detail;
  }
  std::string line = spec.settings->profile == Profile::kafka ? "up --profile kafka" : "up";
  if (!spec.voters.empty()) line += " " + mode_options(spec.voters);
  for (const auto& [id, rack] : racks) line += " --broker " + broker_word(std::to_string(raw(id)), rack);
  const auto& common = spec.settings->given;
  // A scenario's own clients do not log in, and its file must hold no secret.
  const auto is_left_out = [](const std::string& name) { return is_security_setting(name) || is_secret_setting(name); };
  for (const auto& [name, value] : common) {
    if (!is_left_out(name)) line += " --set " + write_word(fmt::format("{}={}", name, value));
  }
  for (const auto& broker : spec.brokers) {
    for (const auto& [name, value] : broker.settings->given) {
      if (!racks.contains(broker.id) || is_left_out(name) || (common.contains(name) && common.at(name) == value))
        continue;
      line += " --set " + write_word(fmt::format("broker:{}:{}={}", raw(broker.id), name, value));
    }
  }
  return line;
}

// An operation that depends on the ISR is tried until it works, since replicas catch up at another pace in each run.
class OperationWriter {
 public:
  // Those of one kind at one time become one command.
  std::string line(std::span<const Operation> together) {
    const auto& first = together.front();
    const auto subject = write_word(first.subject);
    switch (first.kind) {
      case Kind::create_topic:
        return create_line(first);
      case Kind::add_partitions:
        return fmt::format("topics --alter --topic {} --partitions {} --replica-assignment {}", topic_pattern(first),
                           split(first.detail, ',').size(), first.detail);
      case Kind::delete_topic:
        return "topics --delete --topic " + topic_pattern(first);
      case Kind::set_settings:
        return settings_line(first);
      case Kind::reassign:
        return "eventually reassign --execute --additional --reassignment-json-file " + partitions_word(together);
      case Kind::preferred_election:
        return "eventually elect --election-type preferred --path-to-json-file " + partitions_word(together);
      case Kind::unclean_election:
        return "eventually elect --election-type unclean --path-to-json-file " + partitions_word(together);
      case Kind::add_broker:
        return "broker add " + broker_word(first.subject, first.detail);
      case Kind::remove_broker:
        break;
    }
    return "eventually broker remove " + subject;
  }

 private:
  static std::string topic_pattern(const Operation& operation) {
    std::string pattern;
    for (const char letter : operation.subject) pattern += letter == '.' ? std::string("[.]") : std::string(1, letter);
    return write_word(pattern);
  }

  static std::string partitions_word(std::span<const Operation> operations) {
    auto partitions = Json::array();
    for (const auto& operation : operations) {
      auto& entry = partitions.emplace_back();
      entry["topic"] = operation.subject;
      entry["partition"] = operation.partition;
      if (operation.kind != Kind::reassign) continue;
      for (const auto id : split(operation.detail, ':')) entry["replicas"].push_back(raw(parse_broker_id(id)));
    }
    return json_word(Json::object({{"partitions", partitions}}));
  }

  std::string create_line(const Operation& operation) {
    settings_[{ResourceType::topic, operation.subject}] = operation.settings;
    auto line = fmt::format("topics --create --topic {} --replica-assignment {}", write_word(operation.subject),
                            operation.detail);
    for (const auto& [name, value] : operation.settings) {
      line += " --config " + write_word(fmt::format("{}={}", name, value));
    }
    return line;
  }

  std::string settings_line(const Operation& operation) {
    const auto before = std::exchange(settings_[{operation.resource, operation.subject}], operation.settings);
    std::vector<std::string> added;
    std::vector<std::string> deleted;
    for (const auto& [name, value] : operation.settings) {
      if (before.contains(name) && before.at(name) == value) continue;
      const bool is_list = value.find(',') != std::string::npos;
      added.push_back(fmt::format("{}={}", name, is_list ? "[" + value + "]" : value));
    }
    for (const auto& [name, value] : before) {
      if (!operation.settings.contains(name)) deleted.push_back(name);
    }
    const std::map<ResourceType, std::string_view> options{
        {ResourceType::topic, "--topic"}, {ResourceType::broker, "--broker"}, {ResourceType::group, "--group"}};
    auto line = operation.subject.empty() ? "configs --alter --broker-defaults"
                                          : fmt::format("configs --alter {} {}", options.at(operation.resource),
                                                        write_word(operation.subject));
    if (!added.empty()) line += " --add-config " + write_word(join(added, ","));
    if (!deleted.empty()) line += " --delete-config " + write_word(join(deleted, ","));
    return line;
  }

  std::map<std::pair<ResourceType, std::string>, Properties> settings_;
};

void add_operations(std::vector<TimedLine>& lines, std::span<const Operation> operations) {
  OperationWriter writer;
  while (!operations.empty()) {
    const auto& first = operations.front();
    const bool has_partitions =
        first.kind == Kind::reassign || first.kind == Kind::preferred_election || first.kind == Kind::unclean_election;
    std::size_t count = 1;
    while (has_partitions && count < operations.size() && operations[count].kind == first.kind &&
           operations[count].time == first.time) {
      ++count;
    }
    lines.push_back({first.time, writer.line(operations.first(count))});
    operations = operations.subspan(count);
  }
}

void add_fault(std::vector<TimedLine>& lines, const AppliedFault& applied) {
  auto fault = applied.pinned();
  const bool is_healed = lasts(fault.kind) && applied.ended && !applied.overtaken &&
                         (!fault.duration || *applied.ended < applied.began + *fault.duration);
  if (is_healed) fault.duration.reset();
  auto words = fault_words(fault);
  std::ranges::transform(words, words.begin(), write_word);
  const auto name = fmt::format("f{}", raw(applied.id));
  // A scenario has no clients but its own lines, so there may be no group to strike.
  const auto* tolerance = fault.kind == FaultKind::evict || fault.group ? "? " : "";
  lines.push_back({applied.began, fmt::format("{}{}{}", is_healed ? name + " = " : "", tolerance, join(words, " "))});
  if (is_healed)
    lines.push_back({*applied.ended, fmt::format("heal ${}{}", name, applied.discarded ? " --discard" : "")});
}

}  // namespace

Task<ControlResponse> get_scenario(Script& script, const ControlRequest& /*request*/) {
  const auto spec = co_await cluster_spec(script);
  const auto faults = co_await fault_history(script);
  const auto log = recorder_of(script.context()).operations().contents();

  std::vector<TimedLine> lines;
  add_operations(lines, log.operations);
  for (const auto& fault : faults) add_fault(lines, fault);
  std::ranges::stable_sort(lines, {}, &TimedLine::time);
  if (!log.complete) {
    const auto end = log.operations.empty() ? 0ns : log.operations.back().time;
    std::erase_if(lines, [end](const TimedLine& line) { return line.time > end; });
  }

  auto text = "# Saved from a running cluster: its faults and operations, but not its clients' traffic.\n" +
              up_line(spec, log.operations) + "\n";
  for (auto last = lines.empty() ? 0ns : lines.front().time; const auto& line : lines) {
    const auto gap = std::chrono::floor<Milliseconds>(line.time - last);
    if (gap > 0ms) text += fmt::format("sleep {}\n", duration_text(gap));
    text += line.text + "\n";
    last += gap;
  }
  Json answer;
  answer["scenario"] = text;
  answer["complete"] = log.complete;
  co_return ControlResponse{200, json_text(answer)};
}

}  // namespace understudy
