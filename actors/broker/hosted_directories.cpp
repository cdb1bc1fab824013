#include "actors/broker/hosted_directories.hpp"

#include <algorithm>
#include <utility>

#include "runtime/reports/event.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

void warn_of_disk(Context& context, const std::string& text) {
  context.log(LogLevel::warning, "{}", text);
  report_event(context, {.kind = EventKind::disk, .text = text});
}

}  // namespace

HostedDirectories::HostedDirectories(Context& context, SharedSettings settings, const LogStoreLimits& limits)
    : context_(context), settings_(std::move(settings)), limits_(limits) {
  const auto places = log_directories(*settings_);
  for (const auto& place : places) directories_.push_back({.place = place});
  const auto fresh_id = has_several() ? context_.random().uuid() : Uuid();
  context_.run_job(JobQueue::write, [journal = journal_, places, fresh_id](FileSystem& files) {
    return journal->open(files, places, fresh_id);
  });
}

void HostedDirectories::on(PlacementJournal::Opened& opened) {
  if (!opened.warning.empty()) warn_of_disk(context_, opened.warning);
  found_ = std::move(opened.placement);
  for (std::size_t index = 0; index < directories_.size(); ++index) {
    auto& directory = directories_[index];
    // One that fails to open is taken to be what it was.
    directory.id = found_->folders[directory.place.folder];
    context_.spawn(store_address(context_.node(), index),
                   store_actor({settings_, limits_, directory.place.folder, directory.halted}));
  }
}

void HostedDirectories::on(RecoveredStore& store, const Sender& sender) {
  for (const auto& warning : store.warnings) warn_of_disk(context_, warning);
  auto& directory = directories_.at(static_cast<std::size_t>(sender.address.index));
  directory.id = store.directory_id;
  directory.recovered = std::move(store);
}

std::vector<PartitionId> HostedDirectories::fail(const Sender& store, const std::string& reason) {
  const auto failed = static_cast<std::size_t>(store.address.index);
  auto& directory = directories_.at(failed);
  directory.online = false;
  const auto text =
      fmt::format("{} is offline until the broker restarts: {}",
                  has_several() ? "Log directory " + printable(directory.place.name) : "The log directory", reason);
  if (any_online()) context_.log(LogLevel::error, "{}", text);
  report_event(context_, {.kind = EventKind::disk, .text = text});
  std::vector<PartitionId> replicas;
  for (const auto& [partition, index] : directory_of_) {
    if (index == failed) replicas.push_back(partition);
  }
  return replicas;
}

bool HostedDirectories::any_online() const { return std::ranges::any_of(directories_, &Directory::online); }

std::optional<HostedDirectories::Opened> HostedDirectories::take_opened() {
  const auto is_opening = [](const Directory& directory) { return directory.online && !directory.recovered; };
  if (!found_ || std::ranges::any_of(directories_, is_opening)) return std::nullopt;
  Opened opened;
  auto& registration = opened.registration;
  registration.directory_id = has_several() ? found_->id : directories_.front().id;
  locate_placed(registration);
  for (std::size_t index = 0; index < directories_.size(); ++index) {
    if (directories_[index].online) take_logs(index, opened);
  }
  registration.damaged.insert(registration.damaged.end(), lost_.begin(), lost_.end());
  found_.reset();
  save();
  return opened;
}

void HostedDirectories::locate_placed(Registration& registration) {
  for (const auto& [partition, id] : found_->replicas) {
    const auto directory = std::ranges::find(directories_, id, &Directory::id);
    if (directory == directories_.end()) {
      lost_.insert(partition);
    } else {
      assign(partition, static_cast<std::size_t>(directory - directories_.begin()));
      if (!directory->online) registration.offline.push_back(partition);
    }
  }
  if (lost_.empty()) return;
  warn_of_disk(context_,
               fmt::format("{} of this broker's replicas were in a log directory that has been wiped or replaced",
                           lost_.size()));
}

