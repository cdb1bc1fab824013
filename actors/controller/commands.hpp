// What brokers and operators are told about the cluster, derived from the image and the records that changed it.
#pragma once

#include <span>
#include <vector>

#include "actors/controller/image.hpp"
#include "protocol/messages/control.hpp"
#include "protocol/messages/operation.hpp"

namespace understudy {

// Each gives one broker at most one LeaderAndIsr, UpdateMetadata and StopReplica, in the order to send them. `image`
// has the records applied.
[[nodiscard]] std::vector<Message> full_commands(const ClusterImage& image, NodeId broker,
                                                 const ControllerStamp& stamp);
[[nodiscard]] std::vector<Message> change_commands(const ClusterImage& image, std::span<const MetadataRecord> records,
                                                   NodeId broker, const ControllerStamp& stamp);

[[nodiscard]] std::vector<BrokerInfo> live_broker_infos(const ClusterImage& image);
[[nodiscard]] ControllerView describe_cluster(const ClusterImage& image, ControllerEpoch epoch);

}  // namespace understudy
