// Which of a broker's log directories holds each replica. The functions throw ClientError.
#pragma once

#include "tools/client/client.hpp"

namespace understudy::client {

struct LogDirectories {
  std::set<std::string> paths;
  std::map<TopicPartition, std::string> current;
  std::map<TopicPartition, std::string> future;  // Of the replicas that are moving between directories.
};

Task<LogDirectories> describe_log_directories(Client& client, NodeId broker, std::set<TopicPartition> partitions,
                                              Instant deadline);

// Waits for the broker to be given the replica, as it soon is after a reassignment starts.
Task<> move_to_log_directory(Client& client, NodeId broker, TopicPartition partition, std::string path,
                             Instant deadline);

}  // namespace understudy::client
