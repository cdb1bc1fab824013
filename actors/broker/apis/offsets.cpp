// ListOffsets (key 2) and OffsetForLeaderEpoch (key 23).
// A new leader refuses to give the latest offset until its high watermark can be trusted (KIP-207). ListOffsets
// version 0 gives one offset at most, where Kafka 3.9 lists segment boundaries.
#include "protocol/kafka/offsets.hpp"

#include <map>

#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/routing.hpp"

namespace understudy {
namespace {

using kafka::ListOffsetsRequest;
using kafka::ListOffsetsResponse;
using kafka::OffsetForLeaderEpochRequest;
using kafka::OffsetForLeaderEpochResponse;

constexpr NodeId debugging_replica{-2};
constexpr std::int16_t first_version_with_offset_not_available = 5;

struct SpecialTimestamp {
  Timestamp value;
  std::int16_t first_version;
  std::optional<FindOffset::Target> target;  // Nothing for those about tiered storage, which never match.
};

constexpr SpecialTimestamp special_timestamps[] = {
    {-1, 0, FindOffset::Target::latest},
    {-2, 0, FindOffset::Target::earliest},
    {-3, 7, FindOffset::Target::max_timestamp},
    {-4, 8, FindOffset::Target::earliest},
    {-5, 9, std::nullopt},
    {-6, 11, std::nullopt},
};

void record(Call& call, ListOffsetsResponse::Partition& result, const OffsetFound& found) {
  result.error_code = found.error;
  if (found.error == ErrorCode::offset_not_available && call.version() < first_version_with_offset_not_available) {
    result.error_code = ErrorCode::leader_not_available;
  }
  if (!found.match) return;
  result.old_style_offsets = {found.match->offset};
  result.offset = found.match->offset;
  result.timestamp = found.match->timestamp;
  result.leader_epoch = found.match->leader_epoch;
}

void serve_list_offsets(Call& call, ListOffsetsRequest request) {
  auto& gathered = call.keep<Gathered<ListOffsetsResponse>>(call);
  std::map<std::pair<std::string_view, std::int32_t>, int> mentions;
  for (const auto& topic : request.topics) {
    for (const auto& partition : topic.partitions) ++mentions[{topic.name, partition.index}];
  }
  gathered.route_each(request.topics, [&](const auto& topic, const auto& partition, const Route& found, auto& result) {
    const auto* special = std::ranges::find(special_timestamps, partition.timestamp, &SpecialTimestamp::value);
    const bool is_special = special != std::end(special_timestamps);
    if (mentions[{topic.name, partition.index}] > 1) {
      result.error_code = ErrorCode::invalid_request;
    } else if (partition.timestamp < 0 && (!is_special || call.version() < special->first_version)) {
      result.error_code = ErrorCode::unsupported_version;
    }
    if (result.error_code != ErrorCode::none) return;
    const auto target = is_special ? special->target : FindOffset::Target::timestamp;
    gathered.ask_replica<OffsetFound>(found.replica,
                                      FindOffset{.target = target.value_or(FindOffset::Target::earliest),
                                                 .timestamp = partition.timestamp,
                                                 .current_epoch = partition.current_leader_epoch,
                                                 .leader_only = request.replica_id != debugging_replica,
                                                 .uncommitted = request.replica_id != no_node,
                                                 .read_committed = request.isolation_level == read_committed},
                                      [&call, &result, target](OffsetFound answer) {
                                        if (!target) answer.match.reset();
                                        record(call, result, answer);
                                      });
  });
  gathered.sent_all();
}

void serve_offset_for_leader_epoch(Call& call, OffsetForLeaderEpochRequest request) {
  auto& gathered = call.keep<Gathered<OffsetForLeaderEpochResponse>>(call);
  gathered.route_each(
      request.topics, [&](const auto& /*topic*/, const auto& partition, const Route& found, auto& result) {
        if (found.error != ErrorCode::none) return;
        gathered.ask_replica<EpochEndFound>(found.replica,
                                            FindEpochEnd{partition.leader_epoch, partition.current_leader_epoch},
                                            [&result](const EpochEndFound& answer) {
                                              result.error_code = answer.error;
                                              result.leader_epoch = answer.end.epoch;
                                              result.end_offset = answer.end.end;
                                            });
      });
  gathered.sent_all();
}

}  // namespace

const Api list_offsets_api = api_of<ListOffsetsRequest, serve_list_offsets>();
const Api offset_for_leader_epoch_api = api_of<OffsetForLeaderEpochRequest, serve_offset_for_leader_epoch>();

}  // namespace understudy
