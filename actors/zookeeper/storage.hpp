// The jobs that keep a znode tree on disk: a journal entry for each group of transactions, and checkpoints.
#pragma once

#include <memory>
#include <optional>

#include "actors/zookeeper/tree.hpp"
#include "runtime/context.hpp"

namespace understudy {

class Journal;

struct TreeLoaded {
  std::shared_ptr<Journal> journal;
  ZnodeTree tree;
  std::uint64_t checkpoint_bytes = 0;
};

struct TransactionsStored {
  std::uint64_t journal_bytes = 0;  // Since the last checkpoint.
  Job write_checkpoint;             // For the background queue, if a snapshot was given. Gives CheckpointWritten.
};

struct CheckpointWritten {
  std::uint64_t bytes = 0;
};

// Gives TreeLoaded, or JobFailed with the name of a damaged file.
[[nodiscard]] Job load_tree_job();

// Gives TransactionsStored once they are synced. `snapshot` is the tree after them.
[[nodiscard]] Job store_transactions_job(std::shared_ptr<Journal> journal, std::vector<ZkTransaction> transactions,
                                         std::optional<ZkSnapshot> snapshot);

}  // namespace understudy
