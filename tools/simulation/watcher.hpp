#pragma once

#include <string>

#include "runtime/script/script.hpp"

namespace understudy::simulation {

// Follows a scenario or a seed step by step. To leave the run as it would have been, it must neither suspend nor send.
class Watcher {
 public:
  virtual ~Watcher() = default;
  // `line` is 0 for a step that is no line of a file.
  virtual Task<> stepped(Script& script, int line, std::string text, std::string output) = 0;
};

}  // namespace understudy::simulation
