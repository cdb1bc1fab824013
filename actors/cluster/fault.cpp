#include "actors/cluster/fault.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <ranges>

#include "actors/cluster/fault_options.hpp"
#include "protocol/messages/address.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

// In the order of Target::Kind.
constexpr auto target_names =
    std::to_array<std::string_view>({"broker", "rack", "controller", "leader", "follower", "zookeeper", "random", "all",
                                     "coordinator", "clients", "group", "metadata"});
constexpr std::string_view target_forms =
    "broker:2, broker:1,3, rack:NAME, controller, leader:TOPIC-PARTITION, follower:TOPIC-PARTITION, "
    "coordinator:GROUP, controller:101, zookeeper, metadata, clients, random and all";

// Which filters can match an API's requests.
constexpr auto apis_without_topics = std::to_array<std::string_view>(
    {"FindCoordinator", "JoinGroup", "Heartbeat", "LeaveGroup", "SyncGroup", "DescribeGroups", "ListGroups",
     "ApiVersions", "InitProducerId", "AddOffsetsToTxn", "EndTxn", "DeleteGroups", "DescribeCluster",
     "DescribeTransactions", "ListTransactions", "ConsumerGroupHeartbeat", "ConsumerGroupDescribe"});
constexpr auto apis_with_whole_topics =
    std::to_array<std::string_view>({"Metadata", "CreateTopics", "DeleteTopics", "CreatePartitions", "DescribeConfigs",
                                     "AlterConfigs", "IncrementalAlterConfigs", "DescribeTopicPartitions"});
constexpr auto apis_with_groups = std::to_array<std::string_view>(
    {"OffsetCommit", "OffsetFetch", "FindCoordinator", "JoinGroup", "Heartbeat", "LeaveGroup", "SyncGroup",
     "DescribeGroups", "AddOffsetsToTxn", "TxnOffsetCommit", "DescribeConfigs", "AlterConfigs",
     "IncrementalAlterConfigs", "DeleteGroups", "OffsetDelete", "ConsumerGroupHeartbeat", "ConsumerGroupDescribe"});

bool is_clients(const Target& target) { return target.kind == Target::Kind::clients; }
bool is_link(FaultKind kind) { return kind == FaultKind::cut || kind == FaultKind::slow || kind == FaultKind::hold; }

Target pin(const Target& target, const std::vector<NodeId>& nodes) {
  using enum Target::Kind;
  const auto kind = target.kind;
  const bool had_choice =
      kind == controller || kind == leader || kind == follower || kind == coordinator || kind == random;
  return had_choice && !nodes.empty() ? Target{.brokers = nodes} : target;
}

std::string shell_word(const std::string& word) {
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("_-.,:/=+@%").find(letter) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  return quoted + "'";
}

void require(bool holds, const Fault& fault, std::string_view complaint) {
  if (!holds) throw std::invalid_argument(fmt::format("{} {}", fault_name(fault.kind), complaint));
}

void check_fit(const Fault& fault, const FaultOption& option) {
  const auto text = option.get(fault);
  if (!text) return;
  if (!option.fits(fault.kind)) {
    require(option.form != FaultOption::Form::positional, fault,
            "takes one target; name several brokers as broker:1,3");
    require(option.name != "for", fault, "leaves nothing to heal, so it does not take --for");
    std::vector<std::string_view> takers;
    for (std::size_t kind = 0; kind < fault_kinds().size(); ++kind) {
      if (option.fits(static_cast<FaultKind>(kind))) takers.push_back(fault_kinds()[kind].name);
    }
    require(false, fault, fmt::format("does not take {}, which is for {}", option.word(), join(takers, ", ")));
  }
  // A value that was set in C++ gets the checks of one that was typed.
  Fault scratch;
  option.set(scratch, *text);
}

