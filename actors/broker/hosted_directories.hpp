#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "actors/broker/store.hpp"
#include "actors/controller/membership.hpp"
#include "runtime/log/placement.hpp"

namespace understudy {

// Opens a broker's log directories, and knows which one each replica belongs in.
class HostedDirectories {
 public:
  struct Opened {
    Registration registration;  // With what the disks say, and no more.
    std::vector<RecoveredLog> logs;
  };

  // A JobFailed comes to the broker if its folder does not fit its log.dirs, or the placement cannot be stored.
  HostedDirectories(Context& context, SharedSettings settings, const LogStoreLimits& limits);

  void on(PlacementJournal::Opened& opened);
  void on(RecoveredStore& store, const Sender& sender);
  // Gives the replicas that go offline with it.
  std::vector<PartitionId> fail(const Sender& store, const std::string& reason);
  [[nodiscard]] bool any_online() const;
  // Gives it once, when every store has opened or failed. Throws IoError if they belong to different clusters.
  [[nodiscard]] std::optional<Opened> take_opened();

  // The directory that the replica is in. A new one goes to the online one with the fewest.
  [[nodiscard]] std::size_t place(const PartitionId& partition);
  [[nodiscard]] std::optional<std::size_t> find(const PartitionId& partition) const;
  [[nodiscard]] bool is_online(std::size_t directory) const { return directories_[directory].online; }
  // Call once its log is removed.
  void forget(const PartitionId& partition);
  // Stores what `place` and `forget` have changed, ahead of any write that a replica asks for later.
  void save();
  // All that have a place, or had one in a directory that is lost. Empty where there is one directory.
  [[nodiscard]] std::set<PartitionId> known() const;

  [[nodiscard]] std::vector<Address> stores() const;
  void tell_stores(const auto& message) const {
    for (const auto& store : stores()) context_.send(store, message);
  }

 private:
  struct Directory {
    LogDirectory place;
    Uuid id;
    bool online = true;
    std::size_t replica_count = 0;
    std::optional<RecoveredStore> recovered;
    std::shared_ptr<std::atomic<bool>> halted = std::make_shared<std::atomic<bool>>(false);
  };

  [[nodiscard]] bool has_several() const { return directories_.size() > 1; }
  void assign(const PartitionId& partition, std::size_t directory);
  void locate_placed(Registration& registration);
  void take_logs(std::size_t directory, Opened& opened);

  Context& context_;
  SharedSettings settings_;
  LogStoreLimits limits_;
  std::vector<Directory> directories_;
  std::shared_ptr<PlacementJournal> journal_ = std::make_shared<PlacementJournal>();
  std::optional<Placement> found_;  // Until every store has opened.
  std::map<PartitionId, std::size_t> directory_of_;
  // The stored placement keeps these as they were until the controller has heard that they are damaged, and names them.
  std::set<PartitionId> lost_;
  Placement unsaved_;
};

}  // namespace understudy
