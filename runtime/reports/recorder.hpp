// The latest events, elections and requests of a cluster. Every runtime has one, and any thread may use it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/error_code.hpp"
#include "runtime/observer.hpp"
#include "runtime/reports/election_report.hpp"
#include "runtime/reports/event.hpp"

namespace understudy {

class OperationLog;
struct Tallies;

// Times here are on the recorder's clock, which starts with the runtime. Numbers start at 1.

struct RecordedEvent : Event {
  std::uint64_t number = 0;
  Duration time{};
  std::optional<LeaderEpoch> leader_epoch;  // Of an election.
};

struct RecordedRequest {
  std::uint64_t number = 0;
  Duration time{};  // When it ended.
  NodeId broker = no_node;
  std::string client_id;
  std::string api;
  std::int16_t version = 0;
  ErrorCode error = ErrorCode::none;
  Duration took{};
  bool answered = true;
  std::int64_t fault = 0;
  std::string fault_kind;
};

struct RecordedElection {
  ElectionReport report;
  Duration told{};
  std::shared_ptr<const RecordedEvent> fault;  // The one that caused it, if any did.
  std::optional<Duration> took_over;           // When the new leader began to lead.
};

template <class Entry>
struct Selection {
  // With a number, the first `limit` entries after it. Without, the last `limit`.
  std::optional<std::uint64_t> since;
  std::size_t limit = 100;
  std::function<bool(const Entry&)> matches;  // If empty, all do.
};

template <class Entry>
struct Page {
  std::vector<Entry> entries;  // Oldest first.
  std::uint64_t next = 0;      // The `since` that goes on from here.
  std::uint64_t missed = 0;    // Entries after `since`, matching or not, that are no longer kept.
};

class Recorder final : public Observer {
 public:
  // Of each history. Events about partitions, about groups and about the rest have one each, and so have requests that
  // went well and those that did not. A flood of one sort therefore leaves the others alone.
  static constexpr std::size_t entries_max = 4096;
  static constexpr std::size_t client_id_bytes_max = 128;
  static constexpr std::size_t text_bytes_max = 1024;

  explicit Recorder(std::function<Duration()> clock);
  ~Recorder() override;

  [[nodiscard]] Duration now() const { return clock_(); }
  [[nodiscard]] Page<RecordedEvent> events(const Selection<RecordedEvent>& selection) const;
  [[nodiscard]] Page<RecordedRequest> requests(const Selection<RecordedRequest>& selection) const;
  // Kept for as long as the partition. Nothing while it has its first leader.
  [[nodiscard]] std::optional<RecordedElection> last_election(const PartitionId& partition) const;
  // An earlier one is kept for as long as its event.
  [[nodiscard]] std::optional<RecordedElection> election(const PartitionId& partition, LeaderEpoch epoch) const;
  [[nodiscard]] Tallies tallies() const;
  // The last `count` events, each as `event_line` gives it, to explain a failure.
  [[nodiscard]] std::vector<std::string> recent_lines(std::size_t count) const;
  [[nodiscard]] OperationLog& operations() { return *operations_; }

  void became_leader(const ReplicaId& replica, LeaderEpoch epoch, Offset log_end) override;
  void partition_changed(const PartitionState& state, bool unclean) override;
  void controller_elected(NodeId broker, ControllerEpoch epoch) override;
  void topic_stored(const TopicId& topic, const std::string& name) override;
  void topic_removed(const TopicId& topic) override;
  void records_stored(const DurableRecords& stored) override;
  void elected(const ElectionReport& report) override;
  void happened(const Event& event) override;
  void served(const ServedRequest& request) override;
  [[nodiscard]] Recorder* as_recorder() override { return this; }

 private:
  struct Events;
  struct Requests;

  std::function<Duration()> clock_;
  std::unique_ptr<Events> events_;
  std::unique_ptr<Requests> requests_;
  std::unique_ptr<OperationLog> operations_;
};

// For the actors of the operator's node. No other node may read what was reported.
[[nodiscard]] Recorder& recorder_of(Context& context);

// Its time, kind, node, subject and text, with no control characters and no line break.
[[nodiscard]] std::string event_line(const RecordedEvent& event);
[[nodiscard]] std::string event_line(double seconds, std::string_view kind, std::string_view node,
                                     std::string_view subject, std::string_view text);

}  // namespace understudy
