// The world that nodes live in, and the handles by which the cluster actor starts and breaks them.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "runtime/context.hpp"
#include "runtime/gateway_options.hpp"

namespace understudy {

class Recorder;

struct FaultRule;  // runtime/fault_rule.hpp

enum class Death : std::uint8_t {
  kill,             // Memory is gone and written files are kept.
  power_cut,        // Unsynced bytes may be gone too.
  worst_power_cut,  // They are all gone.
};

// Call it before `run`, or from an actor of the operator's node. Only `post` and `quit` may come from other threads.
class Runtime {
 public:
  virtual ~Runtime() = default;

  // Binds the port on `host` until the runtime is destroyed, and gives its number; 0 picks a free one. It refuses
  // connections while no node listens. "localhost" binds both loopback addresses. Throws std::system_error.
  virtual std::int32_t reserve_port(const std::string& host, std::int32_t port) = 0;
  // No node may be listening on it.
  virtual void release_port(std::int32_t port) = 0;

  // Begins a new incarnation, with `first` as its actor at `role`. Its jobs wait for the last incarnation's.
  virtual Incarnation start_node(NodeId node, Role role, MachineFactory first) = 0;
  // In force when it returns: the node handles nothing more. A power cut may also strike a node that is already dead.
  virtual void stop_node(NodeId node, Death death) = 0;
  // Empties a stopped node's directory.
  virtual void wipe_disk(NodeId node) = 0;

  // Stalls messages from one node to another. Cuts add up: each needs its own `mend`.
  virtual void cut(NodeId from, NodeId to) = 0;
  virtual void mend(NodeId from, NodeId to) = 0;
  // Loses what is in flight between two nodes, and tells them.
  virtual void reset_link(NodeId one, NodeId other) = 0;

  // Both are in force on return. Rules overlap, and outlive their nodes' restarts. `discard` loses what the rule holds.
  virtual void impose(const std::shared_ptr<FaultRule>& rule) = 0;
  virtual void lift(const std::shared_ptr<FaultRule>& rule, bool discard) = 0;

  // The rules for faults that strike clients' requests.
  [[nodiscard]] virtual RequestFaults& request_faults() = 0;

  // What has happened so far. Any thread may read it, also after the run.
  [[nodiscard]] virtual Recorder& recorder() = 0;

  // Sends a message from outside any actor. It cannot be answered.
  virtual void post(const Address& to, Message message) = 0;

  // Runs on the calling thread until `quit`, or in a simulation until nothing is left to do. An exception that escapes
  // an actor or a job ends the run and is thrown here.
  virtual void run() = 0;
  virtual void quit() = 0;
};

struct LiveOptions {
  int loops = 1;
  std::filesystem::path data_directory;  // Holds broker-1, zookeeper and so on. May be empty if no node runs a job.
  bool really_sync = true;               // Otherwise syncs are only tracked, for power cuts.
  LogLevel log_level = LogLevel::info;
  bool json_logs = false;
  Observer* observer = nullptr;
  // Called on the first loop for SIGINT and SIGTERM. If empty, signals keep their default action.
  std::function<void()> on_signal;
  std::size_t client_bytes_max = std::size_t{256} << 20;  // For requests and unsent replies, on all the loops.
  std::optional<GatewayOptions> gateway;                  // For one node of a distributed cluster.
};

[[nodiscard]] std::unique_ptr<Runtime> make_live_runtime(LiveOptions options);

// The name of a node's directory under the data directory.
[[nodiscard]] std::string node_directory_name(NodeId node);

struct SimulatedOptions {
  std::uint64_t seed = 0;
  bool pack_messages = false;  // Passes every message between nodes through msgpack.
  LogLevel log_level = LogLevel::off;
  Observer* observer = nullptr;
};

// One thread, a virtual clock, and a network and disks in memory. The seed picks every order and delay.
class SimulatedRuntime : public virtual Runtime {
 public:
  [[nodiscard]] virtual Duration elapsed() const = 0;
  // Covers each message handled: when, by whom, and of what type; and the bytes of each frame.
  [[nodiscard]] virtual std::uint64_t trace_hash() const = 0;
  // Runs until `done`, which is asked after each step, or until `limit` has passed. Gives `done`'s last answer.
  virtual bool run_until(const std::function<bool()>& done, Duration limit) = 0;
  // A node's files, for tests that read or damage them.
  [[nodiscard]] virtual FileSystem& files(NodeId node) = 0;
};

[[nodiscard]] std::unique_ptr<SimulatedRuntime> make_simulated_runtime(const SimulatedOptions& options);

}  // namespace understudy
