#include "tools/commands/up_arguments.hpp"

#include <algorithm>
#include <ranges>
#include <set>

#include "protocol/releases.hpp"
#include "protocol/topic_name.hpp"
#include "runtime/security/listeners.hpp"
#include "runtime/settings/sources.hpp"
#include "tools/commands/described_cluster.hpp"

namespace understudy {
namespace {

constexpr std::int32_t brokers_max = 1000;
constexpr std::int32_t voters_max = 9;
constexpr std::size_t description_mebibytes_max = 256;
constexpr std::int32_t port_max = 65535;

void add_topic(std::vector<TopicRequest>& topics, std::string_view text) {
  const auto parts = split(text, ':');
  const auto count_at = [&](std::size_t index) -> std::optional<std::int32_t> {
    if (index >= parts.size() || parts[index].empty()) return std::nullopt;
    const auto count = parse_number<std::int32_t>(parts[index]);
    if (count && *count > 0 && parts.size() <= 3) return count;
    throw std::invalid_argument(quote(text) + " is not NAME[:PARTITIONS[:REPLICAS]] with numbers from 1 up");
  };
  TopicRequest topic{std::string(parts[0]), count_at(1), count_at(2)};
  if (const auto failure = check_topic_name(topic.name)) throw std::invalid_argument(printable(failure.message));
  if (std::ranges::count(topics, topic.name, &TopicRequest::name) > 0) {
    throw std::invalid_argument(topic.name + " is named twice");
  }
  topics.push_back(std::move(topic));
}

void add_assignment(std::map<NodeId, Properties>& assignments, std::string_view text) {
  const auto equals = text.find('=');
  const auto parts = split(text.substr(0, equals), ':');
  if (equals == std::string_view::npos || (parts.size() != 1 && (parts.size() != 3 || parts[0] != "broker"))) {
    // It may hold a password, so it is not shown.
    throw std::invalid_argument("write KEY=VALUE or broker:ID:KEY=VALUE");
  }
  const std::string name(trim(parts.back()));
  const auto broker = parts.size() == 1 ? no_node : parse_broker_id(parts[1]);
  if (broker != no_node && name == "num.network.threads") {
    throw std::invalid_argument("all brokers share the threads of one process, so set " + name + " for all of them");
  }
  assignments[broker][name] = text.substr(equals + 1);
}

// After --brokers, --broker and --topic have been read.
void add_likeness(UpArguments& arguments, const std::string& path) {
  if (arguments.broker_count)
    throw std::invalid_argument("the file names the brokers; add to them with --broker, not --brokers");
  DescribedCluster cluster;
  try {
    cluster = parse_described_cluster(read_text_file(path, description_mebibytes_max));
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(printable(path) + ": " + error.what());
  }
  if (std::ssize(cluster.brokers) > brokers_max)
    throw std::invalid_argument(fmt::format("the file names over {} brokers", brokers_max));
  for (const auto broker : cluster.brokers) arguments.named_brokers.try_emplace(broker);
  for (const auto& topic : arguments.topics) {
    if (std::ranges::count(cluster.topics, topic.name, &TopicRequest::name) == 0) continue;
    throw std::invalid_argument(fmt::format("the file has {} already, so leave out its --topic", topic.name));
  }
  std::ranges::move(cluster.topics, std::back_inserter(arguments.topics));
  arguments.likeness_notes = std::move(cluster.notes);
  arguments.keeps_displaced_leaders = cluster.has_displaced_leader;
}

// Checks one source of settings by itself, so that a message can name it, and lays it over `given`.
void add_source(Properties& given, const std::string& source, const std::function<Properties()>& read) {
  try {
    auto settings = read();
    if (!settings.empty()) std::ignore = make_settings(Profile::fast, 1, settings);
    settings.merge(given);
    given = std::move(settings);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(source + ": " + error.what());
  }
}

void check_replicas(std::string_view subject, std::int32_t replicas, std::int32_t broker_count) {
  if (replicas <= broker_count) return;
  throw std::invalid_argument(fmt::format("{} asks for {} replicas, but the cluster has only {} broker{}", subject,
                                          replicas, broker_count, broker_count == 1 ? "" : "s"));
}

}  // namespace

bool is_wildcard(std::string_view host) { return host == "0.0.0.0" || host == "::"; }

std::string parse_host(std::string_view text) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:%";
  const auto host = text.starts_with('[') && text.ends_with(']') ? text.substr(1, text.size() - 2) : text;
  if (host.empty() || host.size() > 253 || host.find_first_not_of(letters) != std::string_view::npos ||
      std::ranges::count(host, ':') == 1) {
    throw std::invalid_argument(quote(text) + " is not a host name or address; a port goes in --port");
  }
  return std::string(host);
}

