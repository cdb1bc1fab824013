#include "tools/client/log_directories.hpp"

#include "protocol/kafka/cluster.hpp"
#include "protocol/kafka/replica_log_dirs.hpp"
#include "runtime/text.hpp"
#include "tools/client/admin.hpp"

namespace understudy::client {

Task<LogDirectories> describe_log_directories(Client& client, NodeId broker, std::set<TopicPartition> partitions,
                                              Instant deadline) {
  kafka::DescribeLogDirsRequest request;
  auto& topics = request.topics.emplace();
  for (const auto& partition : partitions) partitions_in(topics, partition).push_back(partition.index);
  const auto action = fmt::format("describe the log directories of broker {}", raw(broker));
  auto response = co_await client.call(broker, request);
  while (!response) {
    co_await client.back_off(action, deadline);
    co_await client.find_broker(broker, deadline);
    response = co_await client.call(broker, request);
  }
  LogDirectories directories;
  for (const auto& result : response->results) {
    directories.paths.insert(result.log_dir);
    for (const auto& topic : result.topics) {
      for (const auto& partition : topic.partitions) {
        (partition.is_future_key ? directories.future : directories.current)[{topic.name, partition.index}] =
            result.log_dir;
      }
    }
  }
  co_return directories;
}

Task<> move_to_log_directory(Client& client, NodeId broker, TopicPartition partition, std::string path,
                             Instant deadline) {
  const auto action = fmt::format("move {} to {} on broker {}", partition.text(), quote(path), raw(broker));
  kafka::AlterReplicaLogDirsRequest request;
  request.dirs.push_back({std::move(path), {{partition.topic, {partition.index}}}});
  while (true) {
    const auto response = co_await client.call(broker, request);
    if (response && response->results.size() == 1 && response->results.front().partitions.size() == 1) {
      const auto error = response->results.front().partitions.front().error_code;
      if (error == ErrorCode::none) co_return;
      client.note_problem(error_name(error));
      if (error != ErrorCode::replica_not_available) deadline = client.script().now();
    }
    co_await client.back_off(action, deadline);
    co_await client.find_broker(broker, deadline);
  }
}

}  // namespace understudy::client
