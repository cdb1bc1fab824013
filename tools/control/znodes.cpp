// GET /v1/znode. It asks the emulator itself, so it works while ZooKeeper's port is closed.
#include <algorithm>
#include <array>

#include "actors/cluster/cluster.hpp"
#include "actors/zookeeper/ops.hpp"
#include "tools/control/body.hpp"
#include "tools/control/inspection.hpp"
#include "tools/control/query.hpp"

namespace understudy {
namespace {

constexpr Duration znode_timeout = 1s;
constexpr std::size_t shown_children_max = 200;
constexpr std::size_t shown_znode_bytes_max = 16 << 10;

// Where Kafka keeps credentials and brokers' passwords.
bool may_hold_secrets(std::string_view path) {
  constexpr std::array<std::string_view, 4> prefixes{"/understudy/access/scram", "/config/users/", "/config/brokers/",
                                                     "/delegation_token/"};
  return std::ranges::any_of(prefixes, [path](std::string_view prefix) { return path.starts_with(prefix); });
}

Json znode_json(const std::string& path, const ZkResult& content, std::vector<std::string> children) {
  const bool hidden = may_hold_secrets(path);
  // Shorter names first, so that broker 2 comes before broker 10.
  if (std::ranges::all_of(children, [](const auto& name) { return parse_number<std::int64_t>(name).has_value(); })) {
    std::ranges::stable_sort(children, {}, &std::string::size);
  }
  children.resize(std::min(children.size(), shown_children_max));
  Json object;
  object["path"] = path;
  object["data"] = hidden || content.null_data ? Json() : Json(content.data.substr(0, shown_znode_bytes_max));
  object["hidden"] = hidden;
  object["cut_short"] = !hidden && content.data.size() > shown_znode_bytes_max;
  object["version"] = content.stat.version;
  object["ephemeral"] = content.stat.ephemeral_owner != no_zk_session;
  object["modified"] = content.stat.mtime;
  object["children"] = children;
  object["child_count"] = content.stat.child_count;
  return object;
}

}  // namespace

Task<ControlResponse> get_znode(Script& script, const ControlRequest& request) {
  const auto path = Query(request.path, {"path"}).required("path");
  const auto spec = co_await cluster_spec(script);
  if (!spec.voters.empty()) throw ClusterError("a cluster in KRaft mode has no znodes");
  if (spec.settings->membership.ensemble) throw ClusterError("the znodes are in a real ensemble; use its own tools");
  const Address emulator{zookeeper_node, Role::zookeeper};
  const ZkCall look{.request = {{zk::get_data(path), zk::get_children(path)}}};
  auto reply = co_await script.ask<ZkReply>(emulator, look, znode_timeout);
  if (!reply || reply->results.size() != 2) throw ClusterError("ZooKeeper does not answer");
  const auto& content = reply->results.front();
  if (content.error == ZkError::no_znode) throw ClusterError("there is no znode " + quote(path));
  if (!content.ok()) throw std::invalid_argument(quote(path) + " is not a znode's path, such as /brokers/ids/1");
  co_return respond(znode_json(path, content, std::move(reply->results.back().children)));
}

}  // namespace understudy
