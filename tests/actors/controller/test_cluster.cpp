#include "tests/actors/controller/test_cluster.hpp"

#include "actors/zookeeper/node.hpp"
#include "tests/support/puppet.hpp"

namespace understudy {

TestCluster::TestCluster(std::uint64_t seed, bool kill_ends_session, Profile profile, const Properties& given)
    : random_(seed) {
  auto settings = make_settings(Profile::fast, 3, given);
  // Its rules for elections, without its timeouts.
  settings.profile = profile;
  settings.kill_ends_session = kill_ends_session;
  settings_ = std::make_shared<Settings>(std::move(settings));
  runtime = make_simulated_runtime({.seed = seed, .pack_messages = seed % 2 == 1, .observer = this});
  runtime->start_node(operator_node, Role::cluster,
                      Puppet::factory(operator_, [this](Message& message, const Sender& sender) {
                        if (const auto* failed = message.get_if<NodeFailed>()) failures.push_back(failed->reason);
                        if (sender.tag != 0) replies[sender.tag] = std::move(message);
                      }));
  for (const auto broker : ids({1, 2, 3})) wipe(broker);
  start({zookeeper_node, NodeId{1}, NodeId{2}, NodeId{3}});
  settle();
}

void TestCluster::start(const std::vector<NodeId>& nodes) {
  auto together = nodes;
  if (std::erase(together, zookeeper_node) > 0) {
    auto running = ids({1, 2, 3});
    std::erase_if(running, [this](NodeId id) { return !runs(id); });
    runtime->start_node(zookeeper_node, Role::zookeeper, zookeeper_node_actor(settings_, running));
    zookeeper_runs_ = true;
  }
  for (const auto id : together) {
    brokers[id].running = true;
    runtime->start_node(id, Role::broker, [this, id, together](Context& context) {
      brokers[id].context = &context;
      join_cluster(context, settings_, brokers[id].disk, together);
      return std::make_unique<Puppet>([this, id](Message& message, const Sender& from) { receive(id, message, from); });
    });
  }
}

void TestCluster::stop(NodeId node, Death death) {
  runtime->stop_node(node, death);
  if (node == zookeeper_node) {
    zookeeper_runs_ = false;
  } else {
    brokers[node] = {.disk = brokers[node].disk, .logs = brokers[node].logs};
  }
}

void TestCluster::restart_all() {
  const std::vector all{zookeeper_node, NodeId{1}, NodeId{2}, NodeId{3}};
  for (const auto node : all) {
    if (runs(node)) stop(node, Death::power_cut);
  }
  start(all);
}

void TestCluster::wipe(NodeId broker) { brokers[broker] = {.disk = {.directory_id = random_.uuid()}}; }

void TestCluster::isolate(NodeId node, bool isolated) {
  const auto change = isolated ? &Runtime::cut : &Runtime::mend;
  for (const auto other : {zookeeper_node, NodeId{1}, NodeId{2}, NodeId{3}}) {
    if (other == node) continue;
    (*runtime.*change)(node, other);
    (*runtime.*change)(other, node);
  }
}

bool TestCluster::runs(NodeId node) const {
  return node == zookeeper_node ? zookeeper_runs_ : brokers.at(node).running;
}

void TestCluster::pass(Duration duration) {
  runtime->run_until([] { return false; }, duration);
}

ControllerView TestCluster::settle() {
  for (const auto deadline = runtime->elapsed() + 20s; runtime->elapsed() < deadline;) {
    pass(20ms);
    if (controllers.empty() || !runs(controller())) continue;
    const auto view = await<ControllerView>(send({controller(), Role::controller}, DescribeController{}));
    if (view && agrees(*view)) return *view;
  }
  throw std::runtime_error("the cluster did not settle");
}

bool TestCluster::agrees(const ControllerView& view) const {
  std::size_t running = 0;
  for (const auto& [id, broker] : brokers) {
    if (!broker.running) continue;
    ++running;
    const auto live = std::ranges::find(view.live_brokers, id, &BrokerInfo::id);
    if (live == view.live_brokers.end() || live->epoch != broker.epoch) return false;
    if (broker.last_stamp.broker_epoch != broker.epoch || broker.last_stamp.controller_epoch != view.epoch)
      return false;
    std::size_t hosted = 0;
    for (const auto& state : view.partitions) {
      if (!broker.metadata.contains(state.id) || summary(broker.metadata.at(state.id)) != summary(state)) return false;
      if (broker.metadata.at(state.id).replicas != state.replicas) return false;
      if (!has_broker(state.replicas, id)) continue;
      ++hosted;
      if (!broker.logs.contains(state.id) || broker.logs.at(state.id).leader_epoch != state.leader_epoch) return false;
    }
    if (broker.logs.size() != hosted || broker.metadata.size() != view.partitions.size()) return false;
  }
  return view.active && view.live_brokers.size() == running;
}

Tag TestCluster::send(const Address& to, Message request, NodeId from) {
  (from == operator_node ? operator_ : brokers.at(from).context)->send(to, std::move(request), ++last_tag_);
  return last_tag_;
}

PartitionId TestCluster::create_on(const std::string& name, const std::vector<NodeId>& replicas) {
  const auto result = serve(kafka::CreateTopicsRequest{{{.name = name, .assignments = {{0, replicas}}}}});
  EXPECT_EQ(result.error_code, ErrorCode::none);
  return {result.topic_id, 0};
}

ZkResult TestCluster::zookeeper(NodeId broker, ZkOp op) {
  const auto tag = send({broker, Role::registrar}, ZkRequest{{std::move(op)}}, broker);
  return await<SessionAnswer>(tag).value().outcome.value().front();
}

void TestCluster::partition_changed(const PartitionState& state, bool unclean) {
  const auto [entry, added] = history_.try_emplace({state.id, state.partition_epoch}, state);
  EXPECT_EQ(summary(entry->second), summary(state)) << "two states share a partition epoch";
  EXPECT_TRUE(state.leader == no_node || has_broker(state.isr, state.leader));
  EXPECT_TRUE(without(state.isr, state.replicas).empty());
  if (const auto before = history_.find({state.id, PartitionEpoch{raw(state.partition_epoch) - 1}});
      added && before != history_.end()) {
    const auto& old = before->second;
    EXPECT_GE(state.leader_epoch, state.leader == old.leader ? old.leader_epoch : successor(old.leader_epoch));
    EXPECT_TRUE(state.leader == no_node || unclean || has_broker(old.isr, state.leader));
  }
  if (auto& last = newest[state.id]; state.partition_epoch >= last.partition_epoch) last = state;
}

void TestCluster::controller_elected(NodeId broker, ControllerEpoch epoch) {
  EXPECT_TRUE(controllers.emplace(epoch, broker).second) << "two controllers in epoch " << raw(epoch);
}

void TestCluster::receive(NodeId id, Message& message, const Sender& sender) {
  auto& broker = brokers.at(id);
  const auto on_command = [&](const auto& command) {
    const auto stamp = command.stamp;
    if (stamp.broker_epoch > broker.epoch) return broker.early.push_back(std::move(message));
    if (stamp.broker_epoch < broker.epoch || stamp.controller_epoch < broker.last_stamp.controller_epoch) return;
    EXPECT_EQ(controllers.at(stamp.controller_epoch), stamp.controller);
    broker.last_stamp = stamp;
    obey(id, command);
  };
  if (message.visit<LeaderAndIsr, UpdateMetadata, StopReplica>(on_command)) return;
  if (const auto* registered = message.get_if<Registered>()) {
    EXPECT_GT(registered->epoch, broker.epoch);
    broker.epoch = registered->epoch;
    broker.disk.cluster_id = registered->cluster_id;
    for (auto& command : std::exchange(broker.early, {})) receive(id, command, {});
  } else if (const auto* refused = message.get_if<RegistrationRefused>()) {
    broker.refusal = refused->reason;
  } else {
    replies[sender.tag] = std::move(message);
  }
}

void TestCluster::obey(NodeId id, const LeaderAndIsr& command) {
  auto& broker = brokers.at(id);
  auto before = command.full ? std::exchange(broker.logs, {}) : broker.logs;
  for (const auto& state : command.partitions) {
    if (state.leader_epoch != no_leader_epoch) {
      EXPECT_TRUE(history_.contains({state.id, state.partition_epoch})) << "a command ahead of the store";
    }
    if (before.contains(state.id)) EXPECT_GE(state.leader_epoch, before[state.id].leader_epoch);
    if (state.leader == id) {
      const auto holder = leaderships_.try_emplace({state.id, state.leader_epoch}, broker.epoch).first->second;
      EXPECT_EQ(holder, broker.epoch) << "two registrations lead in one epoch";
    }
    broker.logs[state.id] = state;
  }
  if (command.full && !broker.disk.damaged.empty()) {
    broker.disk.damaged.clear();
    broker.context->send(broker.context->local(Role::registrar), DamageHandled{});
  }
}

void TestCluster::obey(NodeId id, const UpdateMetadata& command) {
  auto& metadata = brokers.at(id).metadata;
  if (command.full) metadata.clear();
  for (const auto& state : command.partitions) metadata[state.id] = state;
  for (const auto& topic : command.deleted_topics) {
    std::erase_if(metadata, [&topic](const auto& entry) { return entry.first.topic == topic; });
  }
}

void TestCluster::obey(NodeId id, const StopReplica& command) {
  auto& broker = brokers.at(id);
  for (const auto& partition : command.partitions) broker.logs.erase(partition);
  broker.context->send({command.stamp.controller, Role::controller}, ReplicasStopped{command.partitions});
}

}  // namespace understudy
