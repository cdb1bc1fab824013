// Where a broker's log.dirs are. All brokers share one data directory, so an entry names a folder inside the broker's
// own, and never the path that it spells.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/settings/settings.hpp"

namespace understudy {

struct LogDirectory {
  std::string name;    // As log.dirs gives it. Empty if that is not set.
  std::string folder;  // In the node's FileSystem, with no slash. Empty for a broker's only one, which is all of it.
};

// Begins the folder of each of several.
inline constexpr std::string_view log_folder_prefix = "dir-";

// At least one, in the order given.
[[nodiscard]] std::vector<LogDirectory> log_directories(const Settings& broker);

// The reason to refuse this comma-separated list as log.dirs, or nothing.
[[nodiscard]] std::string check_log_directories(std::string_view list);

}  // namespace understudy
