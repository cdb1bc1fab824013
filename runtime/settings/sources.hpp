// Where settings come from, besides the command line: a properties file and the environment.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocol/messages/metadata.hpp"

namespace understudy {

// A user's file, without its byte order mark. Throws std::invalid_argument, with a reason that does not name the file.
[[nodiscard]] std::string read_text_file(const std::string& path, std::size_t mebibytes_max);

// Java's format, in UTF-8. Spaces around a value are dropped, as Kafka drops them, and a later line wins. Throws
// std::invalid_argument, naming the line.
[[nodiscard]] Properties parse_properties(std::string_view text);
[[nodiscard]] Properties read_properties_file(const std::string& path);
[[nodiscard]] std::string properties_text(const Properties& settings);

struct EnvironmentSettings {
  Properties settings;
  std::vector<std::string> unknown_variables;
};

// KAFKA_FOO_BAR sets foo.bar. `environment` is a list of NAME=VALUE that ends with a null, like `environ`.
[[nodiscard]] EnvironmentSettings settings_from_environment(const char* const* environment);

}  // namespace understudy
