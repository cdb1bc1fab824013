// AlterReplicaLogDirs (key 34). The rollback file of kafka-reassign-partitions names each replica's directory, so the
// tool asks for that one. A replica that is already there succeeds. Unlike in Kafka, none is moved between directories:
// that earns POLICY_VIOLATION.
#include "protocol/kafka/replica_log_dirs.hpp"

#include <algorithm>

#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/routing.hpp"
#include "actors/broker/store.hpp"
#include "runtime/settings/log_directories.hpp"

namespace understudy {
namespace {

using kafka::AlterReplicaLogDirsRequest;
using kafka::AlterReplicaLogDirsResponse;

struct Wish {
  std::shared_ptr<const std::string> path;
  std::size_t topic = 0;  // These two say where its result is in the response.
  std::size_t partition = 0;
  bool is_held = false;
};

void serve_alter_replica_log_dirs(Call& call, AlterReplicaLogDirsRequest request) {
  auto& gathered = call.keep<Gathered<AlterReplicaLogDirsResponse>>(call);
  auto& results = gathered.response.results;
  const auto view = call.view();
  const auto broker = call.context().node();
  const auto wishes = std::make_shared<std::vector<Wish>>();
  MeasureLogs held;
  for (const auto& directory : request.dirs) {
    const auto path = std::make_shared<const std::string>(directory.path);
    for (const auto& [name, indexes] : directory.topics) {
      const auto* topic = view->topic(name);
      auto& partitions = results.emplace_back(AlterReplicaLogDirsResponse::Result{name}).partitions;
      for (const auto index : indexes) {
        const auto* state = topic != nullptr ? topic->partition(index) : nullptr;
        const bool is_held = state != nullptr && std::ranges::count(state->replicas, broker) > 0;
        if (is_held) held.partitions.push_back(state->id);
        wishes->push_back({path, results.size() - 1, partitions.size(), is_held});
        partitions.push_back({index, ErrorCode::log_dir_not_found});
      }
    }
  }
  const auto directories = log_directories(call.settings());
  for (std::size_t index = 0; index < directories.size(); ++index) {
    const auto fill = [&results, wishes, name = directories[index].name,
                       alone = directories.size() == 1](LogsMeasured* measured) {
      const auto& path = name.empty() && measured != nullptr ? measured->directory : name;
      for (std::size_t next = 0; const auto& wish : *wishes) {
        const auto place = wish.is_held ? next++ : 0;
        if (*wish.path != path) continue;
        auto& error = results[wish.topic].partitions[wish.partition].error_code;
        if (measured == nullptr) {
          error = ErrorCode::kafka_storage_error;
        } else if (!wish.is_held) {
          error = ErrorCode::replica_not_available;
        } else {
          error = alone || measured->sizes[place] ? ErrorCode::none : ErrorCode::policy_violation;
        }
      }
    };
    gathered.ask<LogsMeasured>(store_address(broker, index), held, fill);
  }
  gathered.sent_all();
}

}  // namespace

const Api alter_replica_log_dirs_api = api_of<AlterReplicaLogDirsRequest, serve_alter_replica_log_dirs>();

}  // namespace understudy
