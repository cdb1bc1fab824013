// DescribeQuorum (key 55), which brokers pass to the active controller.
#pragma once

#include <map>

#include "actors/quorum/raft.hpp"
#include "protocol/messages/control.hpp"

namespace understudy {

// A broker that follows the log.
struct Subscriber {
  Address address;
  std::uint64_t stream = 0;
  Offset sent = 0;
  Offset applied = 0;
  Instant last_heard;
};

[[nodiscard]] bool is_describe_quorum(const ForwardedRequest& request);

[[nodiscard]] ForwardedResponse describe_quorum(const Context& context, const ForwardedRequest& request,
                                                const Raft& raft, const std::map<NodeId, Subscriber>& subscribers);

}  // namespace understudy
