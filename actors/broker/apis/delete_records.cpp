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
  gathered.route_each(request.topics, [&](const auto& topic, const auto& partition, const Route& found, auto& result) {
    if (found.error != ErrorCode::none) return;
    if (is_internal_topic(topic.name)) return void(result.error_code = ErrorCode::invalid_topic_exception);
    result.error_code = ErrorCode::request_timed_out;
    gathered.ask_replica<RecordsDeleted>(found.replica, DeleteRecords{partition.offset, timeout},
                                         [&result](const RecordsDeleted& answer) {
                                           result.error_code = answer.error;
                                           result.low_watermark = answer.low_watermark;
                                         });
  });
  call.set_timeout(timeout, [&call, &gathered] { call.respond(gathered.response); });
  gathered.sent_all();
}

}  // namespace

const Api delete_records_api = api_of<kafka::DeleteRecordsRequest, serve_delete_records>();

}  // namespace understudy
