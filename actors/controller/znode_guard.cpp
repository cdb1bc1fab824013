#include "actors/controller/znode_guard.hpp"

#include <algorithm>

#include "actors/controller/znodes.hpp"
#include "protocol/messages/zookeeper.hpp"

namespace understudy {

std::string_view guard_znodes(const ZkOp& op) {
  using znodes::below;
  if (op.kind == ZkOpKind::set_acl) return {};
  const std::string_view path = op.path;
  const bool removes = op.kind == ZkOpKind::remove;
  const bool creates = op.kind == ZkOpKind::create;

  if (path == znodes::controller) return removes ? "" : "only a broker may hold it; delete it to force an election";
  if (below(znodes::broker_ids, path)) return removes ? "" : "only a broker may register itself";
  if (path == znodes::controller_epoch) return "brokers obey no controller whose epoch has gone back";
  if (path == znodes::cluster_id) return "the brokers' directories belong to this id";
  if (path == znodes::producer_id_block) return "producers that shared an id would lose records";
  if (below(znodes::own_root, path)) return "edits elsewhere are undone from these";
  if (below(znodes::broker_configs, path) || below(znodes::group_configs, path)) {
    return "change these settings with `understudy configs` or kafka-configs";
  }
  if (std::ranges::count(znodes::skeleton, path) > 0 && (removes || creates)) return "the brokers need it";

  const auto of_topic = below(znodes::topics, path);
  if (!creates || !(of_topic || below(znodes::topic_configs, path) || below("/admin", path))) return {};
  if (op.sequential || op.ephemeral) return "the controller takes only plain znodes here";
  const auto nested = [path](const char* parent) { return below(parent, path).value_or("").find('/') != path.npos; };
  if (nested(znodes::topics) || nested(znodes::topic_configs) || nested(znodes::topic_deletions) ||
      below(znodes::reassignments, path) || below(znodes::preferred_elections, path)) {
    return "the controller could not delete its parent";
  }
  return {};
}

}  // namespace understudy