void check_targets(const Fault& fault) {
  using enum Target::Kind;
  const auto names = [&fault](Target::Kind kind) { return fault.target.kind == kind || fault.peer.kind == kind; };
  const bool on_clients = strikes_requests(fault) || fault.kind == FaultKind::disconnect;
  if (fault.kind == FaultKind::evict) return require(names(group), fault, "needs a group, such as group:billing");
  require(!names(group), fault, "cannot strike a group; for the broker that coordinates it, write coordinator:GROUP");
  if (is_link(fault.kind)) {
    require(fault.target.given() && fault.peer.given(), fault, "needs two ends, such as broker:1 broker:2");
    require(!is_clients(fault.target) || !is_clients(fault.peer), fault, "needs a node at one end");
  } else if (!on_clients) {
    require(fault.target.given(), fault, "needs a target, such as broker:2 or leader:orders-0");
    require(!names(clients), fault, "cannot strike clients; try cut, slow, hold or disconnect");
  }
  const bool only_brokers = strikes_requests(fault) || fault.kind == FaultKind::expire_session;
  require(!only_brokers || !names(zookeeper), fault, "strikes brokers here, not zookeeper");
  require(!only_brokers || !names(metadata), fault, "strikes brokers here, not the metadata's nodes");
}

void check_hold(const Fault& fault) {
  if (strikes_requests(fault)) return require(!fault.message, fault, "picks clients' requests by --api, not --message");
  for (const auto& option : fault_options()) {
    const bool narrows_requests = option.fits(FaultKind::error) && !option.fits(FaultKind::kill);
    require(!narrows_requests || !option.get(fault), fault,
            fmt::format("takes {} only to or from clients; between nodes, use --message", option.word()));
  }
}

void check_filters(const Fault& fault) {
  require(!fault.partition || fault.topic, fault, "takes --partition only with --topic");
  if (!fault.api) return;
  const auto is_among = [api = lower_case(*fault.api)](const auto& apis) {
    return std::ranges::count(apis, api, lower_case) > 0;
  };
  const auto never = [&fault](std::string_view subject) {
    return fmt::format("would never fire: {} names no {}", *fault.api, subject);
  };
  require(!fault.topic || !is_among(apis_without_topics), fault, never("topic"));
  require(!fault.partition || !is_among(apis_with_whole_topics), fault, never("partition"));
  require(!fault.group || is_among(apis_with_groups), fault, never("group"));
}

void check_needs(const Fault& fault) {
  switch (fault.kind) {
    case FaultKind::slow:
      return require(fault.delay > 0ns || fault.jitter > 0ns || fault.bandwidth.has_value(), fault,
                     "needs --delay, --jitter or --bandwidth");
    case FaultKind::hold:
      return check_hold(fault);
    case FaultKind::disk:
      require(std::ranges::count(std::array{fault.full, fault.fail, fault.slow, fault.corrupt}, true) == 1, fault,
              "needs one of --full, --fail, --slow and --corrupt");
      return require(fault.slow || !fault.delay, fault, "takes --delay only with --slow");
    case FaultKind::clock:
      return require(fault.skew && std::chrono::abs(*fault.skew) >= 1ms, fault, "needs --skew, such as 5m or -30s");
    case FaultKind::error:
      require(fault.api.has_value(), fault, "needs --api, such as Produce");
      return require(fault.code && fault.code != ErrorCode::none, fault, "needs --code, such as NOT_ENOUGH_REPLICAS");
    case FaultKind::delay:
      return require(fault.by > 0ns, fault, "needs --by, such as 2s");
    default:
      return;
  }
}

}  // namespace

std::string Target::text() const {
  const std::string name(target_names.at(raw(kind)));
  if (kind == Kind::brokers) {
    const bool are_controllers = !brokers.empty() && is_controller_node(brokers.front());
    return (are_controllers ? "controller:" : "broker:") + join(std::views::transform(brokers, shown_id), ",");
  }
  if (kind == Kind::rack) return name + ":" + rack;
  if (kind == Kind::leader || kind == Kind::follower) return name + ":" + partition.text();
  return kind == Kind::coordinator || kind == Kind::group ? name + ":" + group : name;
}

Fault AppliedFault::pinned() const {
  auto result = fault;
  result.target = pin(fault.target, nodes);
  result.peer = pin(fault.peer, peers);
  return result;
}

std::string AppliedFault::text() const {
  const auto line = fault_line(pinned());
  return line.substr(line.find(' ') + 1);
}

NodeId parse_broker_id(std::string_view text) {
  const auto id = parse_number<std::int32_t>(trim(text));
  if (!id || *id < 0) throw std::invalid_argument(quote(text) + " is not a broker id, which is a number from 0 up");
  return NodeId{*id};
}

