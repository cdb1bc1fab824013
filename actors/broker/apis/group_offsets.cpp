// OffsetCommit (key 8), OffsetFetch (9) and OffsetDelete (47).
// Version 0 of the first two uses __consumer_offsets like the rest, where Kafka 3.9 kept such offsets in ZooKeeper.
#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/group_routing.hpp"
#include "actors/group/offset_store.hpp"
#include "runtime/observer.hpp"
#include "runtime/reports/client_reports.hpp"

namespace understudy {
namespace {

using kafka::OffsetCommitRequest;
using kafka::OffsetCommitResponse;
using kafka::OffsetFetchRequest;
using kafka::OffsetFetchResponse;

constexpr std::int16_t first_fetch_version_with_group_error = 2;
constexpr std::int16_t first_fetch_version_with_batches = 8;
constexpr std::int16_t first_offsets_version_with_topic_ids = 10;

void serve_offset_commit(Call& call, OffsetCommitRequest request) {
  auto& shape = call.keep<OffsetCommitRequest>();
  shape.group_id = request.group_id;
  shape.topics = request.topics;
  const auto coordinator = group_address(call, request.group_id);
  ask_coordinator<OffsetCommitResponse>(
      call, coordinator, FromClient<OffsetCommitRequest>{std::move(request), call.version()},
      [&call, &shape](ErrorCode error, OffsetCommitResponse* response) {
        if (response != nullptr) {
          report_commit(call, shape, *response);
          return call.respond(*response);
        }
        call.respond(answer_commit(shape, *call.view(), call.version() >= first_offsets_version_with_topic_ids, error));
      });
}

// The early versions ask about one group, and the earliest have no place for its error but each partition.
void unbatch(OffsetFetchResponse& response, const OffsetFetchRequest& request, std::int16_t version) {
  response.error_code = response.groups.front().error_code;
  response.topics = std::move(response.groups.front().topics);
  if (response.error_code == ErrorCode::none || version >= first_fetch_version_with_group_error) return;
  for (const auto& topic : *request.topics) {
    auto& results = response.topics.emplace_back(OffsetFetchResponse::Topic{topic.name}).partitions;
    for (const auto index : topic.partitions) results.push_back({index, -1, no_leader_epoch, "", response.error_code});
  }
}

void serve_offset_fetch(Call& call, OffsetFetchRequest request) {
  const auto version = call.version();
  const bool is_batch = version >= first_fetch_version_with_batches;
  auto groups = std::move(request.groups);
  if (!is_batch) groups = {{.group_id = request.group_id, .topics = request.topics}};
  const bool require_stable = request.require_stable;
  auto& results = call.keep<GroupResults<OffsetFetchResponse>>(
      call, [request = std::move(request), is_batch, version](OffsetFetchResponse& response) {
        if (!is_batch) unbatch(response, request, version);
      });
  for (auto& group : groups) {
    const auto group_id = group.group_id;
    results.ask(group_id,
                FetchGroupOffsets{std::move(group), version >= first_offsets_version_with_topic_ids, require_stable});
  }
  results.asked_all();
}

void serve_offset_delete(Call& call, kafka::OffsetDeleteRequest request) {
  relay_to_group(call, FromClient<kafka::OffsetDeleteRequest>{std::move(request)});
}

}  // namespace

void report_commit(Call& call, const OffsetCommitRequest& request, const OffsetCommitResponse& response) {
  const auto view = call.view();
  for (std::size_t position = 0; position < response.topics.size(); ++position) {
    const auto& asked = request.topics.at(position);
    const auto* topic = asked.topic_id.is_zero() ? view->topic(asked.name) : view->topic(asked.topic_id);
    if (topic == nullptr) continue;
    for (std::size_t part = 0; const auto& result : response.topics[position].partitions) {
      const auto offset = asked.partitions.at(part++).offset;
      if (result.error_code != ErrorCode::none) continue;
      call.context().observer().offset_committed(
          {request.group_id, call.header().client_id, {topic->info.id, result.index}, offset});
    }
  }
}

const Api offset_commit_api = api_of<OffsetCommitRequest, serve_offset_commit>();
const Api offset_fetch_api = api_of<OffsetFetchRequest, serve_offset_fetch>();
const Api offset_delete_api = api_of<kafka::OffsetDeleteRequest, serve_offset_delete>();

}  // namespace understudy
