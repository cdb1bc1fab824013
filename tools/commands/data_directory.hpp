#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "protocol/ids.hpp"
#include "tools/commands/janitor.hpp"

namespace understudy {

// Each broker's id and rack.
using ClusterShape = std::map<NodeId, std::optional<std::string>>;

// These two throw std::invalid_argument.
void check_rack(const std::string& rack);
// Adds a broker written as ID[:RACK].
void add_broker(ClusterShape& shape, std::string_view text);

// The brokers named, or else `count` of them, or else three.
[[nodiscard]] ClusterShape new_shape(ClusterShape named, std::optional<std::int32_t> count);

// The directory that holds every node's files, locked while this object lives. Its functions throw std::runtime_error,
// with a message for the user. Only `claim` and `reshape` change anything.
class DataDirectory {
 public:
  // With no path, a new temporary directory that goes when this object or the process does.
  explicit DataDirectory(const std::optional<std::string>& path);
  DataDirectory(const DataDirectory&) = delete;
  DataDirectory& operator=(const DataDirectory&) = delete;
  ~DataDirectory();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // The shape to run: the brokers named, or else `count` of them, or else those stored. It never leaves out a stored
  // broker.
  [[nodiscard]] ClusterShape choose_shape(ClusterShape named, std::optional<std::int32_t> count) const;

  // Nothing if no cluster has run here, and none if it was in ZooKeeper mode.
  [[nodiscard]] std::optional<std::vector<NodeId>> stored_voters() const;

  // Its cluster was made by `up --processes`, so each node has a data directory of its own inside it.
  [[nodiscard]] bool holds_processes() const { return holds_processes_; }

  // Makes the directory if need be, and records the shape.
  void claim(const ClusterShape& shape, std::vector<NodeId> voters = {}, bool processes = false);
  // In place of `claim`, for one node of a distributed cluster. `identity` must be the same at every start.
  void claim_for_node(const std::string& identity);
  // After `claim`: records that brokers have been added or removed.
  void reshape(const ClusterShape& shape);

 private:
  void lock();
  void take_over();
  void inspect();
  void read_description();
  [[nodiscard]] std::string description_text(const ClusterShape& shape) const;
  void write_description(const ClusterShape& shape);

  std::filesystem::path path_;
  bool ephemeral_;
  bool remove_at_end_ = false;
  std::optional<Janitor> janitor_;
  int descriptor_ = -1;
  ClusterShape stored_;
  std::vector<NodeId> voters_;
  std::string node_identity_;
  bool holds_processes_ = false;
  bool description_damaged_ = false;
};

}  // namespace understudy
