#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "runtime/observer.hpp"
#include "tools/simulation/event_log.hpp"

namespace understudy::simulation {

// When a fault is most telling.
enum class Moment : std::uint8_t { acknowledgement, election, truncation, isr_change, decision };

// How a topic's settings let its log change.
struct TopicLicence {
  bool compacted = false;  // Batches are rewritten or dropped, so a record is known by its epoch alone.
  bool unclean = false;    // Committed records may be lost, so there is no committed log to hold replicas to.
};

// Checks replication and elections at every step, against its own model of each replica's log and of the committed
// log: every record that a leader's high watermark has passed. It shares no code with the nodes, and assumes faults
// that allow no loss. Each call may throw BrokenInvariant.
class ReplicationChecker final : public Observer {
 public:
  ReplicationChecker(EventLog& events, std::size_t min_isr) : events_(events), min_isr_(min_isr) {}

  void log_opened(const ReplicaId& replica, Offset start, Offset end) override;
  void became_leader(const ReplicaId& replica, LeaderEpoch epoch, Offset log_end) override;
  void appended(const ReplicaId& replica, const Batch& batch) override;
  void truncated(const ReplicaId& replica, Offset start, Offset end) override;
  void high_watermark_moved(const ReplicaId& replica, LeaderEpoch epoch, bool leads, Offset high_watermark) override;
  void acknowledged(const ReplicaId& replica, const BatchHeader& batch, bool acks_all) override;
  void log_removed(const ReplicaId& replica) override;
  void partition_changed(const PartitionState& state, bool unclean) override;
  void controller_elected(NodeId broker, ControllerEpoch epoch) override;

  // Before the topic's first record.
  void license(TopicId topic, TopicLicence licence) { licences_[topic] = licence; }
  // A client is about to delete the topic, so nothing more is promised of it.
  void forget_topic(TopicId topic) { forgotten_.insert(topic); }
  // A consumer was served everything below `end`.
  void check_read(const PartitionId& partition, Offset end);
  // The first way in which a replica differs from the committed log. Empty once a quiet cluster has converged.
  [[nodiscard]] std::string divergence();

  // Whether the committed record at `offset` was written after the broker's last time as the leader.
  [[nodiscard]] bool was_deposed_before(const ReplicaId& replica, Offset offset);
  [[nodiscard]] Offset committed_end(const PartitionId& partition) { return partitions_[partition].committed_end(); }
  [[nodiscard]] NodeId controller() const { return controllers_.empty() ? no_node : controllers_.rbegin()->second; }
  [[nodiscard]] std::vector<PartitionState> partition_states() const;

  std::function<void(Moment, NodeId)> on_moment = [](Moment, NodeId) {};

 private:
  // One offset of a log. After a crash the model cannot always tell which of two writes the disk kept.
  struct Entry {
    LeaderEpoch epoch = no_leader_epoch;
    std::uint32_t batch_crc = 0;

    [[nodiscard]] bool is_known() const { return epoch != no_leader_epoch; }
    [[nodiscard]] bool may_equal(const Entry& other) const {
      return *this == other || !is_known() || !other.is_known();
    }
    friend bool operator==(const Entry&, const Entry&) = default;
  };
  using Log = std::vector<Entry>;  // By offset.

  struct Replica {
    Log log;
    std::vector<Log> before_truncations;  // A crash can undo a truncation that had not reached the disk.
    Offset matched = 0;                   // The log is known to equal the committed log below this.
    Offset start = 0;
    Offset high_watermark = 0;
    LeaderEpoch epoch = no_leader_epoch;
    LeaderEpoch last_led = no_leader_epoch;

    [[nodiscard]] Offset end() const { return static_cast<Offset>(log.size()); }
  };

  struct Partition {
    TopicLicence licence;
    Log committed;
    std::map<LeaderEpoch, Offset> committed_by_epoch;
    std::map<LeaderEpoch, NodeId> leaders;
    std::map<PartitionEpoch, PartitionState> states;
    std::map<NodeId, Replica> replicas;
    std::map<NodeId, Replica> removed;  // A leader may yet commit what they fetched.

    [[nodiscard]] Offset committed_end() const { return static_cast<Offset>(committed.size()); }
    [[nodiscard]] const PartitionState* state() const { return states.empty() ? nullptr : &states.rbegin()->second; }
    // How much of the committed log the replica holds.
    Offset held_by(NodeId broker) { return held_by(replicas[broker]); }
    Offset held_by(Replica& replica) const;
  };

  // Gives nothing for a forgotten topic.
  Partition* find(const PartitionId& partition);
  static void claim_epoch(Partition& partition, const ReplicaId& replica, LeaderEpoch epoch);
  static void enter_epoch(Replica& model, const ReplicaId& replica, LeaderEpoch epoch);
  static void check_isr_complete(Partition& partition, const char* invariant);
  void commit(Partition& partition, const ReplicaId& leader, LeaderEpoch epoch, Offset high_watermark) const;

  EventLog& events_;
  std::size_t min_isr_;
  std::map<PartitionId, Partition> partitions_;
  std::map<ControllerEpoch, NodeId> controllers_;
  std::map<TopicId, TopicLicence> licences_;
  std::set<TopicId> forgotten_;
};

}  // namespace understudy::simulation
