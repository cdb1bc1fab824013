#pragma once

#include <string>

#include "runtime/context.hpp"
#include "runtime/log/log_store.hpp"

namespace understudy {

struct ReplicaOptions {
  std::string topic;
  SharedSettings settings;
  std::shared_ptr<const TopicSettings> topic_settings;
  RecoveredLog log;
  std::size_t directory = 0;
  bool healing = false;  // Its log has just been cut at a bad batch.
};

// The actor for one partition replica. It has no role until its first ReplicaRole.
[[nodiscard]] MachineFactory replica_actor(ReplicaOptions options);

}  // namespace understudy
