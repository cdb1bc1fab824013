// `understudy node`: one node of a distributed cluster.
#include "runtime/settings/sources.hpp"
#include "tools/commands/data_directory.hpp"
#include "tools/commands/host.hpp"
#include "tools/commands/process.hpp"
#include "tools/node/commands.hpp"
#include "tools/node/node_config.hpp"
#include "tools/node/peer_reports.hpp"

namespace understudy {
namespace {

constexpr Duration waiting_notice_delay = 5s;

class Node final : public Host {
 public:
  void describe(Options& options) override {
    options.value("--config", "FILE", path_, "The node's settings; `understudy init` writes them").required = true;
    options.flag("--exit-on-stdin-close", exit_on_stdin_close_, "Stop when standard input closes");
    describe_logs(options);
  }

  ExitStatus run_alone(Output& output) override {
    try {
      config_ = read_node_config(read_properties_file(path_), std::filesystem::path(path_).parent_path());
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(printable(path_) + ": " + error.what());
    }
    if (!config_.ignored.empty()) {
      output.error_line("understudy: these settings are ignored: {}", join(config_.ignored, ", "));
    }
    output_ = &output;
    hold_stop_signals(true);
    stop_on_hangup();
    if (exit_on_stdin_close_) stop_when_stdin_closes();

    std::optional<ControlServer> control;
    DataDirectory directory(config_.data_directory.string());
    const auto runtime = make_runtime(
        *config_.spec.settings,
        {.data_directory = directory.path(), .really_sync = config_.really_sync, .gateway = config_.gateway});
    reserve_client_ports();
    open_control_port(control, config_.control, read_token(), "control.port");
    directory.claim_for_node(config_.identity());
    run_cluster(config_.spec, true);
    return ExitStatus::done;
  }

 private:
  [[nodiscard]] std::string read_token() const {
    if (config_.token_file.empty()) return {};
    try {
      std::string token(trim(read_text_file(config_.token_file, 1)));
      if (token.empty()) throw std::invalid_argument("it is empty");
      return token;
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument("control.token.file: " + quote(config_.token_file.string()) + ": " + error.what());
    }
  }

  void reserve_client_ports() {
    auto& spec = config_.spec;
    for (std::size_t index = 0; index < config_.listeners.size(); ++index) {
      const auto& [host, wanted] = config_.listeners[index];
      try {
        const auto port = runtime().reserve_port(host, wanted);
        if (index == 0) (spec.brokers.empty() ? spec.zookeeper_port : spec.brokers.front().port) = port;
        if (index > 0) spec.brokers.front().further_listeners.push_back({port, config_.advertised[index]});
      } catch (const std::system_error& error) {
        throw std::runtime_error(
            fmt::format("cannot listen on {}: {}", printable(config_.listeners[index].text()), error.code().message()));
      }
    }
  }

  // The control API answers from the start, so that `status` can show what the node is waiting for.
  Task<> become_ready(Script& script) override {
    reports_.emplace(script);
    serve_control_api();
    TaskGroup notice(script);
    notice.start_unjoined(say_what_is_awaited(script));
    co_await await_serving(script);
    const auto& spec = config_.spec;
    print_ready(*output_, json,
                {.title = node_name(config_.gateway.card.id),
                 .bootstrap = bootstrap_servers(spec),
                 .zookeeper = spec.zookeeper_port == 0 ? "" : config_.listeners.front().text(),
                 .control = control_url(),
                 .data = config_.data_directory.string(),
                 .stop = "Ctrl-C or SIGTERM",
                 .listeners = listener_addresses(spec)});
  }

  Task<> say_what_is_awaited(Script& script) const {
    co_await script.sleep(waiting_notice_delay);
    const auto status = co_await cluster_status(script);
    std::vector<std::string> missing;
    for (const auto& [node, link] : config_.gateway.seeds) {
      const auto* known = status.node(node);
      if (known != nullptr && known->state == NodeState::unknown)
        missing.push_back(node_name(node) + " at " + link.text());
    }
    script.context().log(LogLevel::warning, "Still waiting for a controller{}",
                         missing.empty() ? "" : "; no answer from " + join(missing, ", "));
  }

  Task<ControlResponse> serve(Script& /*script*/, ControlRequest request) override {
    return reports_.value().serve(std::move(request));
  }

  std::string path_;
  bool exit_on_stdin_close_ = false;
  NodeConfig config_;
  Output* output_ = nullptr;
  std::optional<PeerReports> reports_;
};

}  // namespace

CommandEntry node_command() {
  return {"node", "Run one node of a distributed cluster",
          "It is a broker, a KRaft controller, both, or the ZooKeeper emulator. SIGTERM is a controlled shutdown.\n\n"
          "Examples:\n"
          "  understudy node --config node.properties",
          make_command<Node>};
}

}  // namespace understudy
