// The dashboard's files, which tools/dashboard/embed.cmake puts in the program.
#pragma once

#include <span>
#include <string_view>

namespace understudy {

struct DashboardFile {
  std::string_view name;
  std::string_view text;
};

[[nodiscard]] std::span<const DashboardFile> dashboard_files();

}  // namespace understudy
