#include "tools/commands/host.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "runtime/security/listeners.hpp"
#include "tools/commands/process.hpp"
#include "tools/commands/up_arguments.hpp"
#include "tools/control/json.hpp"

namespace understudy {
namespace {

constexpr std::array<std::string_view, 5> log_level_names = {"debug", "info", "warning", "error", "off"};

struct StopRequested {};

}  // namespace

void Host::describe_logs(Options& options) {
  options.add({"--log-level", "LEVEL",
               fmt::format("One of {} (default: {})", join(log_level_names, ", "), log_level_name(log_level_)), false,
               false, [this](const std::string& name) {
                 const auto* level = std::ranges::find(log_level_names, name);
                 if (level == log_level_names.end()) {
                   throw std::invalid_argument(quote(name) + " is not one of " + join(log_level_names, ", "));
                 }
                 log_level_ = static_cast<LogLevel>(level - log_level_names.begin());
               }});
  options.flag("--json-logs", json_logs_, "Write each line of the log as a JSON object");
}

std::unique_ptr<Runtime> Host::make_runtime(const Settings& settings, LiveOptions options) {
  options.log_level = log_level_;
  options.json_logs = json_logs_;
  options.loops = settings.network_threads;
  options.client_bytes_max = static_cast<std::size_t>(settings.limits.client_bytes);
  // A second signal cuts short a stop that is taking too long.
  options.on_signal = [this] {
    if (std::exchange(signalled_, true)) runtime_->quit();
    request_stop();
  };
  auto runtime = make_live_runtime(std::move(options));
  runtime_ = runtime.get();
  return runtime;
}

void Host::open_control_port(std::optional<ControlServer>& control, Endpoint wanted, const std::string& token,
                             std::string_view option) {
  const auto port = wanted.port;
  if (wanted.host == "localhost") wanted.host = "127.0.0.1";
  control_host_ = is_wildcard(wanted.host) ? "127.0.0.1" : wanted.host;
  try {
    control_ = &control.emplace(port, wanted.host, token);
  } catch (const std::system_error& error) {
    const auto reason = error.code() == std::errc::address_in_use ? "in use" : "refused: " + error.code().message();
    throw std::runtime_error(
        fmt::format("port {}, for the control API, is {}; choose another {}", port, reason, option));
  }
}

std::string Host::control_url() const { return "http://" + Endpoint{control_host_, control_->port()}.text(); }

void Host::run_cluster(const ClusterSpec& spec, bool takes_signals) {
  start_cluster(*runtime_, spec, [this](Script& script) { return operate(script); });
  std::exception_ptr failure;
  hold_stop_signals(!takes_signals);
  try {
    runtime_->run();
  } catch (...) {
    failure = std::current_exception();
  }
  hold_stop_signals(true);
  control_->stop_serving();
  if (failure) std::rethrow_exception(failure);
}

void Host::serve_control_api() {
  control_->serve([this](ControlRequest request, ControlServer::Respond respond) {
    if (is_shutdown(request)) return request_stop();
    runtime_->post(first_script_address, Call{std::move(request), std::move(respond)});
  });
}

void Host::request_stop() { runtime_->post(first_script_address, StopRequested{}); }

Task<> Host::operate(Script& script) {
  Signal changed(script);
  bool stop = signalled_;
  script.on<StopRequested>([&](StopRequested& /*request*/, const Sender& /*sender*/) {
    stop = true;
    changed.notify();
  });
  script.on<Call>([&](Call& call, const Sender& /*sender*/) { script.start(answer(script, std::move(call))); });

  TaskGroup starting(script);
  starting.start_unjoined(become_ready(script));
  while (!stop) co_await changed.wait();
  starting.cancel();
  if (stops_its_nodes()) co_await stop_cluster(script);
  runtime_->quit();
}

Task<> Host::answer(Script& script, Call call) {
  auto response = co_await serve(script, std::move(call.request));
  call.respond(std::move(response));
}

void print_ready(Output& output, bool json, const Ready& ready) {
  Json line;
  auto text = ready.title + " is ready.\n";
  const auto add = [&](const char* label, const std::string& value, bool in_json = true) {
    if (value.empty()) return;
    text += fmt::format("  {:<9}  {}\n", label, printable(value));
    if (in_json) line[lower_case(label)] = value;
  };
  add("Bootstrap", ready.bootstrap);
  for (const auto& [name, addresses] : ready.listeners) {
    add(name == ready.listeners.front().first ? "Listeners" : "", fmt::format("{}  {}", name, addresses), false);
    line["listeners"][name] = addresses;
  }
  add("ZooKeeper", ready.zookeeper);
  add("Control", ready.control);
  add("Token", ready.token_file, false);
  add("Data", ready.data, false);
  if (!ready.token_file.empty()) line["token_file"] = ready.token_file;
  if (!ready.client_config.empty()) line["client_config"] = ready.client_config;
  if (ready.shows_pid) line["pid"] = ::getpid();
  for (const auto& [node, pid, control] : ready.nodes) {
    add(node == ready.nodes.front().node ? "Nodes" : "",
        fmt::format("{:<14}  pid {:<7}  {}", node_name(node), pid, control), false);
    line["nodes"].push_back({{"node", node_name(node)}, {"pid", pid}, {"control", control}});
  }
  output.line("{}", json ? json_text(line) : fmt::format("{}Stop it with {}.", text, ready.stop));
  if (!json) output.write(ready.client_settings);
}

std::string loopback_url(std::int32_t port) { return fmt::format("http://127.0.0.1:{}", port); }

std::vector<std::pair<std::string, std::string>> listener_addresses(const ClusterSpec& spec) {
  std::vector<std::pair<std::string, std::string>> listeners;
  for (const auto& broker : spec.brokers) {
    for (std::size_t index = 1; const auto& further : broker.further_listeners) {
      const auto& name = broker.settings->security->listeners.at(index++).name;
      const auto known = std::ranges::find(listeners, name, &std::pair<std::string, std::string>::first);
      known == listeners.end() ? void(listeners.emplace_back(name, further.advertised.text()))
                               : void(known->second += "," + further.advertised.text());
    }
  }
  if (!listeners.empty())
    listeners.emplace(listeners.begin(), spec.brokers.front().settings->security->listeners.front().name,
                      bootstrap_servers(spec));
  return listeners;
}

std::string bootstrap_servers(const ClusterSpec& spec) {
  std::vector<std::string> addresses;
  addresses.reserve(spec.brokers.size());
  for (const auto& broker : spec.brokers) addresses.push_back(broker.advertised.text());
  return join(addresses, ",");
}

std::string_view log_level_name(LogLevel level) { return log_level_names.at(raw(level)); }

}  // namespace understudy
