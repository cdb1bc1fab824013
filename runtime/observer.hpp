#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "protocol/messages/metadata.hpp"
#include "protocol/records/batch.hpp"

namespace understudy {

class Recorder;
struct LogSummary;
struct DurableRecords;  // runtime/reports/operation_log.hpp
struct AcceptedBatch;   // These four are in runtime/reports/client_reports.hpp.
struct OffsetCommitted;
struct ProduceOutcome;
struct RequestId;
struct ElectionReport;            // runtime/reports/election_report.hpp
struct Event;                     // runtime/reports/event.hpp
struct QuorumReport;              // runtime/reports/quorum_report.hpp
struct ServedRequest;             // runtime/reports/served_request.hpp
enum class Probe : std::uint8_t;  // A rare path, which the simulator counts.

struct ReplicaId {
  NodeId broker = no_node;
  PartitionId partition;

  friend auto operator<=>(const ReplicaId&, const ReplicaId&) = default;
};

// What nodes report to checkers and to the recorder. It outlives them, and no node reads it. A live runtime calls it
// from every loop. A call that is added here must be added to FanOutObserver too.
class Observer {
 public:
  virtual ~Observer() = default;

  // A replica starts, holding [start, end) from its disk.
  virtual void log_opened(const ReplicaId& /*replica*/, Offset /*start*/, Offset /*end*/) {}
  // What the replica now holds true of its log, after it was opened or cut.
  virtual void log_summarised(const ReplicaId& /*replica*/, const LogSummary& /*summary*/) {}
  virtual void became_leader(const ReplicaId& /*replica*/, LeaderEpoch /*epoch*/, Offset /*log_end*/) {}
  // By a leader or a follower, before the batch is on disk.
  virtual void appended(const ReplicaId& /*replica*/, const Batch& /*batch*/) {}
  // The log now holds [start, end).
  virtual void truncated(const ReplicaId& /*replica*/, Offset /*start*/, Offset /*end*/) {}
  virtual void high_watermark_moved(const ReplicaId& /*replica*/, LeaderEpoch /*epoch*/, bool /*leads*/,
                                    Offset /*high_watermark*/) {}
  // A success for acks=1 or acks=all, a duplicate's included. `batch` has the offset that the producer is told.
  virtual void acknowledged(const ReplicaId& /*replica*/, const BatchHeader& /*batch*/, bool /*acks_all*/) {}
  virtual void log_removed(const ReplicaId& /*replica*/) {}

  // A controller has made this state durable. `unclean` marks a leader from outside the ISR.
  virtual void partition_changed(const PartitionState& /*state*/, bool /*unclean*/) {}
  virtual void controller_elected(NodeId /*broker*/, ControllerEpoch /*epoch*/) {}
  virtual void quorum_stepped(const QuorumReport& /*report*/) {}
  // Before any report on the topic's partitions, and again from each new controller.
  virtual void topic_stored(const TopicId& /*topic*/, const std::string& /*name*/) {}
  virtual void topic_removed(const TopicId& /*topic*/) {}
  // Each decision's, and all that a new controller finds.
  virtual void records_stored(const DurableRecords& /*stored*/) {}
  // A partition's leader changed, perhaps to none. Comes after `partition_changed`, as the brokers are told.
  virtual void elected(const ElectionReport& /*report*/) {}

  // As a Produce request is read, which may be long before it is served.
  virtual void produce_arrived(const RequestId& /*request*/, std::string_view /*client_id*/) {}
  virtual void accepted(const AcceptedBatch& /*batch*/) {}
  virtual void produce_ended(const ProduceOutcome& /*outcome*/) {}
  virtual void offset_committed(const OffsetCommitted& /*commit*/) {}

  virtual void happened(const Event& /*event*/) {}
  virtual void served(const ServedRequest& /*request*/) {}
  virtual void reached(Probe /*probe*/) {}

  // Only for `recorder_of`.
  [[nodiscard]] virtual Recorder* as_recorder() { return nullptr; }
};

}  // namespace understudy
