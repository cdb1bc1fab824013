#include "protocol/messages/address.hpp"

namespace understudy {

std::string node_name(NodeId node) {
  if (node == zookeeper_node) return "zookeeper";
  if (node == clients_node) return "clients";
  if (node == operator_node) return "cluster";
  return (is_controller_node(node) ? "controller:" : "broker:") + std::to_string(shown_id(node));
}

}  // namespace understudy
