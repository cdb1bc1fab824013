#include "tools/commands/node_folders.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "actors/quorum/voter_store.hpp"
#include "runtime/disk/disk.hpp"
#include "runtime/log/journal.hpp"
#include "runtime/log/survey.hpp"
#include "runtime/runtime.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

// These two say what is lost, or nothing.

std::string zookeeper_loss(const std::filesystem::path& folder, bool had_metadata) {
  if (!had_metadata || std::ranges::any_of(make_posix_file_system(folder, false)->list(""), Journal::owns)) return {};
  return quote(folder.string()) + (std::filesystem::exists(folder) ? " has no journal" : " is missing");
}

// A voter that has lost its log copies it only from a majority, so without one the quorum would wait for ever.
std::string quorum_loss(const std::filesystem::path& data, const std::vector<NodeId>& voters, bool processes,
                        bool had_metadata) {
  std::vector<std::string> lost;
  std::size_t whole = 0;
  for (const auto voter : voters) {
    const auto files = make_posix_file_system(node_folder(data, voter, processes), false);
    const auto stored = VoterStore::read(*files);
    if (!stored) return {};  // The voter names the damaged file as it starts.
    had_metadata = had_metadata || stored->log.end() > 0;
    stored->ballot.joined ? void(++whole) : lost.push_back(quote(files->display(metadata_folder)));
    if (2 * whole > voters.size()) return {};
  }
  if (!had_metadata) return {};
  return fmt::format("{} of {} voters have lost the metadata log, in {}", lost.size(), voters.size(),
                     join(lost, " and "));
}

}  // namespace

std::filesystem::path node_folder(const std::filesystem::path& data, NodeId node, bool processes) {
  const auto name = node_directory_name(node);
  return processes ? data / (name + std::string(process_data_suffix)) / name : data / name;
}

void check_stored_node(const std::filesystem::path& data) {
  std::ignore = survey_storage(*make_posix_file_system(data, false));
}

void check_stored_cluster(const std::filesystem::path& data, const std::vector<NodeId>& voters, bool processes) {
  const bool had_metadata = survey_storage(*make_posix_file_system(data, false)).has_registered_broker;
  const auto loss = voters.empty() ? zookeeper_loss(node_folder(data, zookeeper_node, processes), had_metadata)
                                   : quorum_loss(data, voters, processes, had_metadata);
  if (loss.empty()) return;
  throw std::runtime_error(fmt::format(
      "{}, and without that metadata the brokers' logs cannot be used; restore it, or delete {} to start an empty "
      "cluster",
      loss, quote(data.string())));
}

void make_folders_private(const std::filesystem::path& data) {
  using std::filesystem::perms;
  for (const auto& entry : std::filesystem::directory_iterator(data)) {
    std::error_code not_ours;
    if (!entry.is_directory(not_ours)) continue;
    permissions(entry.path(), perms::group_all | perms::others_all, std::filesystem::perm_options::remove, not_ours);
  }
}

}  // namespace understudy
