// Which brokers are live, by their heartbeats to the active controller. It lasts for one term of office.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "actors/controller/image.hpp"
#include "protocol/messages/quorum.hpp"
#include "runtime/settings/settings.hpp"

namespace understudy {

class BrokerSessions {
 public:
  // The brokers that `image` has live get a whole session, from `now`. It is the controller's, and must outlive this.
  BrokerSessions(const ClusterImage& image, const Settings& settings, Instant now);

  void heard(const BrokerHeartbeat& heartbeat, Instant now);
  void end(NodeId broker);
  // Ends the sessions that have timed out, and registers in `epoch` those that need wait no longer. Gives the live
  // brokers if they have changed since the last call.
  [[nodiscard]] std::optional<std::vector<BrokerRegistration>> settle(Instant now, BrokerEpoch epoch);

  [[nodiscard]] const BrokerRegistration* find(NodeId broker) const;
  // When `settle` next has something to do.
  [[nodiscard]] std::optional<Instant> next_deadline(Instant now) const;

 private:
  struct Session {
    BrokerRegistration broker;
    Instant deadline;
    bool heard = true;  // In this term.
  };

  // A new life of a broker.
  struct Applicant {
    BrokerRegistration broker;
    std::vector<NodeId> starting_together;
    Instant waits_until;
    Instant deadline;
  };

  [[nodiscard]] bool is_heard(NodeId broker) const;
  [[nodiscard]] bool must_wait(const Applicant& applicant, Instant now) const;

  const ClusterImage& image_;
  Duration timeout_;
  bool new_life_ends_session_;
  std::map<NodeId, Session> sessions_;
  std::map<NodeId, Applicant> applicants_;
  bool changed_ = true;
};

}  // namespace understudy
