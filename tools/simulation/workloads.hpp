// The clients of a run, by the names that `workload` lines give them.
#pragma once

#include "tools/simulation/admin_workload.hpp"
#include "tools/simulation/transaction_workload.hpp"
#include "tools/simulation/workload.hpp"

namespace understudy::simulation {

class Workloads {
 public:
  explicit Workloads(Stage& stage) : stage_(stage) {}

  Task<> create_topics();
  // Throws std::invalid_argument for an unknown name.
  void start(const std::string& name);
  // These two are for a healthy cluster.
  Task<> stop();
  Task<> verify();

 private:
  Stage& stage_;
  WorkloadPartitions partitions_;
  WorkloadPartitions volatile_partitions_;
  AdminWorkload administrator_{stage_};
  TransactionWorkload transactions_{stage_};
  std::set<std::string> started_;
  TaskGroup tasks_{stage_.script};
};

}  // namespace understudy::simulation