NodeId parse_node_name(std::string_view text) {
  for (const auto node : {zookeeper_node, clients_node}) {
    if (text == node_name(node)) return node;
  }
  const bool has_id = text.starts_with("broker:") || text.starts_with("controller:");
  const auto named = has_id ? parse_target(text).brokers : std::vector<NodeId>();
  if (named.size() != 1) throw std::invalid_argument(quote(text) + " is not a node, such as broker:2");
  return named.front();
}

PartitionName parse_partition_name(std::string_view text) {
  const auto dash = text.rfind('-');
  const auto index = parse_number<std::int32_t>(text.substr(dash + 1));
  if (dash == std::string_view::npos || dash == 0 || !index) {
    throw std::invalid_argument(quote(text) + " is not a partition; write TOPIC-NUMBER, such as orders-0");
  }
  return {std::string(text.substr(0, dash)), *index};
}

Target parse_target(std::string_view text) {
  using enum Target::Kind;
  const auto word = text.substr(0, text.find(':'));
  const auto detail = text.substr(std::min(word.size() + 1, text.size()));
  const auto* name = std::ranges::find(target_names, word);
  Target target{.kind = static_cast<Target::Kind>(name - target_names.begin())};
  if (target.kind == controller && !detail.empty()) {
    target.kind = brokers;
    for (const auto id : split(detail, ',')) {
      const auto number = parse_number<std::int32_t>(trim(id)).value_or(-1);
      if (number < 0 || number > controller_id_max)
        throw std::invalid_argument(quote(id) + " is not a controller's id");
      target.brokers.push_back(controller_node(number));
    }
    return target;
  }
  const bool has_partition = target.kind == leader || target.kind == follower;
  const bool has_group = target.kind == coordinator || target.kind == group;
  const bool has_detail = has_partition || has_group || target.kind == brokers || target.kind == rack;
  if (name == target_names.end() || has_detail == detail.empty()) {
    throw std::invalid_argument(fmt::format("{} is not a target; the targets are {}{}", quote(text), target_forms,
                                            name == target_names.end() ? suggestion(word, target_names) : ""));
  }
  if (has_partition) target.partition = parse_partition_name(detail);
  if (has_group) target.group = detail;
  if (target.kind == rack) target.rack = detail;
  if (target.kind == brokers) {
    for (const auto id : split(detail, ',')) target.brokers.push_back(parse_broker_id(id));
  }
  return target;
}

FaultKind parse_fault_kind(std::string_view text) {
  std::vector<std::string_view> names;
  std::ranges::transform(fault_kinds(), std::back_inserter(names), &FaultKindInfo::name);
  const auto name = std::ranges::find(names, text);
  if (name == names.end()) {
    throw std::invalid_argument(
        fmt::format("{} is not one of the faults ({}){}", quote(text), join(names, ", "), suggestion(text, names)));
  }
  return static_cast<FaultKind>(name - names.begin());
}

void check_options(const Fault& fault) {
  for (const auto& option : fault_options()) check_fit(fault, option);
  check_targets(fault);
  check_needs(fault);
  check_filters(fault);
}

std::string_view fault_name(FaultKind kind) { return fault_kinds()[raw(kind)].name; }

std::string times_text(std::int64_t fired) { return fired == 1 ? "once" : fmt::format("{} times", fired); }

std::vector<std::string> fault_words(const Fault& fault) {
  std::vector<std::string> words{"fault", std::string(fault_name(fault.kind))};
  for (const auto& option : fault_options()) {
    auto text = option.get(fault);
    if (!text) continue;
    if (option.form != FaultOption::Form::positional) words.push_back(option.word());
    if (text->starts_with('-')) {
      words.back() += "=" + *text;
    } else if (option.form != FaultOption::Form::flag) {
      words.push_back(std::move(*text));
    }
  }
  return words;
}

std::string fault_line(const Fault& fault) {
  auto words = fault_words(fault);
  std::ranges::transform(words, words.begin(), shell_word);
  return join(words, " ");
}

bool strikes_requests(const Fault& fault) {
  if (fault.kind == FaultKind::hold) return is_clients(fault.target) || is_clients(fault.peer);
  return fault.kind == FaultKind::error || fault.kind == FaultKind::delay || fault.kind == FaultKind::drop_response;
}

}  // namespace understudy
