#pragma once

#include <map>
#include <optional>
#include <vector>

#include "protocol/ids.hpp"

namespace understudy::simulation {

// What transactional producers did and read_committed consumers saw. Each call may throw BrokenInvariant.
class TransactionHistory {
 public:
  using TransactionId = std::int64_t;  // Rises in the order of beginning.
  using RecordId = std::uint64_t;

  struct Read {
    Offset offset = 0;
    RecordId record = 0;
    friend bool operator==(const Read&, const Read&) = default;
  };
  using Logs = std::map<PartitionId, std::vector<Read>>;

  // `producer` stands for a transactional id.
  TransactionId begun(int producer);
  RecordId sent(TransactionId transaction, const PartitionId& partition);
  void acknowledged(RecordId record, Offset offset);
  // The transaction has sent its own id as its producer's consumed offset.
  void sent_offset(TransactionId transaction) { at(transaction).has_offset = true; }
  // Until this, none of its records may be read.
  void asked_to_commit(TransactionId transaction) { at(transaction).fate = Fate::unknown; }
  void ended(TransactionId transaction, bool committed);

  // The consumer reads each partition in order from its start.
  void polled(const PartitionId& partition, const Read& read);

  // Checks everything against all that read_committed gives, once no transaction is open.
  void verify(const Logs& logs);
  // After `verify`. The producer's group must hold the offset of its last transaction that committed one.
  void verify_offset(int producer, Offset fetched) const;

 private:
  enum class Fate : std::uint8_t { aborted, unknown, committed };

  struct Transaction {
    int producer = 0;
    Fate fate = Fate::aborted;
    bool has_offset = false;
    bool seen = false;
  };

  struct Send {
    TransactionId transaction = 0;
    PartitionId partition;
    std::optional<Offset> acknowledged_at;
  };

  Transaction& at(TransactionId id) { return transactions_.at(static_cast<std::size_t>(id)); }
  void see(const PartitionId& partition, const Read& read);

  std::vector<Transaction> transactions_;
  std::vector<Send> sends_;
  Logs polled_;
};

}  // namespace understudy::simulation
