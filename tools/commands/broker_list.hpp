#pragma once

#include <set>
#include <stdexcept>
#include <vector>

#include "actors/cluster/fault.hpp"
#include "runtime/text.hpp"

namespace understudy {

// Such as 3,1,2, or nothing. Throws std::invalid_argument.
[[nodiscard]] inline std::vector<NodeId> parse_broker_list(std::string_view text) {
  std::vector<NodeId> brokers;
  if (text.empty()) return brokers;
  for (const auto part : split(text, ',')) brokers.push_back(parse_broker_id(part));
  if (std::set(brokers.begin(), brokers.end()).size() < brokers.size()) {
    throw std::invalid_argument(quote(text) + " names a broker twice");
  }
  return brokers;
}

}  // namespace understudy
