#include "tools/node/node_processes.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "runtime/settings/sources.hpp"
#include "tools/commands/node_folders.hpp"
#include "tools/commands/private_file.hpp"
#include "tools/commands/process.hpp"
#include "tools/node/node_config.hpp"

namespace understudy {
namespace {

constexpr const char* loopback = "127.0.0.1";

// What commands print on the way is not the cluster's ready line.
class OnlyErrors final : public Output {
 public:
  explicit OnlyErrors(Output& output) : output_(output) {}
  void write(std::string_view /*text*/) override {}
  void write_error(std::string_view text) override { output_.write_error(text); }

 private:
  Output& output_;
};

struct PlannedNode {
  NodeId id = no_node;
  Endpoint link;
  std::int32_t control_port = 0;
};

Properties node_settings(const ClusterSpec& spec, const std::vector<PlannedNode>& nodes, const PlannedNode& node) {
  const auto broker = std::ranges::find(spec.brokers, node.id, &BrokerSpec::id);
  const bool is_broker = broker != spec.brokers.end();
  auto settings = (is_broker ? broker->settings : spec.settings)->given;
  // A server.properties may have these, and `up` has said that it ignores them.
  for (const auto* name : {"advertised.listeners", "broker.id", "broker.rack", "controller.quorum.voters", "listeners",
                           "node.id", "zookeeper.connect"}) {
    settings.erase(name);
  }
  const auto ignored = ignored_settings(settings);
  std::erase_if(settings, [&ignored](const auto& entry) { return std::ranges::count(ignored, entry.first) > 0; });
  settings["cluster.id"] = "up-processes";
  settings["cluster.brokers"] = std::to_string(spec.brokers.size());
  settings["profile"] = spec.settings->profile == Profile::fast ? "fast" : "kafka";
  settings["link.address"] = node.link.text();
  settings["control.port"] = std::to_string(node.control_port);
  settings["fault.injection.enable"] = "true";
  settings["data.dir"] = node_directory_name(node.id) + std::string(process_data_suffix);
  if (node.id == zookeeper_node) {
    settings["process.roles"] = "zookeeper";
    settings["listeners"] = "PLAINTEXT://" + Endpoint{loopback, spec.zookeeper_port}.text();
    return settings;
  }
  std::map<NodeId, Endpoint> voters;
  for (const auto& each : nodes) {
    if (each.id == zookeeper_node) settings["zookeeper.emulator"] = each.link.text();
    if (std::ranges::count(spec.voters, each.id) > 0) voters[each.id] = each.link;
  }
  if (!voters.empty()) {
    settings["controller.quorum.voters"] = voters_setting(voters);
    settings["controller.quorum.combined"] = is_controller_node(spec.voters.front()) ? "false" : "true";
  }
  settings["node.id"] = std::to_string(shown_id(node.id));
  settings["process.roles"] = "controller";
  if (!is_broker) return settings;
  settings["process.roles"] = voters.contains(node.id) ? "broker,controller" : "broker";
  settings["listeners"] = "PLAINTEXT://" + broker->advertised.text();
  if (broker->rack) settings["broker.rack"] = *broker->rack;
  return settings;
}

// The ports are held together so that they differ, and then given up for the children to take.
std::vector<PlannedNode> plan_nodes(const UpArguments& arguments, ClusterSpec& spec, std::int32_t control_port) {
  const auto ports = make_live_runtime({});
  arguments.reserve_ports(*ports, spec);
  std::vector<NodeId> ids;
  std::ranges::transform(spec.brokers, std::back_inserter(ids), &BrokerSpec::id);
  std::ranges::copy_if(spec.voters, std::back_inserter(ids), is_controller_node);
  if (spec.voters.empty()) ids.push_back(zookeeper_node);
  std::vector<PlannedNode> nodes;
  for (const auto id : ids) {
    const auto control = nodes.empty() && control_port != 0 ? control_port : ports->reserve_port(loopback, 0);
    nodes.push_back({id, {loopback, ports->reserve_port(loopback, 0)}, control});
  }
  return nodes;
}

}  // namespace

NodeProcesses::NodeProcesses(const UpArguments& arguments, ClusterSpec& spec, const Options& options)
    : topics_(spec.topics) {
  const auto nodes = plan_nodes(arguments, spec, options.control_port);
  control_port_ = nodes.front().control_port;
  const auto stop_signals = stop_signal_set();
  signals_ = checked_call(::signalfd(-1, &stop_signals, SFD_CLOEXEC), "watch for signals");
  for (const auto& node : nodes) {
    auto settings = node_settings(spec, nodes, node);
    if (!options.really_sync) settings["data.sync"] = "false";
    const auto config = options.directory / (node_directory_name(node.id) + ".properties");
    write_private_file(config, properties_text(settings));
    start(node.id, config, node.control_port, options);
  }
}

NodeProcesses::~NodeProcesses() {
  stop_all();
  ::close(signals_);
}

void NodeProcesses::start(NodeId node, const std::filesystem::path& config, std::int32_t control_port,
                          const Options& options) {
  const std::string level(log_level_name(options.log_level));
  const auto program = std::filesystem::read_symlink("/proc/self/exe");
  std::array<int, 2> ends{};
  checked_call(::pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  const auto pid = checked_call(::fork(), "start a process");
  if (pid == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    // Ctrl-C reaches only the parent, which stops the nodes in their order.
    ::setpgid(0, 0);
    ::dup2(ends[1], STDOUT_FILENO);
    ::execl(program.c_str(), program.c_str(), "node", "--json", "--config", config.c_str(), "--log-level",
            level.c_str(), options.json_logs ? "--json-logs" : nullptr, nullptr);
    ::_exit(raw(ExitStatus::failed));
  }
  ::close(ends[1]);
  children_.push_back({{node, pid, loopback_url(control_port)}, ends[0]});
}

NodeProcesses::Child* NodeProcesses::await_news() {
  std::vector<pollfd> watched{{signals_, POLLIN}};
  for (const auto& child : children_) watched.push_back({child.output, POLLIN});
  while (::poll(watched.data(), watched.size(), -1) <= 0) {
  }
  const auto first = std::ranges::find_if(watched, [](const pollfd& each) { return each.revents != 0; });
  return first == watched.begin() ? nullptr : &children_.at(static_cast<std::size_t>(first - watched.begin() - 1));
}

std::optional<int> NodeProcesses::read_news(Child& child) {
  std::array<char, 4096> line{};
  if (::read(child.output, line.data(), line.size()) > 0) {
    child.is_ready = true;
    return std::nullopt;
  }
  ::close(std::exchange(child.output, -1));
  int status = 0;
  ::waitpid(child.process.pid, &status, 0);
  return status;
}

bool NodeProcesses::await_ready(Output& output) {
  while (!std::ranges::all_of(children_, &Child::is_ready)) {
    auto* child = await_news();
    if (child == nullptr) return false;
    if (read_news(*child)) throw std::runtime_error(node_name(child->process.node) + " did not start");
  }
  create_topics(output);
  return true;
}

void NodeProcesses::create_topics(Output& output) const {
  const auto run = [&](std::vector<std::string> words) {
    words.insert(words.end(), {"--control", loopback_url(control_port_)});
    OnlyErrors quiet(output);
    if (run_command_line(words, quiet) != ExitStatus::done)
      throw std::runtime_error("the cluster did not become ready");
  };
  run({"wait", "healthy"});
  for (const auto& topic : topics_) {
    std::vector<std::string> words{"topics", "--create", "--if-not-exists", "--topic=" + topic.name};
    if (topic.partitions) words.push_back(fmt::format("--partitions={}", *topic.partitions));
    if (topic.replicas) words.push_back(fmt::format("--replication-factor={}", *topic.replicas));
    run(std::move(words));
  }
  if (!topics_.empty()) run({"wait", "healthy"});
}

void NodeProcesses::supervise(Output& output) {
  while (auto* child = await_news()) {
    const auto status = read_news(*child);
    if (!status) continue;
    if (child == &children_.front() && *status == 0) return;
    output.error_line(
        "understudy: {} has ended; start it again with `understudy node --config {}.properties` in the data directory",
        node_name(child->process.node), node_directory_name(child->process.node));
  }
}

// The brokers go first, since their controlled shutdowns need a controller.
void NodeProcesses::stop_all() {
  for (const bool brokers : {true, false}) {
    const auto is_due = [brokers](const Child& child) {
      return child.output >= 0 && (raw(child.process.node) >= 0) == brokers;
    };
    for (const auto& child : children_) {
      if (!is_due(child)) continue;
      ::kill(child.process.pid, SIGTERM);
      ::kill(child.process.pid, SIGCONT);
    }
    for (auto& child : children_) {
      while (is_due(child)) read_news(child);
    }
  }
}

std::vector<NodeProcess> NodeProcesses::list() const {
  std::vector<NodeProcess> processes;
  std::ranges::transform(children_, std::back_inserter(processes), &Child::process);
  return processes;
}

}  // namespace understudy
