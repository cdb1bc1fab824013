// DescribeLogDirs (key 35). A broker has one log directory, and partitions that it does not hold are left out.
#include <algorithm>
#include <map>
#include <set>

#include "actors/broker/apis/apis.hpp"
#include "actors/broker/store.hpp"
#include "protocol/kafka/cluster.hpp"

namespace understudy {
namespace {

using kafka::DescribeLogDirsRequest;
using kafka::DescribeLogDirsResponse;

void serve_describe_log_dirs(Call& call, DescribeLogDirsRequest request) {
  std::map<std::string_view, std::set<std::int32_t>> named;
  if (request.topics) {
    for (const auto& topic : *request.topics)
      named[topic.name].insert(topic.partitions.begin(), topic.partitions.end());
  }
  auto& response = call.keep<DescribeLogDirsResponse>();
  auto& directory = response.results.emplace_back();
  MeasureLogs measure;
  const auto view = call.view();
  for (const auto& topic : view->topics()) {
    const auto wanted = named.find(topic->info.name);
    if (request.topics && wanted == named.end()) continue;
    DescribeLogDirsResponse::Topic held{topic->info.name};
    for (const auto& state : topic->partitions) {
      if (!state || std::ranges::count(state->replicas, call.context().node()) == 0) continue;
      if (request.topics && !wanted->second.contains(state->id.index)) continue;
      held.partitions.push_back({state->id.index});
      measure.partitions.push_back(state->id);
    }
    if (!held.partitions.empty()) directory.topics.push_back(std::move(held));
  }
  call.ask<LogsMeasured>(call.context().local(Role::store), std::move(measure),
                         [&call, &response, &directory](LogsMeasured* measured) {
                           directory.log_dir = std::move(measured->directory);
                           directory.total_bytes = measured->space.total_bytes;
                           directory.usable_bytes = measured->space.usable_bytes;
                           for (auto size = measured->sizes.begin(); auto& topic : directory.topics) {
                             for (auto& each : topic.partitions)
                               each.partition_size = static_cast<std::int64_t>(*size++);
                           }
                           call.respond(response);
                         });
}

}  // namespace

const Api describe_log_dirs_api = api_of<DescribeLogDirsRequest, serve_describe_log_dirs>();

}  // namespace understudy
