// `up --processes`: a distributed cluster on this machine, as children of this process.
#pragma once

#include <filesystem>

#include "tools/commands/host.hpp"
#include "tools/commands/up_arguments.hpp"

namespace understudy {

// Stop signals must be held while it lives. No child outlives it, or this process.
class NodeProcesses {
 public:
  struct Options {
    std::filesystem::path directory;  // Gets each node's configuration and data.
    std::int32_t control_port = 0;    // The first broker's, or 0 for a free one.
    LogLevel log_level = LogLevel::info;
    bool json_logs = false;
    bool really_sync = true;
  };

  // Fills in the ports of `spec`, and starts its nodes. Throws std::runtime_error.
  NodeProcesses(const UpArguments& arguments, ClusterSpec& spec, const Options& options);
  NodeProcesses(const NodeProcesses&) = delete;
  NodeProcesses& operator=(const NodeProcesses&) = delete;
  ~NodeProcesses();

  // Until every node serves and the topics exist. False if a stop signal came first. Throws std::runtime_error.
  [[nodiscard]] bool await_ready(Output& output);
  // Until a stop signal, or until `understudy down` has stopped the first broker.
  void supervise(Output& output);

  [[nodiscard]] std::int32_t control_port() const { return control_port_; }
  [[nodiscard]] std::vector<NodeProcess> list() const;

 private:
  struct Child {
    NodeProcess process;
    int output = -1;  // Gives its ready line, and ends when it does.
    bool is_ready = false;
  };

  void start(NodeId node, const std::filesystem::path& config, std::int32_t control_port, const Options& options);
  // Gives the child that has written or ended, or null for a stop signal.
  Child* await_news();
  // Gives its exit status if it has ended.
  static std::optional<int> read_news(Child& child);
  void create_topics(Output& output) const;
  void stop_all();

  std::vector<TopicRequest> topics_;
  std::int32_t control_port_ = 0;
  int signals_ = -1;
  std::vector<Child> children_;  // The brokers are first.
};

}  // namespace understudy
