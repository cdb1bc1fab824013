#include "actors/quorum/broker_sessions.hpp"

#include <algorithm>
#include <utility>

namespace understudy {

BrokerSessions::BrokerSessions(const ClusterImage& image, const Settings& settings, Instant now)
    : image_(image), timeout_(settings.session_timeout()), new_life_ends_session_(settings.kill_ends_session) {
  for (const auto& [id, broker] : image.live_brokers()) sessions_[id] = {broker, now + timeout_, false};
}

const BrokerRegistration* BrokerSessions::find(NodeId broker) const {
  const auto session = sessions_.find(broker);
  return session == sessions_.end() ? nullptr : &session->second.broker;
}

void BrokerSessions::heard(const BrokerHeartbeat& heartbeat, Instant now) {
  const auto& broker = heartbeat.broker;
  const auto id = broker.info.id;
  const auto* live = find(id);
  const auto known = image_.known_brokers().find(id);
  if (heartbeat.leaving) {
    applicants_.erase(id);
    end(id);
  } else if (live != nullptr && live->life == broker.life) {
    auto& session = sessions_.at(id);
    session.deadline = now + timeout_;
    session.heard = true;
  } else if (live == nullptr && known != image_.known_brokers().end() && known->second.epoch == broker.info.epoch) {
    // A fenced broker returns in the epoch that it had, but only once its fencing has been decided.
    if (image_.live_brokers().contains(id)) return;
    sessions_[id] = {broker, now + timeout_};
    changed_ = true;
  } else {
    const auto waits_until = applicants_.contains(id) ? applicants_.at(id).waits_until : now + timeout_;
    applicants_[id] = {broker, heartbeat.starting_together, waits_until, now + timeout_};
  }
}

void BrokerSessions::end(NodeId broker) { changed_ = sessions_.erase(broker) > 0 || changed_; }

bool BrokerSessions::is_heard(NodeId broker) const {
  return applicants_.contains(broker) || (sessions_.contains(broker) && sessions_.at(broker).heard);
}

// A restart counts as a failure only while another replica stayed up. So brokers that start together register together,
// and not while a broker that may be dead still has the session of an earlier term.
bool BrokerSessions::must_wait(const Applicant& applicant, Instant now) const {
  const auto heard = [this](NodeId broker) { return is_heard(broker); };
  const auto session = sessions_.find(applicant.broker.info.id);
  if (session != sessions_.end() && session->second.heard && !new_life_ends_session_) return true;
  return !std::ranges::all_of(sessions_, [&heard](const auto& entry) { return heard(entry.first); }) ||
         (now < applicant.waits_until && !std::ranges::all_of(applicant.starting_together, heard));
}

std::optional<std::vector<BrokerRegistration>> BrokerSessions::settle(Instant now, BrokerEpoch epoch) {
  const auto has_expired = [now](const auto& entry) { return entry.second.deadline <= now; };
  changed_ = std::erase_if(sessions_, has_expired) > 0 || changed_;
  std::erase_if(applicants_, has_expired);
  for (auto applicant = applicants_.begin(); applicant != applicants_.end();) {
    if (must_wait(applicant->second, now)) {
      ++applicant;
      continue;
    }
    auto& session = sessions_[applicant->first] = {std::move(applicant->second.broker), applicant->second.deadline};
    session.broker.info.epoch = epoch;
    applicant = applicants_.erase(applicant);
    changed_ = true;
  }
  if (!std::exchange(changed_, false)) return std::nullopt;
  std::vector<BrokerRegistration> live;
  live.reserve(sessions_.size());
  for (const auto& [id, session] : sessions_) live.push_back(session.broker);
  return live;
}

std::optional<Instant> BrokerSessions::next_deadline(Instant now) const {
  auto first = Instant::max();
  for (const auto& [id, session] : sessions_) first = std::min(first, session.deadline);
  for (const auto& [id, applicant] : applicants_) {
    if (applicant.waits_until > now) first = std::min(first, applicant.waits_until);
  }
  return first == Instant::max() ? std::nullopt : std::optional(first);
}

}  // namespace understudy
