#include "tools/simulation/workloads.hpp"

#include <algorithm>

#include "runtime/text.hpp"
#include "tools/simulation/group_workload.hpp"

namespace understudy::simulation {

Task<> Workloads::create_topics() {
  partitions_ = co_await create_planned_topics(stage_);
  if (stage_.plan.steady) co_return;
  client::Client client(stage_.script, client_options(stage_, "creator"));
  volatile_partitions_ = co_await ensure_topic(stage_, client, stage_.plan.volatile_topic);
  if (stage_.plan.compacts_internal_topics) {
    for (const auto& topic : stage_.plan.internal_topics) co_await ensure_topic(stage_, client, topic);
  }
  co_await administrator_.create_topic();
  co_await transactions_.create_topic();
}

void Workloads::start(const std::string& name) {
  const auto& known = stage_.plan.workloads;
  if (std::ranges::count(known, name) == 0 || !started_.insert(name).second) {
    throw std::invalid_argument(fmt::format("this seed has the workloads {}, once each", join(known, ", ")));
  }
  if (name == "producers") start_producers(stage_, partitions_, tasks_);
  if (name == "consumers") start_consumers(stage_, partitions_, tasks_);
  if (name == "offsets") tasks_.start_unjoined(list_offsets(stage_, partitions_));
  if (name == "topics") tasks_.start_unjoined(churn_topic(stage_));
  if (name == "volatile") tasks_.start_unjoined(write_unchecked(stage_, volatile_partitions_));
  if (name == "groups") start_group_workloads(stage_, partitions_, tasks_);
  if (name == "settings") tasks_.start_unjoined(administrator_.run());
  if (name == "transactions") transactions_.start(tasks_);
}

Task<> Workloads::stop() {
  stage_.stopping = true;
  stage_.stirred.notify();
  co_await tasks_.join();
}

Task<> Workloads::verify() {
  co_await write_and_read_back(stage_, partitions_);
  if (started_.contains("settings")) co_await administrator_.verify();
  if (started_.contains("transactions")) co_await transactions_.verify();
}

}  // namespace understudy::simulation
