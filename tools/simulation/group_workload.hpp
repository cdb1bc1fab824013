// A group in each protocol, whose members commit offsets, and now and then leave or crash and come back.
#pragma once

#include "tools/simulation/workload.hpp"

namespace understudy::simulation {

// Adds the settings that the workload relies on.
void plan_groups(Plan& plan, Random& random);

// Once the stage is stopping, each group must become stable and still have every offset that it committed.
void start_group_workloads(Stage& stage, const WorkloadPartitions& partitions, TaskGroup& tasks);

}  // namespace understudy::simulation
