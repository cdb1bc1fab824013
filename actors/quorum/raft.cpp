#include "actors/quorum/raft.hpp"

#include <algorithm>

#include "protocol/invariant.hpp"
#include "runtime/observer.hpp"
#include "runtime/reports/event.hpp"
#include "runtime/reports/probe.hpp"
#include "runtime/reports/quorum_report.hpp"

namespace understudy {
namespace {

constexpr int heartbeats_in_a_timeout = 4;
// Votes wait for the disk, so on a slow one each election must allow more time than the last.
constexpr int election_doublings_max = 3;
constexpr std::size_t early_messages_max = 1024;

}  // namespace

Raft::Raft(Context& context, Listener& listener, const Settings& settings, std::vector<NodeId> voters,
           std::uint32_t timer)
    : context_(context),
      listener_(listener),
      settings_(settings.quorum),
      deaths_are_noticed_(settings.kill_ends_session),
      peers_(std::move(voters)),
      timer_(timer) {
  std::erase(peers_, context_.node());
}

bool Raft::receive(Message& message, const Sender& sender) {
  if (auto* loaded = message.get_if<VoterStore::Loaded>()) {
    store_.on(*loaded);
    on_loaded();
  } else if (const auto* written = message.get_if<VoterStore::Written>()) {
    store_.on(*written);
    on_written();
  } else if (const auto* timer = message.get_if<Timer>(); timer != nullptr && timer->id == timer_) {
    on_timer();
  } else if (const auto* reset = message.get_if<LinkReset>()) {
    on_link_reset(*reset);
  } else if (message.visit<Vote, VoteReply, QuorumAppend, QuorumAppendReply, EndQuorumEpoch, QuorumProbe,
                           QuorumProbeReply>([](const auto& /*from_a_voter*/) {})) {
    take(message, sender);
  } else {
    return false;
  }
  if (is_loaded_) store_.flush();
  return message.get_if<LinkReset>() == nullptr;
}

void Raft::take(Message& message, const Sender& sender) {
  const auto from = sender.address.node;
  if (std::ranges::count(peers_, from) == 0) return;
  if (!is_loaded_) {
    if (early_.size() < early_messages_max) early_.emplace_back(std::move(message), sender);
    return;
  }
  message.visit<Vote, VoteReply, QuorumAppend, QuorumAppendReply, EndQuorumEpoch, QuorumProbe, QuorumProbeReply>(
      [&](auto& body) {
        if (body.epoch > epoch()) adopt(body.epoch);
        on(body, from);
      });
}

void Raft::on_loaded() {
  is_loaded_ = true;
  listener_.loaded();
  commit(log().start());
  may_copy_ = store_.ballot().joined;
  may_copy_ ? canvass(VoterRole::prospective) : probe();
  for (auto& [message, sender] : std::exchange(early_, {})) take(message, sender);
}

void Raft::on_written() {
  if (vote_is_unsent_ && store_.ballot_is_stored()) send_votes();
  if (leads()) return commit_what_is_stored();
  if (leader_ != no_node && std::min(matched_, store_.stored_end()) > acknowledged_) acknowledge();
}

void Raft::on_link_reset(const LinkReset& reset) {
  if (const auto follower = followers_.find(reset.peer); follower != followers_.end()) {
    if (reset.cause != LinkReset::Cause::peer_died) replicate(reset.peer, follower->second);
  } else if (reset.peer == leader_ && reset.cause == LinkReset::Cause::peer_died && deaths_are_noticed_) {
    canvass(VoterRole::prospective);
  }
}

void Raft::on_timer() {
  if (leads()) return check_quorum();
  if (!may_copy_) return probe();
  if (role_ == VoterRole::candidate) ++failed_elections_;
  canvass(VoterRole::prospective);
}

VoterView Raft::view() const {
  return {store_.ballot().joined ? role_ : VoterRole::joining, epoch(), leader_, log().end(), committed_};
}

// Joining. A voter with an empty disk may have voted and acknowledged entries in an earlier life. It hears from every
// other voter first, and unless all their logs are empty too, it copies a leader's log before it votes.

void Raft::probe() {
  context_.set_timer(timer_, settings_.election_timeout);
  for (const auto peer : peers_) send(peer, QuorumProbe{epoch()});
  weigh_probes();
}

void Raft::on(const QuorumProbe& /*probe*/, NodeId from) {
  send(from, QuorumProbeReply{epoch(), store_.ballot().joined, log().end()});
  if (!may_copy_ && !probed_.contains(from)) send(from, QuorumProbe{epoch()});
}

void Raft::on(const QuorumProbeReply& reply, NodeId from) {
  probed_[from] = reply;
  if (!may_copy_) weigh_probes();
}

void Raft::weigh_probes() {
  if (probed_.size() < peers_.size()) return;
  bool is_new = log().end() == 0;
  std::size_t joined = 0;
  for (const auto& [peer, reply] : probed_) {
    is_new = is_new && reply.log_end == 0;
    joined += reply.joined ? 1 : 0;
  }
  // Every majority that this voter was ever part of must have another member among those that have joined.
  if (!is_new && joined + majority() <= peers_.size() + 1) {
    if (std::exchange(has_warned_, true)) return;
    return context_.log(LogLevel::warning,
                        "Cannot join the quorum: this voter's disk is empty, and too few others have their logs to be "
                        "sure of the metadata. Restore the voters' folders, or delete the cluster's data");
  }
  may_copy_ = true;
  store_.set({epoch(), context_.node(), is_new});
  if (is_new) canvass(VoterRole::prospective);
}

// Elections.

void Raft::adopt(ControllerEpoch epoch) {
  follow(no_node);
  store_.set({epoch, no_node, store_.ballot().joined});
  vote_is_unsent_ = false;
  matched_ = acknowledged_ = 0;
  joins_at_.reset();
}

void Raft::follow(NodeId leader) {
  const bool led = leads();
  role_ = VoterRole::follower;
  leader_ = leader;
  followers_.clear();
  if (leader == no_node) {
    wait_for_election();
  } else {
    failed_elections_ = 0;
    context_.set_timer(timer_, settings_.fetch_timeout);
  }
  if (led) listener_.deposed();
}

void Raft::wait_for_election() {
  const Duration timeout = settings_.election_timeout * (1 << std::min(failed_elections_, election_doublings_max));
  context_.set_timer(timer_, context_.random().between(timeout, 2 * timeout));
}

void Raft::canvass(VoterRole role) {
  follow(no_node);
  if (leaving_ || !store_.ballot().joined) return;
  if (role == VoterRole::candidate) {
    adopt(successor(epoch()));
    cast_vote(context_.node());
  } else {
    for (const auto peer : peers_) send(peer, Vote{epoch(), true, log().tip()});
  }
  role_ = role;
  votes_ = {context_.node()};
  if (role == VoterRole::prospective) count_votes();
}

void Raft::cast_vote(NodeId candidate) {
  store_.set({epoch(), candidate, true});
  vote_is_unsent_ = true;
  if (store_.ballot_is_stored()) send_votes();
}

// A vote leaves only once it is on disk, so that no restart can cast it again.
void Raft::send_votes() {
  vote_is_unsent_ = false;
  const auto candidate = store_.ballot().voted_for;
  context_.observer().quorum_stepped({QuorumReport::Kind::voted, context_.node(), epoch(), {}, candidate});
  if (candidate != context_.node()) return send(candidate, VoteReply{epoch(), false, true});
  if (role_ != VoterRole::candidate) return;
  wait_for_election();
  for (const auto peer : peers_) send(peer, Vote{epoch(), false, log().tip()});
  count_votes();
}

void Raft::on(const Vote& vote, NodeId from) {
  const auto& ballot = store_.ballot();
  const bool is_open = ballot.joined && leader_ == no_node && vote.epoch == epoch();
  const bool is_recent = vote.tip >= log().tip();
  if (vote.pre_vote) {
    send(from, VoteReply{epoch(), true, is_open && is_recent});
    if (!is_open || role_ == VoterRole::candidate) return;
    // Of two that would stand, only the better one goes on, so that the votes are seldom split.
    if (!is_recent) return canvass(VoterRole::prospective);
    if (role_ == VoterRole::prospective && (vote.tip > log().tip() || from < context_.node())) follow(no_node);
  } else if (is_open && is_recent && (ballot.voted_for == no_node || ballot.voted_for == from)) {
    follow(no_node);
    context_.set_timer(timer_, settings_.fetch_timeout);
    cast_vote(from);
  } else {
    send(from, VoteReply{epoch(), false, false});
  }
}

void Raft::on(const VoteReply& reply, NodeId from) {
  if (reply.epoch != epoch() || role_ != (reply.pre_vote ? VoterRole::prospective : VoterRole::candidate)) return;
  if (!reply.granted) return context_.observer().reached(Probe::vote_refused);
  votes_.insert(from);
  count_votes();
}

void Raft::count_votes() {
  if (votes_.size() >= majority()) role_ == VoterRole::prospective ? canvass(VoterRole::candidate) : lead();
}

void Raft::on(const EndQuorumEpoch& end, NodeId from) {
  if (end.epoch == epoch() && from == leader_) canvass(VoterRole::prospective);
}

// Following.

void Raft::on(QuorumAppend& append, NodeId from) {
  if (!may_copy_) return probe();
  if (append.epoch < epoch()) return send(from, QuorumAppendReply{epoch()});
  INVARIANT(!leads());
  follow(from);
  round_ = append.round;
  if (!joins_at_) joins_at_ = append.log_end;

  auto& stretch = append.stretch;
  const bool has_news = stretch.snapshot || !stretch.entries.empty();
  if (stretch.snapshot && !log().holds(stretch.snapshot->tip)) {
    context_.observer().reached(Probe::snapshot_sent_to_a_voter);
    store_.install(std::move(*stretch.snapshot));
  }
  if (!log().holds(stretch.after)) {
    return send(from,
                QuorumAppendReply{epoch(), round_, false, stretch.after.end > log().end() ? log().end() : committed_});
  }
  take_entries(stretch);
  commit(std::max(log().start(), std::min(append.committed, matched_)));
  if (!has_news || store_.stored_end() >= matched_) acknowledge();
}

void Raft::take_entries(LogStretch& stretch) {
  auto end = stretch.after.end;
  for (auto& entry : stretch.entries) {
    if (log().holds({entry.epoch, ++end})) continue;
    if (end <= log().end()) {
      INVARIANT(end > committed_);
      context_.observer().reached(Probe::metadata_log_truncated);
      store_.truncate(end - 1);
    }
    store_.append(std::move(entry));
  }
  matched_ = std::max(matched_, end);
}

void Raft::acknowledge() {
  acknowledged_ = std::min(matched_, store_.stored_end());
  send(leader_, QuorumAppendReply{epoch(), round_, true, acknowledged_});
  if (store_.ballot().joined || !joins_at_ || acknowledged_ < *joins_at_) return;
  context_.observer().reached(Probe::voter_rejoined);
  report_event(context_, {.kind = EventKind::controller, .text = "Has copied the metadata log, and votes again"});
  store_.set({epoch(), store_.ballot().voted_for, true});
}

// Leading.

void Raft::lead() {
  role_ = VoterRole::leader;
  leader_ = context_.node();
  failed_elections_ = 0;
  epoch_start_ = log().end();
  for (const auto peer : peers_) followers_[peer] = {.next = log().end(), .last_heard = context_.now()};
  context_.set_timer(timer_, Duration(settings_.fetch_timeout) / heartbeats_in_a_timeout);
  context_.observer().quorum_stepped({QuorumReport::Kind::won, context_.node(), epoch(), log().tip()});
  listener_.elected();
}

void Raft::append(Bytes records) {
  INVARIANT(leads());
  store_.append({epoch(), std::move(records)});
  for (auto& [peer, follower] : followers_) replicate(peer, follower);
  store_.flush();
}

void Raft::replicate(NodeId to, Follower& follower) {
  auto end = log().end();
  // Entries would only pile up in the link to one that has gone quiet.
  if (context_.now() - follower.last_heard > settings_.fetch_timeout) {
    end = follower.next = std::max(follower.next, log().start());
  }
  send(to, QuorumAppend{epoch(), follower.round, log().stretch(follower.next, end), committed_, log().end()});
  follower.next = end;
}

void Raft::on(const QuorumAppendReply& reply, NodeId from) {
  if (!leads() || reply.epoch != epoch()) return;
  auto& follower = followers_.at(from);
  follower.last_heard = context_.now();
  if (reply.accepted) {
    follower.stored = std::max(follower.stored, reply.offset);
    if (follower.next < log().end()) replicate(from, follower);
    commit_what_is_stored();
  } else if (reply.round == follower.round) {
    ++follower.round;
    follower.next = std::min(reply.offset, log().end());
    follower.stored = std::min(follower.stored, follower.next);
    replicate(from, follower);
  }
}

void Raft::check_quorum() {
  std::size_t heard = 1;
  for (auto& [peer, follower] : followers_) {
    heard += context_.now() - follower.last_heard <= settings_.fetch_timeout * 3 / 2 ? 1 : 0;
    replicate(peer, follower);
  }
  context_.set_timer(timer_, Duration(settings_.fetch_timeout) / heartbeats_in_a_timeout);
  if (heard >= majority()) return;
  context_.log(LogLevel::warning, "Resigning, since no majority of the voters answers");
  context_.observer().reached(Probe::leader_lost_its_quorum);
  resign();
}

void Raft::resign(bool leaving) {
  leaving_ = leaving_ || leaving;
  if (!leads()) return;
  for (const auto peer : peers_) send(peer, EndQuorumEpoch{epoch()});
  follow(no_node);
}

void Raft::commit_what_is_stored() {
  std::vector<Offset> ends{store_.stored_end()};
  for (const auto& [peer, follower] : followers_) ends.push_back(follower.stored);
  std::ranges::sort(ends, std::greater());
  // A majority may hold an earlier epoch's entry that a later leader still replaces.
  if (const auto end = ends[majority() - 1]; end > epoch_start_) commit(end);
}

void Raft::commit(Offset end) {
  if (end <= committed_) return;
  committed_ = end;
  listener_.commit_advanced();
}

void Raft::compact(Bytes records) {
  store_.install({log().tip_at(committed_), std::move(records)});
  store_.flush();
}

}  // namespace understudy
