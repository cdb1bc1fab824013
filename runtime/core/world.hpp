#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "runtime/core/gateway.hpp"
#include "runtime/core/logger.hpp"
#include "runtime/core/loop.hpp"
#include "runtime/core/node_jobs.hpp"
#include "runtime/observer.hpp"
#include "runtime/request_faults.hpp"
#include "runtime/runtime.hpp"

namespace understudy {

// The lives of nodes and the faults between them: all that the live and simulated runtimes do alike.
class World : public virtual Runtime, public Executor {
 public:
  World(LogLevel log_level, Logger::Format format, Observer* observer);

  Incarnation start_node(NodeId node, Role role, MachineFactory first) final;
  void stop_node(NodeId node, Death death) final;
  void wipe_disk(NodeId node) final;
  void cut(NodeId from, NodeId to) final;
  void mend(NodeId from, NodeId to) final;
  void reset_link(NodeId one, NodeId other) final;
  [[nodiscard]] RequestFaults& request_faults() final { return request_faults_; }
  void impose(const SharedFaultRule& rule) final;
  void lift(const SharedFaultRule& rule, bool discard) final;
  void post(const Address& to, Message message) final;

  void after(Duration delay, std::function<void()> work) final;
  void fail(std::exception_ptr failure) final;
  [[nodiscard]] bool has_failed() const { return failed_; }

  // A partition's replicas share a loop, connections are spread over all, and the other actors are on the first.
  [[nodiscard]] Loop& loop_of(const Address& address);
  [[nodiscard]] Loop& first_loop() { return *loops_.front(); }
  [[nodiscard]] Observer& observer() { return *observer_; }
  [[nodiscard]] Recorder& recorder() final { return *recorder_; }
  [[nodiscard]] Logger& logger() { return logger_; }

  [[nodiscard]] bool is_remote(NodeId node) const { return gateway_ && node != home_ && node != operator_node; }
  [[nodiscard]] Gateway& gateway() { return *gateway_; }

  // Called for each message between nodes.
  virtual void on_wire(Message& /*message*/) {}

 protected:
  [[nodiscard]] virtual std::unique_ptr<FileSystem> make_file_system(NodeId node) = 0;
  // How many more writes a dying node's running jobs make.
  [[nodiscard]] virtual int writes_before_death() { return 0; }

  [[nodiscard]] NodeJobs& jobs_of(NodeId node);
  void rethrow_failure();

  // From then on, every node but `options.card`'s and the operator's is in another process.
  void open_gateway(const GatewayOptions& options);
  // Its thread posts to the loops, so it must go before they do.
  void close_gateway() { gateway_.reset(); }

  ActorSystem actor_system_;
  std::vector<Loop*> loops_;

 private:
  void on_every_loop(const std::function<void(Loop&)>& action);
  void tell(NodeId node, LinkReset reset);
  void tell_peers(const Life& life, LinkReset::Cause cause);

  Logger logger_;
  RequestFaults request_faults_{[this](const Address& to, Message message) { post(to, std::move(message)); }};
  std::shared_ptr<Recorder> recorder_;
  std::shared_ptr<Observer> observer_;  // The recorder, and the one in the runtime's options if there is one.
  std::map<NodeId, std::unique_ptr<NodeJobs>> jobs_;
  std::map<NodeId, SharedLife> lives_;
  Incarnation last_incarnation_ = any_incarnation;
  std::unique_ptr<Gateway> gateway_;
  NodeId home_ = no_node;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
  std::atomic<bool> failed_ = false;
};

}  // namespace understudy
