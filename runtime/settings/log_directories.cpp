#include "runtime/settings/log_directories.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr std::size_t directories_max = 64;
constexpr std::size_t name_bytes_max = 200;

// /data/kafka/ gives dir-data_kafka.
std::string folder_of(std::string_view name) {
  while (name.starts_with('/')) name.remove_prefix(1);
  while (name.ends_with('/')) name.remove_suffix(1);
  std::string folder(name);
  const auto is_awkward = [](char c) {
    return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '.' && c != '-';
  };
  std::ranges::replace_if(folder, is_awkward, '_');
  return std::string(log_folder_prefix) + folder;
}

}  // namespace

std::vector<LogDirectory> log_directories(const Settings& broker) {
  const auto& names = broker.log_dirs;
  if (names.size() < 2) return {LogDirectory{names.empty() ? std::string() : names.front(), std::string()}};
  std::vector<LogDirectory> directories;
  directories.reserve(names.size());
  for (const auto& name : names) directories.push_back({name, folder_of(name)});
  return directories;
}

std::string check_log_directories(std::string_view list) {
  const auto names = split(list, ',');
  if (names.size() > directories_max) return fmt::format("A broker may have {} log directories", directories_max);
  std::map<std::string, std::string_view> folders;
  for (const auto name : names) {
    if (name.empty() || name.size() > name_bytes_max) {
      return fmt::format("A log directory's name must have 1 to {} bytes", name_bytes_max);
    }
    if (const auto [taken, is_new] = folders.emplace(folder_of(name), name); !is_new) {
      return fmt::format("{} and {} would share the folder {}", quote(taken->second), quote(name), taken->first);
    }
  }
  return {};
}

}  // namespace understudy
