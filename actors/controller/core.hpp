// The controller's decisions, free of storage, network and clock. Each adds records to a draft and gives its reply.
#pragma once

#include <utility>
#include <vector>

#include "actors/controller/election.hpp"
#include "actors/controller/image.hpp"
#include "protocol/messages/control.hpp"
#include "protocol/messages/operation.hpp"
#include "runtime/random.hpp"
#include "runtime/settings/settings.hpp"

namespace understudy {

struct Parties {
  NodeId controller = no_node;
  NodeId requester = no_node;
};

// One decision in the making. A record applies as it is added, so the next step sees it. The records may be stored in
// several writes, so each prefix of them must leave a state from which a successor can go on.
class Draft {
 public:
  Draft(ClusterImage& image, const Settings& settings, const ElectionPolicy& policy, Random& random,
        Parties parties = {})
      : image_(image), settings_(settings), policy_(policy), random_(random), parties_(parties) {}

  [[nodiscard]] const ClusterImage& image() const { return image_; }
  // Those in force when the decision began.
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const ElectionPolicy& policy() const { return policy_; }
  [[nodiscard]] Random& random() { return random_; }
  [[nodiscard]] const Parties& parties() const { return parties_; }

  void add(MetadataRecord record) { image_.apply(records_.emplace_back(std::move(record))); }
  [[nodiscard]] std::vector<MetadataRecord> take_records() { return std::exchange(records_, {}); }

 private:
  ClusterImage& image_;
  const Settings& settings_;
  ElectionPolicy policy_;
  Random& random_;
  Parties parties_;
  std::vector<MetadataRecord> records_;
};

// Takes in the brokers that are registered now: failures, starts and bounces, and at failover all that happened with no
// controller. Gives those that need the full state.
std::vector<NodeId> decide_brokers(Draft& draft, std::vector<BrokerRegistration> registered);

[[nodiscard]] AlterPartitionReply decide_alter_partition(Draft& draft, NodeId broker, const AlterPartition& request);

[[nodiscard]] ProducerIdBlock decide_producer_ids(Draft& draft, NodeId broker);

void decide_replicas_stopped(Draft& draft, NodeId broker, ReplicasStopped stopped);

// `settings` under the dynamic settings that `image` has for that broker.
[[nodiscard]] Settings settings_in_force(const Settings& settings, const ClusterImage& image, NodeId broker);

// Stores settings that have been checked, and holds the unclean elections that they allow.
void decide_settings(Draft& draft, ResourceSettings resource);

void decide_reset(Draft& draft, const ResetMetadata& reset);

// A client's request. forwarded.cpp lists the APIs.
[[nodiscard]] ForwardedResponse decide_forwarded(Draft& draft, const ForwardedRequest& request);

}  // namespace understudy
