#pragma once

#include <atomic>
#include <memory>

#include "protocol/ids.hpp"

namespace understudy {

class NodeJobs;

// One incarnation of a node. Every delivery, timer, job and effect passes its gate, `alive`.
struct Life {
  NodeId node;
  Incarnation incarnation;
  NodeJobs& jobs;
  std::atomic<bool> alive = true;
};

using SharedLife = std::shared_ptr<Life>;

}  // namespace understudy
