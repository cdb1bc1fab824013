// An administrator who adds partitions and changes settings while the cluster is being broken.
#pragma once

#include <set>

#include "tools/client/admin.hpp"
#include "tools/simulation/stage.hpp"

namespace understudy::simulation {

// A request that timed out may take effect at any later time. So the changes that are checked only ever add: a
// partition to a topic, or an item to a list. Whatever was acknowledged must be there at the end, on every broker.
class AdminWorkload {
 public:
  explicit AdminWorkload(Stage& stage);

  Task<> create_topic();
  // Until the stage is stopping.
  Task<> run();
  // For a healthy cluster, once `run` has returned.
  Task<> verify();

 private:
  struct GrowingList {
    client::ConfigResource resource;
    std::string setting;
    std::set<std::string> acknowledged;
  };

  Task<> add_partition();
  Task<> append_to(GrowingList& list);
  Task<> disturb_replicas();
  Task<> alter(client::ConfigResource resource, client::ConfigEdits edits);
  Task<std::string> find_loss(NodeId broker);

  Stage& stage_;
  client::Client client_;
  TopicPlan topic_;
  std::vector<GrowingList> lists_;
};

}  // namespace understudy::simulation
