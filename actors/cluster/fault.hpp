// Faults as data: the same from the command line, the control API, a scenario file and C++.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/error_code.hpp"
#include "protocol/ids.hpp"
#include "runtime/time.hpp"

namespace understudy {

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
  enum class Kind : std::uint8_t {
    brokers,
    rack,
    controller,
    leader,
    follower,
    zookeeper,
    random,
    all,
    coordinator,
    clients,
    group,     // Only for `evict`.
    metadata,  // ZooKeeper, or every voter.
  };

  Kind kind = Kind::brokers;
  std::vector<NodeId> brokers;  // Or else controller nodes.
  std::string rack;
  PartitionName partition;  // Of a leader or a follower.
  std::string group;        // Of a coordinator too.

  [[nodiscard]] bool given() const { return kind != Kind::brokers || !brokers.empty(); }
  // What `parse_target` reads back.
  [[nodiscard]] std::string text() const;
  friend bool operator==(const Target&, const Target&) = default;
};

enum class FaultKind : std::uint8_t {
  kill,
  power_cut,
  start,
  isolate,
  stop,
  pause,
  cut,
  slow,
  hold,
  expire_session,
  disk,
  clock,
  error,
  delay,
  drop_response,
  disconnect,
  evict,
};

enum class FaultId : std::int64_t {};

// Each field after `kind` has a row in fault_options.cpp, which says what it means and which kinds take it.
struct Fault {
  FaultKind kind = FaultKind::kill;
  Target target;                     // Request faults and `disconnect` default to all.
  std::optional<Duration> duration;  // It then heals by itself.
  bool wipe = false;
  bool lose_all = false;

  Target peer;  // The other end of cut, slow and hold. A hold is on what goes from `target` to `peer`.
  bool one_way = false;
  std::optional<Duration> delay;  // Of a slow link or disk.
  std::optional<Duration> jitter;
  std::optional<std::int64_t> bandwidth;  // Bytes a second.
  std::optional<std::string> message;     // A type, such as LeaderAndIsr.

  // A disk fault is exactly one of these four.
  bool full = false;
  bool fail = false;
  bool slow = false;
  bool corrupt = false;
  std::optional<std::string> directory;

  std::optional<Duration> skew;

  std::optional<std::string> api;  // Such as Produce.
  std::optional<ErrorCode> code;
  std::optional<Duration> by;
  std::optional<std::string> topic;
  std::optional<std::int32_t> partition;
  std::optional<std::string> group;
  std::optional<std::string> client_id;
  std::optional<std::int64_t> after;
  std::optional<std::int64_t> count;

  friend bool operator==(const Fault&, const Fault&) = default;
};

struct AppliedFault {
  FaultId id{};
  FaultKind kind = FaultKind::kill;
  std::vector<NodeId> nodes;  // What the target meant, in order. `clients` is clients_node.
  std::vector<NodeId> peers;  // What the peer meant.
  Fault fault;                // As it was given.
  // The nodes, messages, disk calls, clock readings, requests, connections or members that it has struck.
  std::int64_t fired = 0;
  Duration began{};               // Since the cluster started.
  std::optional<Duration> ended;  // For a fault that does not last, the same as `began`.
  bool discarded = false;         // Its heal lost what it held.
  bool overtaken = false;         // It ended with no heal: its nodes were started by a later fault, or removed.

  [[nodiscard]] bool in_force() const { return !ended; }
  // The fault, with each target that had a choice, such as `random` or `controller`, replaced by the brokers it meant.
  [[nodiscard]] Fault pinned() const;
  // Such as "kill broker:2 --for 5s": the pinned fault's command line, without its first word.
  [[nodiscard]] std::string text() const;
};

// These six throw std::invalid_argument, with a message for the user.
[[nodiscard]] NodeId parse_broker_id(std::string_view text);
// What `node_name` gives: broker:2, controller:101, zookeeper or clients.
[[nodiscard]] NodeId parse_node_name(std::string_view text);
[[nodiscard]] PartitionName parse_partition_name(std::string_view text);
[[nodiscard]] Target parse_target(std::string_view text);
[[nodiscard]] FaultKind parse_fault_kind(std::string_view text);
void check_options(const Fault& fault);

[[nodiscard]] std::string_view fault_name(FaultKind kind);
// "once", or "3 times".
[[nodiscard]] std::string times_text(std::int64_t fired);

// The command that gives the fault, without the program's name: {"fault", "kill", "broker:2", "--for", "5s"}.
[[nodiscard]] std::vector<std::string> fault_words(const Fault& fault);
// The same on one line, quoted as for a shell.
[[nodiscard]] std::string fault_line(const Fault& fault);

// False for start, expire-session, disconnect and evict, which strike once and leave nothing to heal.
[[nodiscard]] bool lasts(FaultKind kind);
// Whether connections carry it out: error, delay, drop-response, and a hold to or from clients.
[[nodiscard]] bool strikes_requests(const Fault& fault);

}  // namespace understudy
