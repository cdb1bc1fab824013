#include "runtime/log/placement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "protocol/packing.hpp"
#include "runtime/disk/folder.hpp"
#include "runtime/log/store_state.hpp"

namespace understudy {
namespace {

constexpr const char* placement_folder = "placement";
// The journal may grow to about twice the checkpoint, and this much more.
constexpr std::uint64_t journal_bytes_min = 64 << 10;
constexpr std::uint64_t journal_bytes_a_replica = 96;

}  // namespace

PlacementJournal::Opened PlacementJournal::open(FileSystem& node, const std::vector<LogDirectory>& directories,
                                                Uuid fresh_id) {
  if (directories.size() == 1) {
    refuse_unnamed_folders(node, directories);
    return {};
  }
  if (node.size(identity_name)) {
    throw IoError(fmt::format(
        "{} holds the logs of a broker with one log directory, and log.dirs names {}. Start it with one again, or "
        "delete that folder to give up its records",
        node.display(""), directories.size()));
  }
  Folder files(node, placement_folder);
  files.create();
  const auto replay = [this](const Bytes& bytes) { apply(unpack<Placement>(bytes.span())); };
  const auto damage = journal_.open(files, {.checkpoint = replay, .entry = replay});
  if (damage) placement_ = {};
  refuse_unnamed_folders(node, directories);
  if (damage) {
    node.remove(placement_folder);
    files.create();
    if (const auto failure = journal_.open(files, {})) throw IoError(*failure);
  }
  if (placement_.id.is_zero()) record(node, {.id = fresh_id});
  return {placement_, damage ? *damage + "; this broker cannot tell what it has lost, so it leaves every ISR" : ""};
}

void PlacementJournal::refuse_unnamed_folders(FileSystem& node, const std::vector<LogDirectory>& directories) const {
  for (const auto& folder : node.list("")) {
    if (!folder.starts_with(log_folder_prefix)) continue;
    if (std::ranges::count(directories, folder, &LogDirectory::folder) > 0 || node.list(folder).empty()) continue;
    const auto known = placement_.folders.find(folder);
    const auto is_there = [&known](const auto& replica) { return replica.second == known->second; };
    if (known != placement_.folders.end() && std::ranges::none_of(placement_.replicas, is_there)) continue;
    throw IoError(fmt::format(
        "{} holds logs, and log.dirs no longer names it. Give the log.dirs that this broker had, or delete that "
        "folder to give up its records",
        node.display(folder)));
  }
}

void PlacementJournal::apply(const Placement& change) {
  if (!change.id.is_zero()) placement_.id = change.id;
  for (const auto& [folder, id] : change.folders) placement_.folders[folder] = id;
  for (const auto& [partition, id] : change.replicas) {
    id.is_zero() ? void(placement_.replicas.erase(partition)) : void(placement_.replicas[partition] = id);
  }
}

void PlacementJournal::record(FileSystem& node, const Placement& change) {
  Folder files(node, placement_folder);
  const auto entry = pack(change);
  journal_.append(files, std::array{entry.span()}, true);
  apply(change);
  if (journal_.bytes_since_checkpoint() < journal_bytes_min + journal_bytes_a_replica * placement_.replicas.size()) {
    return;
  }
  const auto generation = journal_.roll(files);
  Journal::write_checkpoint(files, generation, pack(placement_).span());
}

}  // namespace understudy
