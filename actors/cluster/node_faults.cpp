#include "actors/cluster/node_faults.hpp"

#include "actors/coordinator/internal_topics.hpp"
#include "protocol/messages/faults.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr Duration answer_timeout = 5s;
constexpr std::size_t client_ids_shown_max = 10;

Address keeper_of_sessions(const ClusterStatus& status) {
  return status.voters.empty() ? Address{zookeeper_node, Role::zookeeper}
                               : Address{status.controller, Role::controller};
}

Task<Message> ask(Script& script, const Fault& fault, const FaultEnds& ends, const ClusterStatus& status,
                  bool only_count) {
  if (fault.kind == FaultKind::expire_session) {
    return script.ask_any(keeper_of_sessions(status), ExpireSessions{ends.nodes, only_count}, answer_timeout);
  }
  const auto& group = fault.target.group;
  const auto partitions = status.partitions_of(std::string(offsets_topic));
  const auto& state = partitions[static_cast<std::size_t>(coordinator_partition(group, partitions.size()))].state;
  return script.ask_any(partition_address(state.leader, Role::group_coordinator, state.id),
                        EvictMembers{group, fault.client_id, only_count}, answer_timeout);
}

std::int64_t count_sessions(const Message& reply, const FaultEnds& ends, NodeId keeper) {
  const auto* sessions = reply.get_if<SessionsExpired>();
  if (sessions == nullptr) throw ClusterError(node_name(keeper) + " does not answer, so it cannot end a session");
  if (sessions->count > 0) return sessions->count;
  throw ClusterError(ends.nodes.size() == 1 ? node_name(ends.nodes.front()) + " has no session"
                                            : "no broker of the target has a session");
}

std::int64_t count_members(const Message& reply, const Fault& fault) {
  const auto name = "group " + quote(fault.target.group);
  const auto* members = reply.get_if<MembersEvicted>();
  if (members == nullptr) throw ClusterError(name + " has no coordinator that answers");
  if (members->count > 0) return members->count;
  if (members->spared.empty()) throw ClusterError(name + " has no members");
  std::vector<std::string> shown;
  for (const auto& client_id : members->spared) {
    if (shown.size() < client_ids_shown_max) shown.push_back(quote(client_id));
  }
  throw ClusterError(fmt::format("{} has no member with client id {}; it has {}{}", name,
                                 quote(fault.client_id.value_or("")), join(shown, ", "),
                                 shown.size() < members->spared.size() ? " and more" : ""));
}

}  // namespace

Task<std::int64_t> count_with_node(Script& script, const Fault& fault, const FaultEnds& ends,
                                   const ClusterStatus& status) {
  const bool ends_sessions = fault.kind == FaultKind::expire_session;
  const auto* keeper = status.node(keeper_of_sessions(status).node);
  if (ends_sessions && keeper == nullptr) throw ClusterError("a real ZooKeeper ends a session only at its timeout");
  Message reply;
  if (!ends_sessions || (keeper->state == NodeState::up && !keeper->paused)) {
    reply = co_await ask(script, fault, ends, status, true);
  }
  co_return ends_sessions ? count_sessions(reply, ends, keeper->id) : count_members(reply, fault);
}

Task<> strike_through_node(Script& script, const Fault& fault, const FaultEnds& ends, const ClusterStatus& status) {
  co_await ask(script, fault, ends, status, false);
}

}  // namespace understudy
