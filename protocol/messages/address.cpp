#include "protocol/messages/address.hpp"

namespace understudy {

std::string node_name(NodeId node) {
  if (node == zookeeper_node) return "zookeeper";
  if (node == clients_node) return "clients";
  if (node == operator_node) return "cluster";
  return "broker:" + std::to_string(raw(node));
}

}  // namespace understudy
