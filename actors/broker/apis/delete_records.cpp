// DeleteRecords (key 21). It is answered once every replica that is keeping up has stored the new log start.
#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/routing.hpp"
#include "actors/coordinator/internal_topics.hpp"
#include "protocol/kafka/offsets.hpp"

namespace understudy {
namespace {

using kafka::DeleteRecordsResponse;

void serve_delete_records(Call& call, kafka::DeleteRecordsRequest request) {
  // With no time at all, Kafka still answers for what it can do at once.
  constexpr Duration timeout_min = 100ms;
  const auto timeout = std::max<Duration>(Milliseconds(request.timeout_ms), timeout_min);
  auto& gathered = call.keep<Gathered<DeleteRecordsResponse>>(call);
  const auto view = call.view();
  gathered.response.topics.reserve(request.topics.size());
  for (const auto& topic : request.topics) {
    auto& results = gathered.response.topics.emplace_back(DeleteRecordsResponse::Topic{topic.name}).partitions;
    results.reserve(topic.partitions.size());
    for (const auto& partition : topic.partitions) {
      const auto found = route(call, *view, topic.name, std::nullopt, partition.index);
      auto& result = results.emplace_back(DeleteRecordsResponse::Partition{partition.index, -1, found.error});
      if (found.error == ErrorCode::none && is_internal_topic(topic.name)) {
        result.error_code = ErrorCode::invalid_topic_exception;
      }
      if (result.error_code != ErrorCode::none) continue;
      result.error_code = ErrorCode::request_timed_out;
      gathered.ask<RecordsDeleted>(found.replica, DeleteRecords{partition.offset, timeout},
                                   [&call, &result, id = found.replica.partition()](RecordsDeleted* answer) {
                                     result.error_code = answer ? answer->error : absent_replica_error(call, id);
                                     if (answer != nullptr) result.low_watermark = answer->low_watermark;
                                   });
    }
  }
  call.set_timeout(timeout, [&call, &gathered] { call.respond(gathered.response); });
  gathered.sent_all();
}

}  // namespace

const Api delete_records_api = api_of<kafka::DeleteRecordsRequest, serve_delete_records>();

}  // namespace understudy
