#pragma once

#include <memory>
#include <string>

#include "tools/commands/command.hpp"

namespace understudy {

class Observer;
class Runtime;

// What runs in a cluster's process and decides how long the cluster lasts.
class Guest {
 public:
  struct Welcome {
    Runtime& runtime;
    std::vector<std::string> environment;  // NAME=VALUE, by which commands find the cluster and get in.
  };

  virtual ~Guest() = default;

  [[nodiscard]] virtual Observer& observer() = 0;
  // Starts once the cluster is ready. The cluster stops when it returns, and `down` cancels it.
  virtual Task<> visit(Script& script, const Welcome& welcome) = 0;
};

// `up` for a guest: ephemeral, quiet, on free ports unless told otherwise, and leaving signals to the guest.
[[nodiscard]] std::unique_ptr<Command> make_host(Guest& guest);

}  // namespace understudy
