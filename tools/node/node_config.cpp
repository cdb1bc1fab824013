#include "tools/node/node_config.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

#include "runtime/security/listeners.hpp"
#include "tools/commands/up_arguments.hpp"
#include "tools/control/http.hpp"

namespace understudy {
namespace {

constexpr auto node_setting_names = std::to_array<std::string_view>(
    {"cluster.id", "cluster.brokers", "control.listen", "control.port", "control.token.file",
     "controller.quorum.combined", "data.dir", "data.sync", "fault.injection.enable", "link.address", "link.listen",
     "link.tls.enable", "link.tls.authority.file", "link.tls.certificate.file", "link.tls.key.file", "profile",
     "zookeeper.emulator"});

constexpr Duration link_silence_min = 2s;
constexpr std::size_t cluster_id_size_max = 255;

// Takes the node's own settings out of the rest.
class NodeSettings {
 public:
  explicit NodeSettings(Properties& given) : given_(given) {}

  // `parse` may throw std::invalid_argument, and the message then names the setting.
  template <class Parse>
  auto take(const std::string& name, Parse parse) -> std::optional<decltype(parse(name))> {
    const auto entry = given_.extract(name);
    if (!entry) return std::nullopt;
    try {
      return parse(entry.mapped());
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(name + ": " + error.what());
    }
  }

  auto need(const std::string& name, std::string_view example, auto parse) {
    auto value = take(name, parse);
    if (!value) throw std::invalid_argument(fmt::format("{0} is missing; write {0}={1}, for example", name, example));
    return std::move(*value);
  }

