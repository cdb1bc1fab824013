// A look at a data directory before any node opens it, so that a refusal leaves every node's files as they were.
#pragma once

#include "runtime/disk/file_system.hpp"

namespace understudy {

struct StorageSurvey {
  bool has_registered_broker = false;  // So the cluster's metadata was stored once.
};

// Changes nothing. Throws NewerFormat. What is damaged or cannot be read is left for its node to report.
[[nodiscard]] StorageSurvey survey_storage(FileSystem& data);

}  // namespace understudy
