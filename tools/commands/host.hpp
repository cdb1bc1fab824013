// What `up` and `node` share: a process that holds nodes, answers the control API, and stops on a signal.
#pragma once

#include "actors/cluster/cluster.hpp"
#include "runtime/runtime.hpp"
#include "tools/commands/command.hpp"
#include "tools/control/http.hpp"

namespace understudy {

class Host : public Command {
 protected:
  void describe_logs(Options& options);

  // These three come in this order. Stop signals must be held until the last, and stay held unless it `takes_signals`.
  [[nodiscard]] std::unique_ptr<Runtime> make_runtime(const Settings& settings, LiveOptions options);
  // `option` is how the user chooses another port.
  void open_control_port(std::optional<ControlServer>& control, Endpoint wanted, const std::string& token,
                         std::string_view option);
  void run_cluster(const ClusterSpec& spec, bool takes_signals);

  // Runs beside the nodes from their start, and is cancelled by a stop.
  virtual Task<> become_ready(Script& script) = 0;
  virtual Task<ControlResponse> serve(Script& script, ControlRequest request) = 0;
  [[nodiscard]] virtual bool stops_its_nodes() const { return true; }

  void serve_control_api();
  void request_stop();
  [[nodiscard]] Runtime& runtime() const { return *runtime_; }
  [[nodiscard]] std::string control_url() const;

  LogLevel log_level_ = LogLevel::info;
  bool json_logs_ = false;

 private:
  struct Call {
    ControlRequest request;
    ControlServer::Respond respond;
  };

  Task<> operate(Script& script);
  Task<> answer(Script& script, Call call);

  Runtime* runtime_ = nullptr;
  ControlServer* control_ = nullptr;
  std::string control_host_;
  bool signalled_ = false;  // Used on the first loop only.
};

struct NodeProcess {
  NodeId node = no_node;
  int pid = 0;
  std::string control;
};

// What is empty is left out.
struct Ready {
  std::string title;
  std::string bootstrap;
  std::string zookeeper;
  std::string control;
  std::string data;
  std::string stop;
  bool shows_pid = false;
  std::vector<NodeProcess> nodes;
  std::vector<std::pair<std::string, std::string>> listeners;  // The bootstrap servers of each, if there are several.
  std::string token_file;
  std::string client_config;
  std::string client_settings;  // To paste.
};

void print_ready(Output& output, bool json, const Ready& ready);

[[nodiscard]] std::string loopback_url(std::int32_t port);
[[nodiscard]] std::vector<std::pair<std::string, std::string>> listener_addresses(const ClusterSpec& spec);
[[nodiscard]] std::string bootstrap_servers(const ClusterSpec& spec);
[[nodiscard]] std::string_view log_level_name(LogLevel level);

}  // namespace understudy