Profile parse_profile(const std::string& name) {
  if (name != "fast" && name != "kafka") throw std::invalid_argument(quote(name) + " is neither fast nor kafka");
  return name == "fast" ? Profile::fast : Profile::kafka;
}

bool is_loopback(const std::string& host) {
  const bool numeric = host.find_first_not_of("0123456789.") == std::string::npos;
  return host == "localhost" || host == "::1" || (numeric && host.starts_with("127."));
}

void UpArguments::describe(Options& options) {
  const auto add = [&options](const char* name, const char* placeholder, bool repeats, const char* help, auto take) {
    options.add({name, placeholder, help, false, repeats, take});
  };
  options.number("--brokers", broker_count, 1, brokers_max, "Brokers, with ids from 1 (default: 3, or those stored)");
  add("--broker", "ID[:RACK]", true, "A broker with this id and rack; repeat it for each",
      [this](const std::string& text) { add_broker(named_brokers, text); });
  add("--topic", "NAME[:PARTITIONS[:REPLICAS]]", true, "Create this topic unless it exists; may be repeated",
      [this](const std::string& text) { add_topic(topics, text); });
  add("--like", "FILE", false,
      "Copy the brokers, topics, replicas and leaders in saved `kafka-topics --describe` output",
      [this](const std::string& path) { add_likeness(*this, path); });
  add("--mode", "zookeeper|kraft", false, "Where the metadata lives (default: zookeeper, or as stored)",
      [this](const std::string& text) { mode = parse_mode(text); });
  options.flag("--combined", combined, "In KRaft mode, make the first brokers the voters");
  options.number("--controllers", controller_count, 1, voters_max, "In KRaft mode, how many voters (default: 3)");
  add("--profile", "fast|kafka", false, "Quick failover and synced writes (the default), or Kafka's own defaults",
      [this](const std::string& text) { profile = parse_profile(text); });
  add("--kafka-version", "X.Y", false, "Serve only the API versions of this Kafka release, such as 2.8",
      [this](const std::string& text) {
        if (find_kafka_release(text) == nullptr) {
          throw std::invalid_argument(
              fmt::format("{} is not a known Kafka release; those are {}", quote(text), kafka_release_names()));
        }
        assignments[no_node]["kafka.version"] = text;
      });
  options.value("--config", "FILE", config_file, "Read settings from a server.properties file");
  add("--set", "[broker:ID:]KEY=VALUE", true, "A setting for every broker, or for one; may be repeated",
      [this](const std::string& text) { add_assignment(assignments, text); });
  options.number("--port", port, 0, port_max,
                 fmt::format("The first broker's port (default: {}); 0 picks free ports", port));
  options.number("--zookeeper-port", zookeeper_port, 0, port_max,
                 "ZooKeeper's port (default: 2181 or a free one; none off loopback or beside logins)");
  add("--listen", "HOST", false, "The address that brokers listen on (default: loopback)",
      [this](const std::string& text) { listen = parse_host(text); });
  add("--advertise", "HOST", false, "The host that clients are told to use", [this](const std::string& text) {
    advertise = parse_host(text);
    if (is_wildcard(advertise)) throw std::invalid_argument("clients cannot connect to " + advertise);
  });
}

std::string mode_options(const std::vector<NodeId>& voters) {
  if (voters.empty()) return "--mode zookeeper";
  return fmt::format("--mode kraft{} --controllers {}", is_controller_node(voters.front()) ? "" : " --combined",
                     voters.size());
}

