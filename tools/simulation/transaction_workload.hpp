#pragma once

#include "tools/simulation/transaction_history.hpp"
#include "tools/simulation/transactional_producer.hpp"
#include "tools/simulation/workload.hpp"

namespace understudy::simulation {

// Transactional producers of both versions and a read_committed consumer, on a topic of their own. The producers
// commit, abort, overrun their timeouts, write late, vanish, and go on as zombies after they have been replaced.
class TransactionWorkload {
 public:
  explicit TransactionWorkload(Stage& stage) : stage_(stage) {}

  Task<> create_topic();
  void start(TaskGroup& tasks);
  // For a healthy cluster whose workloads have stopped.
  Task<> verify();

 private:
  // One life of the producer that has a transactional id.
  struct Instance {
    int number = 0;
    bool bumps_epoch = false;
    Duration timeout{};
    TransactionalProducer producer;
  };

  [[nodiscard]] Instance draw_instance(int number);
  Task<> keep_replacing(int number);
  Task<> live(int number);
  // Gives false if the producer has to start again with a new epoch.
  Task<bool> play_transaction(Instance& instance);
  // These two give false if the transaction can only abort.
  Task<bool> fill(Instance& instance, TransactionHistory::TransactionId transaction);
  Task<bool> write(Instance& instance, TransactionalProducer::Session& session,
                   TransactionHistory::TransactionId transaction, const WorkloadPartition& partition);
  Task<ErrorCode> end(Instance& instance, TransactionHistory::TransactionId transaction, bool commit);
  Task<> consume();
  Task<std::map<PartitionId, Offset>> await_stable_ends(client::Client& client);
  Task<TransactionHistory::Logs> read_back(client::Client& client);

  Stage& stage_;
  WorkloadPartitions partitions_;
  TransactionHistory history_;
};

}  // namespace understudy::simulation
