#include "actors/zookeeper/storage.hpp"

#include <array>

#include "protocol/packing.hpp"
#include "runtime/log/journal.hpp"

namespace understudy {

Job load_tree_job() {
  return [](FileSystem& files) -> Message {
    TreeLoaded loaded{std::make_shared<Journal>()};
    const auto restore = [&loaded](const Bytes& bytes) {
      loaded.tree = ZnodeTree(unpack<ZkSnapshot>(bytes.span()));
      loaded.checkpoint_bytes = bytes.size();
    };
    const auto replay = [&loaded](const Bytes& bytes) {
      for (auto& transaction : unpack<std::vector<ZkTransaction>>(bytes.span())) {
        loaded.tree.replay(std::move(transaction));
      }
    };
    if (auto damage = loaded.journal->open(files, {restore, replay})) return JobFailed{std::move(*damage)};
    return loaded;
  };
}

Job store_transactions_job(std::shared_ptr<Journal> journal, std::vector<ZkTransaction> transactions,
                           std::optional<ZkSnapshot> snapshot) {
  return [journal = std::move(journal), transactions = std::move(transactions),
          snapshot = std::move(snapshot)](FileSystem& files) mutable -> Message {
    const auto entry = pack(transactions);
    journal->append(files, std::array{entry.span()}, true);
    if (!snapshot) return TransactionsStored{journal->bytes_since_checkpoint()};
    Job write_checkpoint = [generation = journal->roll(files), tree = std::move(*snapshot)](FileSystem& disk) {
      const auto state = pack(tree);
      Journal::write_checkpoint(disk, generation, state.span());
      return Message(CheckpointWritten{state.size()});
    };
    return TransactionsStored{0, std::move(write_checkpoint)};
  };
}

}  // namespace understudy
