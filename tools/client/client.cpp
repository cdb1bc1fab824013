#include "tools/client/client.hpp"

#include <algorithm>

#include "protocol/kafka/cluster.hpp"
#include "runtime/text.hpp"

namespace understudy::client {

namespace {

// Brokers answer from their own copies, so an answer can be older than the last.
void update(TopicMetadata& cached, const kafka::MetadataResponse::Topic& topic) {
  cached.error = topic.error_code;
  if (topic.error_code != ErrorCode::none) return;
  if (std::exchange(cached.id, topic.topic_id) != topic.topic_id) cached.leaders.clear();
  cached.leaders.resize(std::max(cached.leaders.size(), topic.partitions.size()));
  for (const auto& partition : topic.partitions) {
    if (partition.index < 0 || partition.index >= std::ssize(cached.leaders)) continue;
    auto& leader = cached.leaders[static_cast<std::size_t>(partition.index)];
    if (partition.leader_epoch >= leader.epoch) leader = {partition.leader_id, partition.leader_epoch};
  }
}

}  // namespace

std::string describe(const Failure& failure) {
  return error_name(failure.code) + (failure.message.empty() ? "" : ": " + printable(failure.message));
}

Client::Client(Script& script, ClientOptions options)
    : script_(script), options_(std::move(options)), servers_(options_.bootstrap), brokers_(options_.brokers) {
  INVARIANT(!servers_.empty());
}

Task<std::shared_ptr<Connection>> Client::open(Endpoint endpoint, std::shared_ptr<Connection>& slot) {
  if (!slot || !slot->is_open()) slot = std::make_shared<Connection>(script_, std::move(endpoint), options_);
  auto connection = slot;
  const bool ready = co_await connection->negotiate();
  if (ready) co_return connection;
  note_problem(connection->problem());
  co_return nullptr;
}

Task<std::shared_ptr<Connection>> Client::connect(NodeId broker) {
  if (broker == no_node) {
    for (auto tries = servers_.size(); tries > 0; --tries) {
      const auto server = servers_[next_server_++ % servers_.size()];
      auto connection = co_await open(server, server_connections_[server]);
      if (connection) co_return connection;
    }
    co_return nullptr;
  }
  const auto known = brokers_.find(broker);
  if (known != brokers_.end()) co_return co_await open(known->second, broker_connections_[known->second]);
  note_problem(fmt::format("the cluster names no broker {}", raw(broker)));
  co_return nullptr;
}

Task<bool> Client::refresh(std::vector<std::string> topics) {
  kafka::MetadataRequest request;
  request.allow_auto_topic_creation = options_.auto_create_topics;
  request.topics.emplace();
  for (auto& name : topics) request.topics->push_back({.name = std::move(name)});
  const auto response = co_await call(no_node, request);
  if (!response) co_return false;
  refreshed_at_ = script_.now();
  controller_ = response->controller_id;
  for (const auto& broker : response->brokers) {
    const auto& endpoint = brokers_[broker.node_id] = {broker.host, broker.port};
    if (std::ranges::find(servers_, endpoint) == servers_.end()) servers_.push_back(endpoint);
  }
  for (const auto& topic : response->topics) {
    if (topic.name && !retired_.contains(topic.topic_id)) update(topics_[*topic.name], topic);
  }
  co_return true;
}

Task<> Client::find_broker(NodeId broker, Instant deadline) {
  const std::vector<std::string> no_topics;
  for (std::size_t asked = 0; !brokers_.contains(broker); ++asked) {
    if (asked >= servers_.size()) {
      if (!brokers_.empty()) note_problem("no running broker names it");
      co_await back_off(fmt::format("find broker {}", raw(broker)), deadline);
    }
    co_await refresh(no_topics);
  }
}

Task<TopicMetadata> Client::await_topic(std::string name, Instant deadline, Duration absence_patience) {
  const std::vector<std::string> names(1, name);
  std::optional<Instant> absent_since;
  while (true) {
    const bool answered = co_await refresh(names);
    const auto& cached = topic(name);
    if (!cached.leaders.empty()) co_return cached;
    if (answered) {
      note_problem(error_name(cached.error));
      if (cached.error != ErrorCode::none && !is_retriable(cached.error)) deadline = script_.now();
      if (cached.error == ErrorCode::unknown_topic_or_partition) {
        if (!absent_since) absent_since = script_.now();
        if (script_.now() - *absent_since >= absence_patience) deadline = script_.now();
      }
    }
    co_await back_off("find topic " + quote(name), deadline);
  }
}

Task<> Client::back_off(std::string action, Instant deadline) {
  if (script_.now() >= deadline) {
    const bool may_need_login = brokers_.empty() && problem_.ends_with("closed the connection");
    throw ClientError(fmt::format(
        "could not {}: {}{}", action, problem_,
        may_need_login ? "; if it uses TLS or SASL, give the settings for that with --command-config FILE" : ""));
  }
  co_await script_.sleep(options_.retry_backoff);
}

void Client::note_problem(std::string problem) {
  problem_ = std::move(problem);
  script_.context().log(LogLevel::debug, "{}: {}", options_.client_id, problem_);
}

Leader Client::leader(const TopicPartition& partition) {
  const auto& leaders = topic(partition.topic).leaders;
  const auto index = static_cast<std::size_t>(partition.index);
  return index < leaders.size() ? leaders[index] : Leader{};
}

void Client::retire(TopicId topic) {
  if (topic.is_zero()) return;
  retired_.insert(topic);
  for (auto& [name, cached] : topics_) {
    if (cached.id == topic) cached = {};
  }
}

}  // namespace understudy::client
