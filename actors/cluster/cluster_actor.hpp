// The cluster actor, and what the functions in cluster.hpp send to it. All of that stays on the operator's node.
#pragma once

#include "actors/cluster/cluster.hpp"

namespace understudy {

namespace cluster_request {

// A Fault is a request too.
struct AwaitServing {
  Duration timeout;
};
struct Stop {};
struct Survey {};
struct GetSpec {};
struct AddBroker {
  BrokerSpec broker;
};
struct RemoveBroker {
  NodeId id;
};
struct Heal {
  std::optional<FaultId> id;
  bool discard = false;
};
struct FindFault {
  FaultId id;
};
struct ListFaults {};
struct ListPeers {};

struct Done {};
struct Refused {
  std::string reason;
};

}  // namespace cluster_request

Task<> run_cluster(Script& script, Runtime& runtime, ClusterSpec spec, ScriptBody first_script);

}  // namespace understudy
