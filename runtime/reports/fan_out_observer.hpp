#pragma once

#include <utility>
#include <vector>

#include "runtime/observer.hpp"

namespace understudy {

// Passes each report to several observers, in order. They must outlive it.
class FanOutObserver final : public Observer {
 public:
  explicit FanOutObserver(std::vector<Observer*> observers) : observers_(std::move(observers)) {}

  void log_opened(const ReplicaId& replica, Offset start, Offset end) override {
    each(&Observer::log_opened, replica, start, end);
  }
  void log_summarised(const ReplicaId& replica, const LogSummary& summary) override {
    each(&Observer::log_summarised, replica, summary);
  }
  void became_leader(const ReplicaId& replica, LeaderEpoch epoch, Offset log_end) override {
    each(&Observer::became_leader, replica, epoch, log_end);
  }
  void appended(const ReplicaId& replica, const Batch& batch) override { each(&Observer::appended, replica, batch); }
  void truncated(const ReplicaId& replica, Offset start, Offset end) override {
    each(&Observer::truncated, replica, start, end);
  }
  void high_watermark_moved(const ReplicaId& replica, LeaderEpoch epoch, bool leads, Offset high_watermark) override {
    each(&Observer::high_watermark_moved, replica, epoch, leads, high_watermark);
  }
  void acknowledged(const ReplicaId& replica, const BatchHeader& batch, bool acks_all) override {
    each(&Observer::acknowledged, replica, batch, acks_all);
  }
  void log_removed(const ReplicaId& replica) override { each(&Observer::log_removed, replica); }
  void partition_changed(const PartitionState& state, bool unclean) override {
    each(&Observer::partition_changed, state, unclean);
  }
  void controller_elected(NodeId broker, ControllerEpoch epoch) override {
    each(&Observer::controller_elected, broker, epoch);
  }
  void quorum_stepped(const QuorumReport& report) override { each(&Observer::quorum_stepped, report); }
  void topic_stored(const TopicId& topic, const std::string& name) override {
    each(&Observer::topic_stored, topic, name);
  }
  void topic_removed(const TopicId& topic) override { each(&Observer::topic_removed, topic); }
  void records_stored(const DurableRecords& stored) override { each(&Observer::records_stored, stored); }
  void elected(const ElectionReport& report) override { each(&Observer::elected, report); }
  void produce_arrived(const RequestId& request, std::string_view client_id) override {
    each(&Observer::produce_arrived, request, client_id);
  }
  void accepted(const AcceptedBatch& batch) override { each(&Observer::accepted, batch); }
  void produce_ended(const ProduceOutcome& outcome) override { each(&Observer::produce_ended, outcome); }
  void offset_committed(const OffsetCommitted& commit) override { each(&Observer::offset_committed, commit); }
  void happened(const Event& event) override { each(&Observer::happened, event); }
  void served(const ServedRequest& request) override { each(&Observer::served, request); }
  void reached(Probe probe) override { each(&Observer::reached, probe); }

  [[nodiscard]] Recorder* as_recorder() override {
    for (auto* observer : observers_) {
      if (auto* recorder = observer->as_recorder()) return recorder;
    }
    return nullptr;
  }

 private:
  template <class Report, class... Args>
  void each(Report report, const Args&... args) {
    for (auto* observer : observers_) (observer->*report)(args...);
  }

  std::vector<Observer*> observers_;
};

}  // namespace understudy
