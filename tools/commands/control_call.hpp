// What the commands that work through the control API share. Slow to compile: include it from source files only.
#pragma once

#include <string>
#include <vector>

#include "tools/commands/command.hpp"
#include "tools/control/json.hpp"

namespace understudy {

inline constexpr Duration control_patience = 30s;
// For a call that may have to wait for a controlled shutdown.
inline constexpr Duration shutdown_patience = 10min;

// Gives the answer to a call that succeeded or whose wait timed out, and throws for any other.
Task<Json> call_control(CommandContext& context, const char* method, std::string path, std::string body = {},
                        Duration limit = control_patience);

// A value as it is shown to the user, with no control characters.
[[nodiscard]] std::string cell(const Json& value);
[[nodiscard]] std::string time_text(const Json& milliseconds);
// The first row has the headings, and no other is longer.
[[nodiscard]] std::string table(const std::vector<std::vector<std::string>>& rows);

[[nodiscard]] std::string fault_text(const Json& fault);
// Of the answer to GET /v1/cluster.
[[nodiscard]] std::string status_text(const Json& cluster);

}  // namespace understudy
