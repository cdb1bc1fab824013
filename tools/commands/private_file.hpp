#pragma once

#include <filesystem>
#include <string_view>

namespace understudy {

// Only its owner can read it, from the first instant. Throws std::runtime_error.
void write_private_file(const std::filesystem::path& path, std::string_view text);

}  // namespace understudy
