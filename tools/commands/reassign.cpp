// `reassign`, with the flags, the files and the layout of kafka-reassign-partitions.
#include <ranges>

#include "actors/controller/placement.hpp"
#include "tools/client/log_directories.hpp"
#include "tools/client/throttles.hpp"
#include "tools/commands/broker_list.hpp"
#include "tools/commands/client_commands.hpp"
#include "tools/commands/partition_files.hpp"
#include "tools/control/json.hpp"

namespace understudy {
namespace {

using client::ClientError;
using client::TopicPartition;

struct ReassignRequest {
  bool generate = false;
  bool execute = false;
  bool verify = false;
  bool cancel = false;
  bool list = false;
  std::optional<std::string> reassignment_file;
  std::optional<std::string> topics_file;
  std::vector<NodeId> brokers;
  bool disable_rack_aware = false;
  bool additional = false;
  bool keep_replication_factor = false;
  bool preserve_throttles = false;
  std::optional<std::int64_t> throttle;
  std::optional<std::int64_t> directory_throttle;
  Duration timeout = 30s;
};

const char* plural(std::size_t count) { return count == 1 ? "" : "s"; }

template <class Partitions>
std::vector<std::string> names_of(const Partitions& partitions) {
  std::vector<std::string> names;
  names.reserve(partitions.size());
  for (const auto& partition : partitions) names.push_back(partition.text());
  return names;
}

// One run of the command. Each action prints Kafka's text as it goes, or else fills in `result_`.
class Reassigner {
 public:
  Reassigner(client::Client& client, const ReassignRequest& request, PartitionFile file, Output& output, bool json)
      : client_(client), request_(request), file_(std::move(file)), output_(output), json_(json) {}

  Task<> run() {
    running_ = co_await list_reassignments(client_, deadline());
    if (request_.list) {
      list();
    } else {
      placement_ = co_await look_up(client_, file_, deadline());
      read_targets();
    }
    if (request_.generate) co_await generate();
    if (request_.execute) co_await execute();
    if (request_.verify) co_await verify();
    if (request_.cancel) co_await cancel();
    if (json_) output_.line("{}", json_text(result_));
  }

 private:
  using Replica = std::pair<NodeId, TopicPartition>;

  [[nodiscard]] Instant deadline() const { return client_.script().now() + request_.timeout; }

  template <class... Args>
  void say(fmt::format_string<Args...> format, Args&&... args) {
    if (!json_) output_.line(format, std::forward<Args>(args)...);
  }

  void read_targets() {
    for (const auto& entry : file_.entries) {
      targets_[entry.partition] = entry.replicas;
      for (std::size_t index = 0; index < entry.replicas.size(); ++index) {
        const auto& path = entry.log_directories[index];
        if (path != any_log_directory) target_directories_[{entry.replicas[index], entry.partition}] = path;
      }
    }
  }

  // Asks the live brokers that hold `replicas`, or that the file gives a log directory.
  Task<> find_directories(client::ReplicaLists replicas) {
    std::map<NodeId, std::set<TopicPartition>> held;
    for (const auto& [partition, brokers] : replicas) {
      for (const auto broker : brokers) held[broker].insert(partition);
    }
    for (const auto& [replica, path] : target_directories_) held[replica.first].insert(replica.second);
    for (auto& [broker, partitions] : held) {
      if (!placement_.brokers.contains(broker)) continue;
      auto described = co_await describe_log_directories(client_, broker, std::move(partitions), deadline());
      directories_[broker] = std::move(described);
    }
  }

  // With the directories that find_directories found.
  std::string file_text(const client::ReplicaLists& replicas) {
    std::vector<PartitionEntry> entries;
    for (const auto& [partition, brokers] : replicas) {
      auto& entry = entries.emplace_back(PartitionEntry{partition, brokers});
      for (const auto broker : brokers) {
        const auto& current = directories_[broker].current;
        const auto path = current.find(partition);
        entry.log_directories.emplace_back(path == current.end() ? any_log_directory : path->second);
      }
    }
    return reassignment_text(entries);
  }

  void list() {
    say("{}", running_.empty() ? "No partition reassignments found." : "Current partition reassignments:");
    auto& listed = result_["reassignments"] = Json::array();
    for (const auto& [partition, each] : running_) {
      const auto part = [](const char* label, const std::vector<NodeId>& brokers) {
        return brokers.empty() ? "" : fmt::format(" {}: {}.", label, join(brokers, ","));
      };
      say("{}:{}{}{}", partition.text(), part("replicas", each.replicas), part("adding", each.adding),
          part("removing", each.removing));
      listed.push_back({{"topic", partition.topic},
                        {"partition", partition.index},
                        {"replicas", each.replicas},
                        {"adding", each.adding},
                        {"removing", each.removing}});
    }
  }