 private:
  Properties& given_;
};

std::string as_it_is(const std::string& text) {
  if (text.empty()) throw std::invalid_argument("it is empty");
  return text;
}

bool parse_switch(const std::string& text) {
  const auto word = lower_case(text);
  if (word != "true" && word != "false") throw std::invalid_argument(quote(text) + " is neither true nor false");
  return word == "true";
}

auto number_from(std::int32_t min, std::int32_t max) {
  return [min, max](std::string_view text) {
    const auto number = parse_number<std::int32_t>(trim(text));
    if (number && *number >= min && *number <= max) return *number;
    throw std::invalid_argument(fmt::format("{} is not a whole number from {} to {}", quote(text), min, max));
  };
}

std::string parse_cluster_id(const std::string& text) {
  if (text.empty() || text.size() > cluster_id_size_max || printable(text) != text) {
    throw std::invalid_argument(quote(text) + " cannot be a cluster's id");
  }
  return text;
}

Endpoint parse_reachable(std::string_view text) {
  auto endpoint = parse_endpoint(trim(text));
  endpoint.host = parse_host(endpoint.host);
  if (is_wildcard(endpoint.host)) throw std::invalid_argument("nobody can connect to " + endpoint.host);
  return endpoint;
}

std::set<std::string> parse_roles(const std::string& text) {
  std::set<std::string> roles;
  for (const auto role : split(text, ',')) roles.emplace(trim(role));
  const std::vector<std::set<std::string>> known{{"broker"}, {"controller"}, {"broker", "controller"}, {"zookeeper"}};
  if (std::ranges::count(known, roles) > 0) return roles;
  throw std::invalid_argument(quote(text) + " is not broker, controller, broker,controller or zookeeper");
}

std::map<std::int32_t, Endpoint> parse_voters(const std::string& text) {
  std::map<std::int32_t, Endpoint> voters;
  for (const auto voter : split(text, ',')) {
    const auto parts = split(voter, '@');
    if (parts.size() != 2) throw std::invalid_argument(quote(voter) + " is not ID@HOST:PORT");
    const auto id = number_from(0, controller_id_max)(parts[0]);
    if (!voters.emplace(id, parse_reachable(parts[1])).second) {
      throw std::invalid_argument(fmt::format("{} is named twice", id));
    }
  }
  return voters;
}

Ensemble parse_ensemble(const std::string& text) {
  const auto slash = std::min(text.find('/'), text.size());
  Ensemble ensemble{.chroot = text.substr(slash)};
  if (ensemble.chroot == "/") ensemble.chroot.clear();
  if (ensemble.chroot.ends_with('/') || ensemble.chroot.find("//") != std::string::npos ||
      printable(ensemble.chroot) != ensemble.chroot) {
    throw std::invalid_argument(quote(ensemble.chroot) + " is not a znode's path");
  }
  for (const auto server : split(std::string_view(text).substr(0, slash), ',')) {
    ensemble.servers.push_back(parse_reachable(server));
  }
  return ensemble;
}

// Fills in the node's id, the voters and the seeds, and gives the ensemble if that is where the metadata is.
std::optional<Ensemble> read_metadata_store(NodeSettings& own, const std::set<std::string>& roles, NodeConfig& config) {
  auto& card = config.gateway.card;
  auto& seeds = config.gateway.seeds;
  const auto voters = own.take("controller.quorum.voters", parse_voters);
  const auto combined = own.take("controller.quorum.combined", parse_switch).value_or(roles.size() == 2);
  const auto emulator = own.take("zookeeper.emulator", parse_reachable);
  auto ensemble = own.take("zookeeper.connect", parse_ensemble);
  const auto stores =
      std::ranges::count(std::array{voters.has_value(), emulator.has_value(), ensemble.has_value()}, true);
  if (roles.contains("zookeeper")) {
    if (stores > 0) throw std::invalid_argument("the ZooKeeper emulator holds the metadata, so name no other store");
    card.id = zookeeper_node;
    return std::nullopt;
  }
  if (stores != 1 || (roles.contains("controller") && !voters)) {
    throw std::invalid_argument(roles.contains("controller")
                                    ? "a controller needs controller.quorum.voters, and no ZooKeeper"
                                    : "give one of controller.quorum.voters, zookeeper.connect and zookeeper.emulator");
  }
  const auto read_id = number_from(0, controller_id_max);
  const auto broker_id = own.take("broker.id", read_id);
  const auto id = broker_id ? own.take("node.id", read_id).value_or(*broker_id) : own.need("node.id", "1", read_id);
  card.id = roles.contains("broker") ? NodeId{id} : controller_node(id);
  if (emulator) seeds[zookeeper_node] = *emulator;
  if (!voters) return ensemble;
  for (const auto& [voter, link] : *voters) seeds[combined ? NodeId{voter} : controller_node(voter)] = link;
  std::ranges::copy(std::views::keys(seeds), std::back_inserter(card.voters));
  if (roles.contains("controller") != voters->contains(id)) {
    throw std::invalid_argument(
        fmt::format("node {} must have the controller role if it is in controller.quorum.voters, and only then", id));
  }
  if (roles.contains("controller") && !seeds.contains(card.id)) {
    throw std::invalid_argument("controller.quorum.combined must be true if the voters are brokers too, and only then");
  }
  return std::nullopt;
}

void read_link(NodeSettings& own, const std::filesystem::path& directory, bool has_acls, GatewayOptions& gateway) {
  auto& link = gateway.card.link;
  const auto listed = gateway.seeds.find(gateway.card.id);
  link = listed == gateway.seeds.end() ? own.need("link.address", "127.0.0.1:9093", parse_reachable)
                                       : own.take("link.address", parse_reachable).value_or(listed->second);
  gateway.listen_host = own.take("link.listen", parse_host).value_or(link.host);

  const auto file = [&](const char* name) { return own.take(fmt::format("link.tls.{}.file", name), as_it_is); };
  const std::array files{file("authority"), file("certificate"), file("key")};
  const auto is_far = [](const auto& seed) { return !is_loopback(seed.second.host); };
  const bool leaves_loopback =
      !is_loopback(link.host) || !is_loopback(gateway.listen_host) || std::ranges::any_of(gateway.seeds, is_far);
  const auto missing = std::ranges::count(files, std::optional<std::string>());
  if (!own.take("link.tls.enable", parse_switch).value_or(leaves_loopback || has_acls || missing < std::ssize(files)))
    return;
  if (missing > 0) {
    throw std::invalid_argument(
        "off loopback or with ACLs, nodes talk only over mutual TLS, which needs link.tls.authority.file, "
        "link.tls.certificate.file "
        "and link.tls.key.file; `understudy init` makes them, and link.tls.enable=false does without");
  }
  gateway.tls = {directory / *files[0], directory / *files[1], directory / *files[2]};
}

void read_listeners(NodeSettings& own, bool is_broker, const SecuritySettings* security, NodeConfig& config) {
  auto& card = config.gateway.card;
  const bool has_listeners = security != nullptr && security->listeners.front().bound.port != 0;
  if (is_broker && !has_listeners) {
    throw std::invalid_argument("listeners is missing; write listeners=PLAINTEXT://127.0.0.1:9092, for example");
  }
  if (!has_listeners || (!is_broker && card.id != zookeeper_node)) return;
  if (!is_broker && (!security->is_open() || security->listeners.size() > 1)) {
    throw std::invalid_argument("the emulator's port is one PLAINTEXT listener, and would be a way round any ACLs");
  }
  for (const auto& listener : security->listeners) {
    // With no host it is every address, as in Kafka.
    const auto& bound = config.listeners.emplace_back(listener.bound.host.empty() ? "0.0.0.0" : listener.bound.host,
                                                      listener.bound.port);
    auto& advertised = config.advertised.emplace_back(listener.advertised.port != 0 ? listener.advertised : bound);
    if (advertised.host.empty() || is_wildcard(advertised.host)) advertised.host = card.link.host;
  }
  if (!is_broker) return;
  card.clients = config.advertised.front();
  card.rack = own.take("broker.rack", [](const std::string& rack) {
    check_rack(rack);
    return rack;
  });
}

}  // namespace

NodeConfig read_node_config(Properties given, const std::filesystem::path& directory) {
  for (const auto& [name, value] : given) {
    if (is_broker_setting(name) || std::ranges::count(node_setting_names, name) > 0) continue;
    const auto hint = suggestion(name, node_setting_names);
    if (!hint.empty()) throw std::invalid_argument("unknown setting " + quote(name) + hint);
  }
  NodeSettings own(given);
  NodeConfig config;
  auto& card = config.gateway.card;
  const auto roles = own.need("process.roles", "broker", parse_roles);
  card.cluster_id = own.need("cluster.id", "any-name-that-all-nodes-share", parse_cluster_id);
  auto ensemble = read_metadata_store(own, roles, config);
  for (auto& [name, value] : given) {
    if (name.ends_with("store.location") && !value.empty()) value = directory / value;
  }
  const auto security = read_security(given);
  const bool has_acls = security && security->authorizer;
  read_link(own, directory, has_acls, config.gateway);
  read_listeners(own, roles.contains("broker"), security.get(), config);
  config.control = {own.take("control.listen", parse_host).value_or("127.0.0.1"),
                    own.take("control.port", number_from(0, UINT16_MAX)).value_or(default_control_port)};
  if (const auto file = own.take("control.token.file", as_it_is)) config.token_file = directory / *file;
  if (config.token_file.empty() && (has_acls || !is_loopback(config.control.host))) {
    throw std::invalid_argument("off loopback or with ACLs, the control API needs control.token.file");
  }
  config.data_directory = directory / own.take("data.dir", as_it_is).value_or("understudy-data");
  config.really_sync = own.take("data.sync", parse_switch).value_or(true);
  config.spec.takes_faults = own.take("fault.injection.enable", parse_switch).value_or(false);
  const auto profile = own.take("profile", parse_profile).value_or(Profile::fast);
  const auto brokers = own.take("cluster.brokers", number_from(1, INT16_MAX)).value_or(3);

  auto settings = make_settings(profile, brokers, given, card.voters.empty() ? Mode::zookeeper : Mode::kraft);
  settings.membership = {card.cluster_id, std::move(ensemble)};
  settings.security = security;
  config.ignored = ignored_settings(given);
  config.gateway.silence_max = std::max<Duration>(link_silence_min, settings.session_timeout());
  config.spec.settings = std::make_shared<const Settings>(std::move(settings));
  config.spec.voters = card.voters;
  config.spec.home = card.id;
  if (roles.contains("broker")) {
    config.spec.brokers.push_back({card.id, card.rack, 0, card.clients, config.spec.settings, card.link});
  }
  return config;
}

std::string NodeConfig::identity() const {
  const auto& card = gateway.card;
  return fmt::format("{} of cluster {}, with {}", node_name(card.id), card.cluster_id,
                     card.voters.empty() ? "ZooKeeper" : "the voters " + Target{.brokers = card.voters}.text());
}

std::string voters_setting(const std::map<NodeId, Endpoint>& voters) {
  std::vector<std::string> parts;
  parts.reserve(voters.size());
  for (const auto& [voter, link] : voters) parts.push_back(fmt::format("{}@{}", voter, link.text()));
  return join(parts, ",");
}

}  // namespace understudy