void HostedDirectories::take_logs(std::size_t directory, Opened& opened) {
  auto store = *std::exchange(directories_[directory].recovered, std::nullopt);
  const auto& place = directories_[directory].place;
  auto& registration = opened.registration;
  if (registration.cluster_id.empty()) registration.cluster_id = store.cluster_id;
  if (!store.cluster_id.empty() && store.cluster_id != registration.cluster_id) {
    throw IoError(fmt::format("log directory {} belongs to cluster {}, and an earlier one to cluster {}",
                              quote(place.name), printable(store.cluster_id), printable(registration.cluster_id)));
  }
  registration.damaged.insert(registration.damaged.end(), store.damaged.begin(), store.damaged.end());
  registration.lost_unsynced = registration.lost_unsynced || store.lost_unsynced;
  if (!has_several()) return void(opened.logs = std::move(store.logs));

  if (found_->folders[place.folder] != store.directory_id) unsaved_.folders[place.folder] = store.directory_id;
  RemoveLogs superseded;
  for (auto& log : store.logs) {
    // Nothing vouches that such a log is the replica's latest.
    if (!directory_of_.contains(log.partition)) {
      assign(log.partition, directory);
      lost_.insert(log.partition);
    }
    if (find(log.partition) == directory) {
      opened.logs.push_back(std::move(log));
    } else {
      superseded.partitions.push_back(log.partition);
    }
  }
  if (!superseded.partitions.empty()) context_.send(store_address(context_.node(), directory), std::move(superseded));
}

void HostedDirectories::assign(const PartitionId& partition, std::size_t directory) {
  directory_of_[partition] = directory;
  ++directories_[directory].replica_count;
}

std::optional<std::size_t> HostedDirectories::find(const PartitionId& partition) const {
  if (!has_several()) return 0;
  const auto found = directory_of_.find(partition);
  return found == directory_of_.end() ? std::nullopt : std::optional(found->second);
}

std::size_t HostedDirectories::place(const PartitionId& partition) {
  auto directory = find(partition);
  const bool was_lost = lost_.erase(partition) > 0;
  if (directory && !was_lost) return *directory;
  if (!directory) {
    const auto emptiest = std::ranges::min_element(
        directories_, {}, [](const Directory& each) { return std::pair(!each.online, each.replica_count); });
    directory = static_cast<std::size_t>(emptiest - directories_.begin());
    assign(partition, *directory);
  }
  unsaved_.replicas[partition] = directories_[*directory].id;
  return *directory;
}

void HostedDirectories::forget(const PartitionId& partition) {
  if (!has_several()) return;
  if (const auto placed = directory_of_.find(partition); placed != directory_of_.end()) {
    // Its log is still there, for the next start to remove.
    if (!is_online(placed->second)) return;
    --directories_[placed->second].replica_count;
    directory_of_.erase(placed);
  }
  lost_.erase(partition);
  unsaved_.replicas[partition] = {};
}

void HostedDirectories::save() {
  if (unsaved_.folders.empty() && unsaved_.replicas.empty()) return;
  std::vector<std::shared_ptr<std::atomic<bool>>> switches;
  switches.reserve(directories_.size());
  for (const auto& directory : directories_) switches.push_back(directory.halted);
  context_.run_job(JobQueue::write,
                   [journal = journal_, change = std::exchange(unsaved_, {}), switches](FileSystem& files) {
                     try {
                       journal->record(files, change);
                     } catch (const IoError&) {
                       // The loss of a record that had no place could go unnoticed.
                       for (const auto& halted : switches) *halted = true;
                       throw;
                     }
                     return Message();
                   });
}

std::set<PartitionId> HostedDirectories::known() const {
  auto partitions = lost_;
  for (const auto& [partition, directory] : directory_of_) partitions.insert(partition);
  return partitions;
}

std::vector<Address> HostedDirectories::stores() const {
  std::vector<Address> addresses;
  for (std::size_t index = 0; index < directories_.size(); ++index) {
    if (is_online(index)) addresses.push_back(store_address(context_.node(), index));
  }
  return addresses;
}

}  // namespace understudy
