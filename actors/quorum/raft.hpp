// One voter's part in Raft, with pre-vote and check-quorum. It knows nothing of what the entries say.
#pragma once

#include <map>
#include <set>

#include "actors/quorum/voter_store.hpp"
#include "protocol/messages/operation.hpp"
#include "runtime/settings/settings.hpp"

namespace understudy {

class Raft {
 public:
  class Listener {
   public:
    virtual ~Listener() = default;
    // It must append the epoch's first entry. Nothing commits before that does.
    virtual void elected() = 0;
    virtual void deposed() = 0;
    virtual void commit_advanced() = 0;
    virtual void loaded() = 0;
  };

  struct Follower {
    Offset next = 0;
    Offset stored = 0;
    std::uint64_t round = 0;
    Instant last_heard;
  };

  // Takes the actor's timer with this id. `voters` has this node among them.
  Raft(Context& context, Listener& listener, const Settings& settings, std::vector<NodeId> voters, std::uint32_t timer);

  // False if the message is not for Raft alone.
  bool receive(Message& message, const Sender& sender);

  // As the leader.
  void append(Bytes records);
  // Replaces the committed entries with `records`.
  void compact(Bytes records);
  // Does nothing unless it leads. If it is `leaving`, it never stands again.
  void resign(bool leaving = false);

  [[nodiscard]] bool leads() const { return role_ == VoterRole::leader; }
  // It leads, and knows all that any leader has committed.
  [[nodiscard]] bool is_active() const { return leads() && committed_ > epoch_start_; }
  [[nodiscard]] ControllerEpoch epoch() const { return store_.ballot().epoch; }
  [[nodiscard]] NodeId leader() const { return leader_; }
  [[nodiscard]] const MetadataLog& log() const { return store_.log(); }
  [[nodiscard]] Offset committed() const { return committed_; }
  [[nodiscard]] const std::map<NodeId, Follower>& followers() const { return followers_; }
  [[nodiscard]] VoterView view() const;

 private:
  void take(Message& message, const Sender& sender);
  void on(const Vote& vote, NodeId from);
  void on(const VoteReply& reply, NodeId from);
  void on(QuorumAppend& append, NodeId from);
  void on(const QuorumAppendReply& reply, NodeId from);
  void on(const EndQuorumEpoch& end, NodeId from);
  void on(const QuorumProbe& probe, NodeId from);
  void on(const QuorumProbeReply& reply, NodeId from);
  void on_loaded();
  void on_written();
  void on_link_reset(const LinkReset& reset);
  void on_timer();

  void probe();
  void weigh_probes();

  void adopt(ControllerEpoch epoch);
  void follow(NodeId leader);
  void canvass(VoterRole role);
  void count_votes();
  void cast_vote(NodeId candidate);
  void send_votes();
  void wait_for_election();

  void take_entries(LogStretch& stretch);
  void acknowledge();

  void lead();
  void replicate(NodeId to, Follower& follower);
  void check_quorum();
  void commit_what_is_stored();
  void commit(Offset end);

  void send(NodeId to, Message message) { context_.send({to, Role::controller}, std::move(message)); }
  [[nodiscard]] std::size_t majority() const { return (peers_.size() + 1) / 2 + 1; }

  Context& context_;
  Listener& listener_;
  QuorumSettings settings_;
  bool deaths_are_noticed_;
  std::vector<NodeId> peers_;
  std::uint32_t timer_;
  VoterStore store_{context_};
  bool is_loaded_ = false;
  std::vector<std::pair<Message, Sender>> early_;

  VoterRole role_ = VoterRole::follower;
  NodeId leader_ = no_node;  // Only for as long as it is heard from.
  Offset committed_ = 0;
  bool leaving_ = false;

  // Until it has joined.
  std::map<NodeId, QuorumProbeReply> probed_;
  bool may_copy_ = false;
  bool has_warned_ = false;
  std::optional<Offset> joins_at_;

  std::set<NodeId> votes_;
  int failed_elections_ = 0;
  bool vote_is_unsent_ = false;

  // As a follower in this epoch.
  Offset matched_ = 0;
  Offset acknowledged_ = 0;
  std::uint64_t round_ = 0;

  Offset epoch_start_ = 0;
  std::map<NodeId, Follower> followers_;
};

}  // namespace understudy
