// What `up` is asked for, apart from the process that it runs in.
#pragma once

#include "actors/cluster/cluster.hpp"
#include "tools/commands/command.hpp"
#include "tools/commands/data_directory.hpp"

namespace understudy {

// The options that say what cluster to run. `plan` and `reserve_ports` throw as a command does.
struct UpArguments {
  static constexpr std::int32_t default_port = 9092;

  void describe(Options& options);

  // None in ZooKeeper mode. `stored` are those of a cluster that has run before, which the options must not contradict.
  [[nodiscard]] std::vector<NodeId> voters(const ClusterShape& shape,
                                           const std::optional<std::vector<NodeId>>& stored = {}) const;
  // Gives the cluster without its ports, and names the settings that it ignores on `output`.
  [[nodiscard]] ClusterSpec plan(const ClusterShape& shape, std::vector<NodeId> voters, const char* const* environment,
                                 Output& output) const;
  void reserve_ports(Runtime& runtime, ClusterSpec& spec) const;

  std::optional<std::int32_t> broker_count;
  ClusterShape named_brokers;
  std::vector<TopicRequest> topics;
  std::vector<std::string> likeness_notes;  // Where the cluster differs from the file of --like.
  bool keeps_displaced_leaders = false;
  std::optional<Mode> mode;
  bool combined = false;
  std::optional<std::int32_t> controller_count;
  Profile profile = Profile::fast;
  std::optional<std::string> config_file;
  std::map<NodeId, Properties> assignments;  // From --set. Those for every broker are under no_node.
  std::int32_t port = default_port;
  std::optional<std::int32_t> zookeeper_port;
  std::optional<std::string> listen;
  std::string advertise;
  std::function<void(Properties&)> complete_settings;  // Sees every source's together, and may add to them.

 private:
  void warn_of_listeners(const Settings& settings, Output& output) const;
};

// These two throw std::invalid_argument.
[[nodiscard]] Profile parse_profile(const std::string& name);
[[nodiscard]] std::string parse_host(std::string_view text);
[[nodiscard]] bool is_loopback(const std::string& host);
[[nodiscard]] bool is_wildcard(std::string_view host);

// The options of `up` that give a cluster these voters.
[[nodiscard]] std::string mode_options(const std::vector<NodeId>& voters);

// Returns once every broker serves and every topic exists and can be written. Throws std::runtime_error.
Task<> await_ready(Script& script, const std::vector<TopicRequest>& topics, const Settings& settings, Output& output);

}  // namespace understudy
