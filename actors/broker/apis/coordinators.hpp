// What the handlers that talk to coordinators share.
#pragma once

#include "actors/broker/call.hpp"
#include "actors/coordinator/messages.hpp"

namespace understudy {

// The state of the partition that holds `key`, a group id or a transactional id. Null until its topic is made.
[[nodiscard]] const PartitionState* coordinating_partition(const ClusterView& view, Role role, std::string_view key);

// The addresses of the coordinators that this broker believes it runs.
[[nodiscard]] std::vector<Address> local_coordinators(Call& call, Role role);

// Calls `then(error, reply)` once. The reply is null if there is an error, such as NOT_COORDINATOR.
template <class Reply, class Then>
void ask_coordinator(Call& call, const Address& coordinator, Message request, Then then) {
  const auto tag = call.expect_any([then = std::move(then)](Message& answer) mutable {
    if (auto* reply = answer.get_if<Reply>()) return then(ErrorCode::none, reply);
    const auto* refusal = answer.get_if<CoordinatorRefusal>();
    then(refusal != nullptr ? refusal->error : ErrorCode::not_coordinator, static_cast<Reply*>(nullptr));
  });
  call.context().send(coordinator, std::move(request), tag);
}

// Where `key`'s coordinator is if this broker runs it. No actor has the address otherwise.
[[nodiscard]] Address coordinator_address(Call& call, Role role, std::string_view key);

}  // namespace understudy