std::vector<NodeId> UpArguments::voters(const ClusterShape& shape,
                                        const std::optional<std::vector<NodeId>>& stored) const {
  const bool is_kraft = mode ? mode == Mode::kraft : stored && !stored->empty();
  if (!is_kraft && (combined || controller_count)) {
    throw std::invalid_argument("--combined and --controllers need --mode kraft");
  }
  if (is_kraft && zookeeper_port)
    throw std::invalid_argument("--zookeeper-port needs ZooKeeper, which KRaft mode lacks");
  if (!stored) {
    const auto brokers = std::views::keys(shape);
    return is_kraft ? choose_voters({brokers.begin(), brokers.end()}, combined, controller_count)
                    : std::vector<NodeId>();
  }
  if (is_kraft == stored->empty() || (combined && is_controller_node(stored->front())) ||
      (controller_count && *controller_count != std::ssize(*stored))) {
    throw std::runtime_error(fmt::format(
        "the data directory holds a cluster of `{}`, and another kind could not use its metadata; run `up` without "
        "these options, or use another --data",
        mode_options(*stored)));
  }
  return *stored;
}

ClusterSpec UpArguments::plan(const ClusterShape& shape, std::vector<NodeId> voters, const char* const* environment,
                              Output& output) const {
  for (const auto voter : voters) {
    if (!is_controller_node(voter) || !shape.contains(NodeId{shown_id(voter)})) continue;
    throw std::invalid_argument(fmt::format("--broker: {} is a controller's id", voter));
  }
  const auto count = static_cast<std::int32_t>(shape.size());
  if (port != 0 && port + count - 1 > port_max) {
    throw std::invalid_argument(fmt::format("--port: {} brokers do not fit between {} and {}", count, port, port_max));
  }
  for (const auto& topic : topics) check_replicas("--topic " + topic.name, topic.replicas.value_or(0), count);
  for (const auto& [broker, settings] : assignments) {
    if (broker == no_node || shape.contains(broker)) continue;
    throw std::invalid_argument(fmt::format("--set: there is no broker {}", raw(broker)));
  }

  const auto variables = settings_from_environment(environment);
  std::set<std::string> ignored(variables.unknown_variables.begin(), variables.unknown_variables.end());
  const auto settle = [&](Properties given, NodeId broker) {
    if (assignments.contains(broker)) add_source(given, "--set", [&] { return assignments.at(broker); });
    if (broker == no_node && complete_settings) complete_settings(given);
    auto settings = std::make_shared<Settings>(
        make_settings(profile, count, given, voters.empty() ? Mode::zookeeper : Mode::kraft));
    settings->security = read_security(given);
    check_replicas("default.replication.factor", settings->default_replication_factor, count);
    for (auto& name : ignored_settings(given)) ignored.insert(std::move(name));
    return settings;
  };
  Properties given;
  add_source(given, "a KAFKA_ variable", [&] { return variables.settings; });
  if (config_file) add_source(given, printable(*config_file), [&] { return read_properties_file(*config_file); });

  for (const auto& note : likeness_notes) output.error_line("understudy: --like: {}", note);
  const auto* rebalance = "auto.leader.rebalance.enable";
  const bool is_set =
      given.contains(rebalance) || (assignments.contains(no_node) && assignments.at(no_node).contains(rebalance));
  if (keeps_displaced_leaders && !is_set) {
    given[rebalance] = "false";
    output.error_line("understudy: --like: some leaders are not the preferred ones, so {} is false unless you set it",
                      rebalance);
  }

  ClusterSpec spec{.settings = settle(given, no_node), .topics = topics, .voters = voters};
  for (const auto& [id, rack] : shape) {
    const SharedSettings settings = assignments.contains(id) ? settle(spec.settings->given, id) : spec.settings;
    spec.brokers.push_back({.id = id, .rack = rack, .settings = settings});
  }
  if (!ignored.empty()) output.error_line("understudy: these settings are ignored: {}", join(ignored, ", "));
  warn_of_listeners(*spec.settings, output);
  return spec;
}

}  // namespace understudy