  [[nodiscard]] std::vector<BrokerInfo> usable_brokers() const {
    std::vector<BrokerInfo> brokers;
    for (const auto id : request_.brokers) {
      if (!placement_.brokers.contains(id)) throw ClientError("--broker-list: " + placement_.missing_broker(id));
      brokers.push_back({.id = id, .rack = request_.disable_rack_aware ? std::nullopt : placement_.brokers.at(id)});
      if (brokers.back().rack.has_value() != brokers.front().rack.has_value()) {
        throw ClientError("only some of the brokers have a rack; add --disable-rack-aware to place without racks");
      }
    }
    return brokers;
  }

  [[nodiscard]] std::size_t replication_factor(const TopicPartition& partition) const {
    const auto running = running_.find(partition);
    if (running == running_.end()) return placement_.replicas.at(partition).size();
    return running->second.replicas.size() - running->second.adding.size();
  }

  Task<> generate() {
    const auto brokers = usable_brokers();
    auto& random = client_.script().context().random();
    client::ReplicaLists proposed;
    for (std::size_t index = 0; index < file_.entries.size(); ++index) {
      auto partition = file_.entries[index].partition;
      const auto factor = replication_factor(partition);
      if (factor > brokers.size()) {
        file_.refuse(index, fmt::format("{} has {} replicas, but --broker-list names only {}", partition.topic, factor,
                                        brokers.size()));
      }
      const auto count = std::distance(placement_.replicas.find(partition),
                                       placement_.replicas.upper_bound({partition.topic, INT32_MAX}));
      const PlacementSpec spec{static_cast<std::size_t>(count), factor, random.below(brokers.size()),
                               random.below(brokers.size())};
      for (auto& replicas : place_replicas(brokers, spec)) {
        proposed[partition] = std::move(replicas);
        ++partition.index;
      }
    }
    const auto proposed_text = file_text(proposed);  // While no directory is known, since it leaves them open.
    co_await find_directories(placement_.replicas);
    const auto current_text = file_text(placement_.replicas);
    say("Current partition replica assignment\n{}\n\nProposed partition reassignment configuration\n{}", current_text,
        proposed_text);
    if (json_) result_ = {{"current", Json::parse(current_text)}, {"proposed", Json::parse(proposed_text)}};
  }

  // The controller takes each partition by itself, so whatever it would refuse must be found first.
  void check_targets() {
    for (std::size_t index = 0; index < file_.entries.size(); ++index) {
      const auto& [partition, replicas, paths] = file_.entries[index];
      const auto name = partition.text();
      for (std::size_t place = 0; place < replicas.size(); ++place) {
        const auto broker = replicas[place];
        if (!placement_.brokers.contains(broker)) file_.refuse(index, name + ": " + placement_.missing_broker(broker));
        if (paths[place] != any_log_directory && !directories_[broker].paths.contains(paths[place])) {
          file_.refuse(index, fmt::format(R"({}: broker {} has no log directory {}; "any" lets it choose)", name,
                                          raw(broker), quote(paths[place])));
        }
      }
      if (request_.keep_replication_factor && replicas.size() != replication_factor(partition)) {
        file_.refuse(index, fmt::format("{} would go from {} replicas to {}", name, replication_factor(partition),
                                        replicas.size()));
      }
    }
  }

  static void check_outcomes(std::string_view action, const client::PartitionOutcomes& outcomes) {
    std::string errors;
    for (const auto& [partition, failure] : outcomes) {
      if (failure) errors += fmt::format("\n{}: {}", partition.text(), client::describe(failure));
    }
    if (!errors.empty()) throw ClientError(fmt::format("could not {}:{}", action, errors));
  }

  Task<> execute() {
    client::ReplicaLists current;
    for (const auto& [partition, target] : targets_) current[partition] = placement_.replicas.at(partition);
    co_await find_directories(current);
    check_targets();
    if (!running_.empty() && !request_.additional) {
      throw ClientError(fmt::format(
          "{} is already being reassigned; add --additional to start these beside it, or to change its throttle",
          running_.begin()->first.text()));
    }
    const auto rollback = file_text(current);
    say("Current partition replica assignment\n\n{}\n\nSave this to use as the --reassignment-json-file option during "
        "rollback",
        rollback);
    co_await set_throttles();
    const auto outcomes = co_await reassign_partitions(client_, targets_, deadline());
    check_outcomes("reassign", outcomes);
    const auto names = names_of(std::views::keys(targets_));
    say("Successfully started partition reassignment{} for {}", plural(names.size()), join(names, ","));
    co_await move_directories(target_directories_);
    if (json_) result_ = {{"started", names}, {"rollback", Json::parse(rollback)}};
  }

