// A Kafka client that never blocks. It speaks the wire protocol, so it works with any Kafka, live or simulated.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tools/client/connection.hpp"

namespace understudy::client {

struct TopicPartition {
  std::string topic;
  std::int32_t index = 0;

  [[nodiscard]] std::string text() const { return topic + "-" + std::to_string(index); }
  friend auto operator<=>(const TopicPartition&, const TopicPartition&) = default;
};

struct Leader {
  NodeId broker = no_node;
  LeaderEpoch epoch = no_leader_epoch;
};

struct TopicMetadata {
  TopicId id;
  ErrorCode error = ErrorCode::none;  // From the last answer. The rest is from the last good one.
  std::vector<Leader> leaders;        // By partition.
};

// The error's name, and its message if it has one.
[[nodiscard]] std::string describe(const Failure& failure);

// Connections and cached metadata. It must outlive the tasks that use it.
class Client {
 public:
  Client(Script& script, ClientOptions options);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  [[nodiscard]] Script& script() { return script_; }
  [[nodiscard]] const ClientOptions& options() const { return options_; }

  // Gives null if it failed. For no_node it takes the servers in turn, on connections that carry no records.
  Task<std::shared_ptr<Connection>> connect(NodeId broker);

  // One attempt. Gives nothing if the broker could not be reached or did not answer. `request` must outlive the task.
  template <class Request>
  Task<std::optional<typename Request::Response>> call(NodeId broker, const Request& request,
                                                       Duration broker_wait = {}) {
    const std::shared_ptr<Connection> connection = co_await connect(broker);
    if (!connection) co_return std::nullopt;
    auto response = co_await connection->call(request, broker_wait);
    if (!response) note_problem(connection->problem());
    co_return response;
  }

  // One attempt to bring the brokers and these topics up to date. Gives false if no server answered.
  Task<bool> refresh(std::vector<std::string> topics);
  // Asks each server in turn until one names the broker. One that has lost its session is named only by itself. Throws
  // ClientError.
  Task<> find_broker(NodeId broker, Instant deadline);
  // Refreshes until the topic has partitions. Throws ClientError, sooner if the brokers have said for
  // `absence_patience` that there is no such topic.
  Task<TopicMetadata> await_topic(std::string name, Instant deadline, Duration absence_patience = forever);
  // Pauses before a retry. Past the deadline, throws ClientError saying that `action` failed, and why.
  Task<> back_off(std::string action, Instant deadline);

  [[nodiscard]] const TopicMetadata& topic(const std::string& name) { return topics_[name]; }
  [[nodiscard]] Leader leader(const TopicPartition& partition);
  [[nodiscard]] bool knows(NodeId broker) const { return brokers_.contains(broker); }
  [[nodiscard]] NodeId controller() const { return controller_; }
  [[nodiscard]] Instant refreshed_at() const { return refreshed_at_; }
  // The topic is known to be deleted, so a broker that still names it is out of date.
  void retire(TopicId topic);

  // The last thing that went wrong, to explain a timeout.
  [[nodiscard]] const std::string& problem() const { return problem_; }
  void note_problem(std::string problem);

 private:
  Task<std::shared_ptr<Connection>> open(Endpoint endpoint, std::shared_ptr<Connection>& slot);

  Script& script_;
  ClientOptions options_;
  std::vector<Endpoint> servers_;
  std::size_t next_server_ = 0;
  std::map<NodeId, Endpoint> brokers_;  // Every one ever named.
  std::map<Endpoint, std::shared_ptr<Connection>> server_connections_;
  std::map<Endpoint, std::shared_ptr<Connection>> broker_connections_;
  std::map<std::string, TopicMetadata> topics_;
  std::set<TopicId> retired_;
  NodeId controller_ = no_node;
  Instant refreshed_at_;
  std::string problem_;
};

}  // namespace understudy::client
