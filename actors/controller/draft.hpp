#pragma once

#include <utility>
#include <vector>

#include "actors/controller/image.hpp"
#include "runtime/random.hpp"
#include "runtime/reports/election_report.hpp"
#include "runtime/reports/event.hpp"
#include "runtime/settings/settings.hpp"

namespace understudy {

// Where Kafka's two modes differ, and where a rehearsal must follow Kafka more closely than a test needs to.
struct ElectionPolicy {
  // The controller raises the leader epoch even when it only takes a follower out of the ISR.
  bool shrink_raises_leader_epoch = true;
  // As in Kafka 3.9, replicas leave an ISR one at a time, each in a leader epoch of its own. Of those that fail
  // together only the last can then lead again. Otherwise an event is one change, and any of them can.
  bool step_by_step = false;
  // KIP-966: an ISR may become empty, and replicas that left it with every committed record may lead.
  bool keeps_eligible = false;
  // Otherwise the balance check has no threshold.
  bool tolerates_imbalance = true;
  // A broker that is stopping asks again for as long as it leads a partition that no other replica can take.
  bool shutdown_waits_for_heirs = true;
};

inline constexpr ElectionPolicy zookeeper_elections{.shrink_raises_leader_epoch = true};

[[nodiscard]] constexpr ElectionPolicy zookeeper_policy(Profile profile) {
  auto policy = zookeeper_elections;
  policy.step_by_step = profile == Profile::kafka;
  return policy;
}

[[nodiscard]] inline ElectionPolicy kraft_policy(const Settings& settings) {
  return {.shrink_raises_leader_epoch = false,
          .keeps_eligible = settings.quorum.keeps_eligible_replicas,
          .tolerates_imbalance = false,
          .shutdown_waits_for_heirs = false};
}

struct Parties {
  NodeId controller = no_node;
  NodeId requester = no_node;
};

// What the observer is told once a decision is durable.
struct DecisionNotes {
  std::vector<ElectionReport> elections;  // Without their times.
  std::vector<Event> events;
};

// One decision in the making. A record applies as it is added, so the next step sees it. The records may be stored in
// several writes, so each prefix of them must leave a state from which a successor can go on.
class Draft {
 public:
  Draft(ClusterImage& image, const Settings& settings, const ElectionPolicy& policy, Random& random,
        Parties parties = {})
      : image_(image), settings_(settings), policy_(policy), random_(random), parties_(parties) {}

  [[nodiscard]] const ClusterImage& image() const { return image_; }
  // Those in force when the decision began.
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const ElectionPolicy& policy() const { return policy_; }
  [[nodiscard]] Random& random() { return random_; }
  [[nodiscard]] const Parties& parties() const { return parties_; }

  void add(MetadataRecord record) { image_.apply(records_.emplace_back(std::move(record))); }
  [[nodiscard]] std::vector<MetadataRecord> take_records() { return std::exchange(records_, {}); }

  void note(ElectionReport election) { notes_.elections.push_back(std::move(election)); }
  void note(Event event) { notes_.events.push_back(std::move(event)); }
  [[nodiscard]] DecisionNotes take_notes() { return std::exchange(notes_, {}); }

 private:
  ClusterImage& image_;
  const Settings& settings_;
  ElectionPolicy policy_;
  Random& random_;
  Parties parties_;
  std::vector<MetadataRecord> records_;
  DecisionNotes notes_;
};

}  // namespace understudy
