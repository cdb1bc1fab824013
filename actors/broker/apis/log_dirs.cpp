// DescribeLogDirs (key 35). Partitions that the broker does not hold are left out, as are all in a failed directory.
#include <algorithm>
#include <map>
#include <set>

#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/routing.hpp"
#include "actors/broker/store.hpp"
#include "protocol/kafka/cluster.hpp"
#include "runtime/settings/log_directories.hpp"

namespace understudy {
namespace {

using kafka::DescribeLogDirsRequest;
using kafka::DescribeLogDirsResponse;

// In the order of the topics' names.
std::vector<PartitionId> wanted_replicas(const ClusterView& view, NodeId broker,
                                         const DescribeLogDirsRequest& request) {
  std::map<std::string_view, std::set<std::int32_t>> named;
  if (request.topics) {
    for (const auto& topic : *request.topics)
      named[topic.name].insert(topic.partitions.begin(), topic.partitions.end());
  }
  std::vector<PartitionId> partitions;
  for (const auto& topic : view.topics()) {
    const auto wanted = named.find(topic->info.name);
    if (request.topics && wanted == named.end()) continue;
    for (const auto& state : topic->partitions) {
      if (!state || std::ranges::count(state->replicas, broker) == 0) continue;
      if (!request.topics || wanted->second.contains(state->id.index)) partitions.push_back(state->id);
    }
  }
  return partitions;
}

void serve_describe_log_dirs(Call& call, DescribeLogDirsRequest request) {
  auto& gathered = call.keep<Gathered<DescribeLogDirsResponse>>(call);
  const auto view = call.view();
  const auto broker = call.context().node();
  const auto partitions = std::make_shared<const std::vector<PartitionId>>(wanted_replicas(*view, broker, request));
  const auto directories = log_directories(call.settings());
  gathered.response.results.resize(directories.size());
  for (std::size_t index = 0; index < directories.size(); ++index) {
    auto& result = gathered.response.results[index];
    result.log_dir = directories[index].name;
    const auto fill = [&result, view, partitions, alone = directories.size() == 1](LogsMeasured* measured) {
      if (measured == nullptr) return void(result.error_code = ErrorCode::kafka_storage_error);
      if (result.log_dir.empty()) result.log_dir = std::move(measured->directory);
      result.total_bytes = measured->space.total_bytes;
      result.usable_bytes = measured->space.usable_bytes;
      for (auto next = measured->sizes.begin(); const auto& partition : *partitions) {
        const auto size = *next++;
        if (!size && !alone) continue;
        const auto& name = view->topic(partition.topic)->info.name;
        if (result.topics.empty() || result.topics.back().name != name) result.topics.push_back({name});
        result.topics.back().partitions.push_back({partition.index, static_cast<std::int64_t>(size.value_or(0))});
      }
    };
    gathered.ask<LogsMeasured>(store_address(broker, index), MeasureLogs{*partitions}, fill);
  }
  gathered.sent_all();
}

}  // namespace

const Api describe_log_dirs_api = api_of<DescribeLogDirsRequest, serve_describe_log_dirs>();

}  // namespace understudy