  Task<> set_throttles() {
    if (!request_.throttle && !request_.directory_throttle) co_return;
    say("Warning: You must run --verify periodically, until the reassignment completes, to ensure the throttle is "
        "removed.");
    if (const auto rate = request_.throttle) {
      co_await throttle_reassignments(client_, placement_, running_, targets_, *rate, deadline());
      say("The inter-broker throttle limit was set to {} B/s", *rate);
    }
    if (const auto rate = request_.directory_throttle) {
      std::set<NodeId> brokers;
      for (const auto& [replica, path] : target_directories_) brokers.insert(replica.first);
      co_await throttle_directory_moves(client_, std::move(brokers), *rate, deadline());
      say("The replica-alter-dir throttle limit was set to {} B/s", *rate);
    }
  }

  Task<> move_directories(std::map<Replica, std::string> moves) {
    for (const auto& [replica, path] : moves) {
      co_await move_to_log_directory(client_, replica.first, replica.second, path, deadline());
      say("Successfully started moving log directory to {} for replica {} with broker {} ", printable(path),
          replica.second.text(), raw(replica.first));
    }
  }

  Task<> verify() {
    say("Status of partition reassignment:");
    auto states = Json::array();
    for (const auto& [partition, target] : targets_) {
      const auto& replicas = placement_.replicas.at(partition);
      const char* state = "completed";
      if (running_.contains(partition)) {
        state = "in progress";
        say("Reassignment of partition {} is still in progress.", partition.text());
      } else if (replicas != target) {
        state = "different";
        say("There is no active reassignment of partition {}, but replica set is {} rather than {}.", partition.text(),
            join(replicas, ","), join(target, ","));
      } else {
        say("Reassignment of partition {} is completed.", partition.text());
      }
      states.push_back(
          {{"topic", partition.topic}, {"partition", partition.index}, {"state", state}, {"replicas", replicas}});
    }
    result_["partitions"] = std::move(states);

    const client::ReplicaLists no_others;
    co_await find_directories(no_others);
    std::vector<std::string> moves;
    bool is_moving = false;
    for (const auto& [replica, path] : target_directories_) {
      moves.push_back(printable(move_text(replica, path)));
      is_moving = is_moving || directories_[replica.first].future.contains(replica.second) ||
                  !directories_[replica.first].current.contains(replica.second);
    }
    say("{}", join(moves, "\n"));
    // Brokers' rates are shared, so they stay while any reassignment runs, in this file or not.
    co_await clear_throttles_if(running_.empty() && !is_moving);
  }

  std::string move_text(const Replica& replica, const std::string& target) {
    const auto& [broker, partition] = replica;
    const auto& found = directories_[broker];
    const auto name = fmt::format("{}-{}", partition.text(), raw(broker));
    const auto place = fmt::format("Partition {} on broker {}", partition.text(), raw(broker));
    if (!found.current.contains(partition)) {
      return fmt::format(
          "Partition {} is not found in any live log dir on broker {}. There is likely an offline log directory on the "
          "broker.",
          partition.text(), raw(broker));
    }
    if (const auto future = found.future.find(partition); future != found.future.end()) {
      if (future->second == target) return fmt::format("Reassignment of replica {} is still in progress.", name);
      return fmt::format("{} is being moved to log dir {} instead of {}.", place, future->second, target);
    }
    const auto& current = found.current.at(partition);
    if (current == target) return fmt::format("Reassignment of replica {} completed successfully.", name);
    return fmt::format("{} is not being moved from log dir {} to {}.", place, current, target);
  }

  Task<> cancel() {
    std::set<TopicPartition> active;
    for (const auto& [partition, target] : targets_) {
      if (running_.contains(partition)) active.insert(partition);
    }
    const auto names = names_of(active);
    if (active.empty()) {
      say("None of the specified partition reassignments are active.");
    } else {
      const auto outcomes = co_await cancel_reassignments(client_, active, deadline());
      check_outcomes("cancel", outcomes);
      say("Successfully cancelled partition reassignment{} for: {}", plural(names.size()), join(names, ","));
    }
    result_["cancelled"] = names;

    const client::ReplicaLists no_others;
    co_await find_directories(no_others);
    std::map<Replica, std::string> returns;
    for (const auto& [replica, path] : target_directories_) {
      auto& found = directories_[replica.first];
      if (found.future.contains(replica.second)) returns[replica] = found.current[replica.second];
    }
    if (returns.empty()) say("None of the specified partition moves are active.");
    co_await move_directories(std::move(returns));
    co_await clear_throttles_if(true);
  }

  Task<> clear_throttles_if(bool is_over) {
    result_["throttles_cleared"] = is_over && !request_.preserve_throttles;
    if (!is_over || request_.preserve_throttles) co_return;
    std::set<NodeId> brokers;
    for (const auto& [broker, rack] : placement_.brokers) brokers.insert(broker);
    const auto topics = file_.topics();
    co_await clear_throttles(client_, brokers, topics, deadline());
    say("Clearing broker-level throttles on broker{} {}", plural(brokers.size()), join(brokers, ","));
    say("Clearing topic-level throttles on topic{} {}", plural(topics.size()), join(topics, ","));
  }

