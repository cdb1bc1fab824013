// What the other actors of a broker's node say to its group coordinators (Role::group_coordinator).
// Any request may be answered with a CoordinatorRefusal.
#pragma once

#include <string>

#include "actors/coordinator/messages.hpp"
#include "actors/replica/messages.hpp"
#include "protocol/kafka/group_offsets.hpp"

namespace understudy {

struct Permissions;

// A client's request, with what the coordinator needs from its header and connection. Answered with its response.
template <class Request>
struct FromClient {
  Request request;
  std::int16_t version = 0;
  std::string client_id;
  std::string client_host;
  std::shared_ptr<const Permissions> permissions;  // Null if the client may do everything.
};

// One group's share of a request. Each is answered with the `Group` of its API's response.

struct FetchGroupOffsets {
  kafka::OffsetFetchRequest::Group group;
  bool by_topic_id = false;
  bool require_stable = false;
};

struct DescribeClassicGroup {
  std::string group_id;
};

struct DescribeConsumerGroup {
  std::string group_id;
};

struct DeleteGroup {
  std::string group_id;
};

// Stores a transaction's offsets, which stay pending until its marker comes. Answered with an OffsetCommitResponse in
// the shape of `offsets`, with TxnOffsetCommit's error codes; those include unknown topics and partitions.
struct CommitTransactionalOffsets {
  kafka::OffsetCommitRequest offsets;  // Topics are named by id from version 6.
  std::int16_t version = 0;            // Of TxnOffsetCommit.
  ProducerId producer_id = no_producer;
  ProducerEpoch producer_epoch = -1;
  // What goes to the replica, once the coordinator has put the batch in it. The batch has no sequence.
  AppendRecords append;
};

// Writes a marker to the coordinator's partition, and applies or drops its producer's pending offsets. Answered with
// GroupMarkerWritten once it is committed. The replica's rejection of a stale epoch comes as a CoordinatorRefusal.
struct WriteGroupMarker {
  AppendRecords append;  // Holds the batch from build_marker_batch.
};

struct GroupMarkerWritten {};

}  // namespace understudy
