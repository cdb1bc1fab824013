// Faults as data: the same from the command line, the control API and C++.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/ids.hpp"
#include "runtime/time.hpp"

namespace understudy {

class Random;
struct ClusterStatus;

// A well-formed request that the cluster, as it now is, cannot carry out. The message is for the user.
class ClusterError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// As users write it: orders-0.
struct PartitionName {
  std::string topic;
  std::int32_t index = 0;

  [[nodiscard]] std::string text() const { return topic + "-" + std::to_string(index); }
  friend auto operator<=>(const PartitionName&, const PartitionName&) = default;
};

struct Target {
  enum class Kind : std::uint8_t { brokers, rack, controller, leader, follower, zookeeper, random, all };

  Kind kind = Kind::brokers;
  std::vector<NodeId> brokers;
  std::string rack;
  PartitionName partition;  // Of a leader or a follower.
};

enum class FaultKind : std::uint8_t { kill, power_cut, start, isolate };
enum class FaultId : std::int64_t {};

struct Fault {
  FaultKind kind = FaultKind::kill;
  Target target;
  std::optional<Duration> duration;  // It then heals by itself.
  bool wipe = false;                 // For `start`.
};

struct AppliedFault {
  FaultId id{};
  FaultKind kind = FaultKind::kill;
  std::vector<NodeId> nodes;
};

// These five throw std::invalid_argument, with a message for the user.
[[nodiscard]] NodeId parse_broker_id(std::string_view text);
[[nodiscard]] PartitionName parse_partition_name(std::string_view text);
[[nodiscard]] Target parse_target(std::string_view text);
[[nodiscard]] FaultKind parse_fault_kind(std::string_view text);
void check_options(const Fault& fault);

[[nodiscard]] std::string_view fault_name(FaultKind kind);

// Whether only the controller can say which nodes the target means.
[[nodiscard]] bool needs_controller(const Target& target);

// The nodes that the fault would hit, in order and at least one. Throws ClusterError.
[[nodiscard]] std::vector<NodeId> resolve_target(const Fault& fault, const ClusterStatus& status, Random& random);

}  // namespace understudy
