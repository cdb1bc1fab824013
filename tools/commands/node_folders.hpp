// The nodes' folders in a data directory, as they are before any node starts. These throw std::runtime_error.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "protocol/ids.hpp"

namespace understudy {

// Follows a node's name, in the name of the data directory that `up --processes` gives it.
inline constexpr std::string_view process_data_suffix = ".data";

[[nodiscard]] std::filesystem::path node_folder(const std::filesystem::path& data, NodeId node, bool processes);

// These two change nothing. The second also refuses a cluster whose metadata is lost; it has no voters in ZooKeeper
// mode.
void check_stored_node(const std::filesystem::path& data);
void check_stored_cluster(const std::filesystem::path& data, const std::vector<NodeId>& voters, bool processes);

// A folder that was copied, or restored from a backup, may have come with wider permissions.
void make_folders_private(const std::filesystem::path& data);

}  // namespace understudy
