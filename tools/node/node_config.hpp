// The file of `understudy node`: who the node is and how it reaches the others, beside its Kafka settings.
#pragma once

#include <filesystem>

#include "actors/cluster/cluster.hpp"
#include "runtime/gateway_options.hpp"

namespace understudy {

struct NodeConfig {
  ClusterSpec spec;  // Its broker's port is not yet reserved.
  GatewayOptions gateway;
  // For each listener: of a broker, or the emulator's for its clients.
  std::vector<Endpoint> listeners;
  std::vector<Endpoint> advertised;
  Endpoint control;
  std::filesystem::path token_file;
  std::filesystem::path data_directory;
  bool really_sync = true;
  std::vector<std::string> ignored;

  // What its data directory must always be used by.
  [[nodiscard]] std::string identity() const;
};

// Paths in `given` are relative to `directory`. Throws std::invalid_argument.
[[nodiscard]] NodeConfig read_node_config(Properties given, const std::filesystem::path& directory);

// The value of controller.quorum.voters.
[[nodiscard]] std::string voters_setting(const std::map<NodeId, Endpoint>& voters);

}  // namespace understudy