  client::Client& client_;
  const ReassignRequest& request_;
  PartitionFile file_;
  Output& output_;
  bool json_;
  Json result_ = Json::object();

  client::Reassignments running_;
  client::Placement placement_;
  client::ReplicaLists targets_;
  std::map<Replica, std::string> target_directories_;
  std::map<NodeId, client::LogDirectories> directories_;
};

class Reassign final : public ClientCommand {
 public:
  void describe(Options& options) override {
    ClientCommand::describe(options);
    auto& asked = request_;
    options.flag("--generate", asked.generate, "Propose replicas for some topics, and change nothing");
    options.flag("--execute", asked.execute, "Start the file's reassignments");
    options.flag("--verify", asked.verify, "Show how far they are; once all have ended, remove the throttles");
    options.flag("--cancel", asked.cancel, "Take the file's partitions back to their old replicas");
    options.flag("--list", asked.list, "Show the reassignments that are running");
    options.value("--reassignment-json-file", "FILE|JSON", asked.reassignment_file,
                  R"(The targets: {"partitions":[{"topic":"orders","partition":0,"replicas":[2,3,4]}]})");
    options.value("--topics-to-move-json-file", "FILE|JSON", asked.topics_file,
                  R"(With --generate: {"topics":[{"topic":"orders"}]})");
    options.add({"--broker-list", "ID,...", "With --generate: the brokers to use", false, false,
                 [&asked](const std::string& text) { asked.brokers = parse_broker_list(text); }});
    options.flag("--disable-rack-aware", asked.disable_rack_aware, "With --generate: take no account of racks");
    options.flag("--additional", asked.additional, "With --execute: start although other reassignments are running");
    options.flag("--disallow-replication-factor-change", asked.keep_replication_factor,
                 "With --execute: refuse a target with another number of replicas");
    options.number("--throttle", asked.throttle, 0, INT64_MAX, "With --execute: bytes a second between brokers");
    options.number("--replica-alter-log-dirs-throttle", asked.directory_throttle, 0, INT64_MAX,
                   "With --execute: bytes a second between a broker's log directories");
    options.flag("--preserve-throttles", asked.preserve_throttles, "With --verify or --cancel: leave the throttles");
    options.add({"--timeout", "DURATION", "How long to keep trying each step (default 30s); a bare number is in ms",
                 false, false, [&asked](const std::string& text) {
                   asked.timeout = parse_duration(parse_number<std::int64_t>(text) ? text + "ms" : text);
                 }});
  }

  Task<ExitStatus> run(CommandContext& context) override {
    check_usage();
    PartitionFile file;
    if (request_.reassignment_file) file = read_reassignment_file(*request_.reassignment_file);
    if (request_.topics_file) file = read_topics_file(*request_.topics_file);
    auto options = co_await client_options(context, request_.timeout);
    client::Client client(context.script, std::move(options));
    Reassigner reassigner(client, request_, std::move(file), context.output, json);
    co_await reassigner.run();
    co_return ExitStatus::done;
  }

 private:
  void check_usage() const {
    const auto& asked = request_;
    refuse_if(std::ranges::count(std::array{asked.generate, asked.execute, asked.verify, asked.cancel, asked.list},
                                 true) != 1,
              "give exactly one of --generate, --execute, --verify, --cancel and --list");
    refuse_if((asked.execute || asked.verify || asked.cancel) != asked.reassignment_file.has_value(),
              "--reassignment-json-file goes with --execute, --verify or --cancel");
    refuse_if(asked.generate != asked.topics_file.has_value() || asked.generate == asked.brokers.empty(),
              "--generate, --topics-to-move-json-file and --broker-list go together");
    refuse_if(!asked.generate && asked.disable_rack_aware, "--disable-rack-aware needs --generate");
    refuse_if(!asked.execute &&
                  (asked.additional || asked.keep_replication_factor || asked.throttle || asked.directory_throttle),
              "--additional, --disallow-replication-factor-change and the throttles need --execute");
    refuse_if(asked.preserve_throttles && !asked.verify && !asked.cancel,
              "--preserve-throttles needs --verify or --cancel");
  }

  ReassignRequest request_;
};

}  // namespace

CommandEntry reassign_command() {
  return {"reassign", "Move partitions' replicas between brokers",
          "Examples:\n"
          "  understudy reassign --generate --topics-to-move-json-file topics.json --broker-list 1,2,3,4\n"
          "  understudy reassign --execute --reassignment-json-file move.json --throttle 1000000\n"
          "  understudy reassign --verify --reassignment-json-file move.json",
          make_command<Reassign>};
}

}  // namespace understudy
