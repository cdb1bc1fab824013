#pragma once

#include <optional>
#include <stdexcept>
#include <string>

#include "protocol/ids.hpp"

namespace understudy::simulation {

// What a checker throws. It ends the run at the step that broke the rule.
class BrokenInvariant : public std::logic_error {
 public:
  BrokenInvariant(const char* invariant, const std::string& detail, std::optional<PartitionId> partition = {})
      : std::logic_error(detail), invariant_(invariant), partition_(partition) {}

  [[nodiscard]] const char* invariant() const { return invariant_; }
  [[nodiscard]] const std::optional<PartitionId>& partition() const { return partition_; }

 private:
  const char* invariant_;
  std::optional<PartitionId> partition_;
};

}  // namespace understudy::simulation
