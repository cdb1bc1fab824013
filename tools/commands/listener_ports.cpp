// Where the brokers of `up` listen. The first takes the ports that are set, and each further one the next that are free
// of the others'.
#include <algorithm>
#include <set>
#include <system_error>

#include "runtime/runtime.hpp"
#include "runtime/security/listeners.hpp"
#include "tools/commands/up_arguments.hpp"

namespace understudy {
namespace {

constexpr std::int32_t default_zookeeper_port = 2181;

const std::vector<ListenerSettings>& listeners_in(const Settings& settings) {
  static const std::vector<ListenerSettings> plain(1);
  return settings.security ? settings.security->listeners : plain;
}

std::string host_to_bind(const UpArguments& arguments, const ListenerSettings& listener) {
  const auto& [host, port] = listener.bound;
  return arguments.listen.value_or(!host.empty() ? host : port != 0 ? "0.0.0.0" : "localhost");
}

std::string host_to_advertise(const UpArguments& arguments, const ListenerSettings& listener) {
  const auto bound = host_to_bind(arguments, listener);
  for (const auto& host : {arguments.advertise, listener.advertised.host, bound == "localhost" ? "" : bound}) {
    if (!host.empty() && !is_wildcard(host)) return host;
  }
  return "127.0.0.1";
}

std::int32_t reserve_broker_port(Runtime& runtime, const Endpoint& wanted, NodeId broker) {
  if (wanted.port > UINT16_MAX) throw std::invalid_argument(fmt::format("no port is left for broker {}", raw(broker)));
  try {
    return runtime.reserve_port(wanted.host, wanted.port);
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::address_in_use) {
      throw std::runtime_error(
          fmt::format("cannot listen on {}: {}", printable(wanted.text()), error.code().message()));
    }
    throw std::runtime_error(
        fmt::format("port {}, for broker {}, is in use; choose another --port, or --port 0 for free ports", wanted.port,
                    raw(broker)));
  }
}

// Whoever reaches this port can delete any topic, so on other hosts, or beside logins, it opens only on request.
std::int32_t reserve_zookeeper_port(Runtime& runtime, const UpArguments& arguments, const SecuritySettings* security) {
  const auto host = arguments.listen.value_or("localhost");
  const auto& asked = arguments.zookeeper_port;
  if (asked && security != nullptr && security->authorizer) {
    throw std::invalid_argument(
        "--zookeeper-port would be a way round the ACLs, since ZooKeeper asks nobody to log in");
  }
  if (!asked && (!is_loopback(host) || (security != nullptr && !security->is_open()))) return 0;
  try {
    return runtime.reserve_port(
        host, asked.value_or(arguments.port == UpArguments::default_port ? default_zookeeper_port : 0));
  } catch (const std::system_error& error) {
    if (!asked) return runtime.reserve_port(host, 0);
    const auto reason = error.code() == std::errc::address_in_use ? "in use" : "refused: " + error.code().message();
    throw std::runtime_error(
        fmt::format("port {}, for ZooKeeper, is {}; choose another --zookeeper-port", *asked, reason));
  }
}

}  // namespace

void UpArguments::warn_of_listeners(const Settings& settings, Output& output) const {
  for (const auto& listener : listeners_in(settings)) {
    const auto bound = host_to_bind(*this, listener);
    if (!listen && !is_loopback(bound) && !listener.protocol.sasl && !listener.protocol.tls) {
      output.error_line(
          "understudy: the listener {} lets in anyone who reaches {}; --listen localhost keeps it to this machine",
          listener.name, printable(bound));
    }
    if (is_wildcard(bound) && advertise.empty() && listener.advertised.host.empty()) {
      output.error_line(
          "understudy: clients are told to use 127.0.0.1; for those on other hosts, add --advertise HOST");
    }
  }
}

void UpArguments::reserve_ports(Runtime& runtime, ClusterSpec& spec) const {
  spec.listen_hosts.clear();
  for (const auto& listener : listeners_in(*spec.settings)) spec.listen_hosts.push_back(host_to_bind(*this, listener));
  std::set<std::int32_t> taken;
  for (auto& broker : spec.brokers) {
    std::vector<ListenerPort> ports;
    for (const auto& listener : listeners_in(*broker.settings)) {
      const bool is_as_set = port == default_port && listener.bound.port != 0;
      auto wanted = is_as_set ? listener.bound.port : port;
      while (wanted != 0 && !taken.insert(wanted).second) ++wanted;
      const auto bound = reserve_broker_port(runtime, {host_to_bind(*this, listener), wanted}, broker.id);
      const auto shift =
          is_as_set && listener.advertised.port != 0 ? listener.advertised.port - listener.bound.port : 0;
      ports.push_back({bound, {host_to_advertise(*this, listener), bound + shift}});
    }
    broker.port = ports.front().port;
    broker.advertised = ports.front().advertised;
    broker.further_listeners.assign(ports.begin() + 1, ports.end());
  }
  if (spec.voters.empty()) spec.zookeeper_port = reserve_zookeeper_port(runtime, *this, spec.settings->security.get());
}

}  // namespace understudy
