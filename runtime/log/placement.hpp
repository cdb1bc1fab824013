// Which of a broker's several log directories holds each replica. It is kept outside them all, so that the broker knows
// what it has lost when one of them is wiped or cannot be read. Calls block, and belong on JobQueue::write.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/log/journal.hpp"
#include "runtime/settings/log_directories.hpp"

namespace understudy {

struct Placement {
  Uuid id;                               // The broker registers with it, as one with a single directory does with that.
  std::map<std::string, Uuid> folders;   // The directory id that each had when it was last opened.
  std::map<PartitionId, Uuid> replicas;  // In a change, a zero id removes the replica.
  UNDERSTUDY_FIELDS(id, folders, replicas)
};

class PlacementJournal {
 public:
  struct Opened {
    Placement placement;  // Empty for a broker with one log directory, which keeps none.
    std::string warning;
  };

  // A placement that is missing or damaged starts again with `fresh_id`. Throws IoError, with no log changed, if the
  // node's directory holds replicas that `directories` would leave out.
  [[nodiscard]] Opened open(FileSystem& node, const std::vector<LogDirectory>& directories, Uuid fresh_id);
  // Durable when it returns.
  void record(FileSystem& node, const Placement& change);

 private:
  void apply(const Placement& change);
  void refuse_unnamed_folders(FileSystem& node, const std::vector<LogDirectory>& directories) const;

  Journal journal_;
  Placement placement_;
};

}  // namespace understudy
