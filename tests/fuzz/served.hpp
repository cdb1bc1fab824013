#pragma once

#include "tests/fuzz/targets.hpp"
#include "tests/support/simulated_cluster.hpp"

namespace understudy::fuzz {

// A simulated broker with a topic. Inputs build on each other's effects for a while, and then it starts afresh.
class Served {
 public:
  // Never destroyed: a static would outlive the thread's own buffers, which its replicas use.
  static Served& lasting(Properties settings) { return *new Served(std::move(settings)); }

  SimulatedCluster& cluster() {
    constexpr int inputs_per_cluster = 500;
    if (inputs_++ % inputs_per_cluster == 0) {
      cluster_.reset();
      cluster_ = std::make_unique<SimulatedCluster>(1, settings_);
      cluster_->create_topic("orders", {{1}});
      cluster_->run([this](Script& script) -> Task<> { spec_ = co_await cluster_spec(script); });
    }
    return *cluster_;
  }

  [[nodiscard]] const ClusterSpec& spec() const { return spec_; }

  // Whatever escapes an actor is thrown here.
  void send(const Endpoint& to, const std::vector<Bytes>& frames) {
    SimulatedCluster::Connection connection(*cluster_, to);
    for (const auto& frame : frames) {
      connection.send_frame({frame});
      std::ignore = connection.receive_frame(30ms);
    }
  }

 private:
  explicit Served(Properties settings) : settings_(std::move(settings)) {}

  Properties settings_;
  std::unique_ptr<SimulatedCluster> cluster_;
  ClusterSpec spec_;
  int inputs_ = 0;
};

}  // namespace understudy::fuzz
