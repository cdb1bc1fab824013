#pragma once

#include <deque>
#include <functional>
#include <map>

#include "actors/broker/broker_state.hpp"
#include "runtime/context.hpp"

namespace understudy {

// A broker's requests to whichever controller is active. Each is sent again until it is answered.
class ControllerChannel {
 public:
  ControllerChannel(Context& context, std::uint32_t retry_timer) : context_(context), retry_timer_(retry_timer) {}

  [[nodiscard]] NodeId controller() const { return controller_.node; }
  // The controller or this broker's registration is new, or the link between them was reset.
  void reconnect(const Address& controller, BrokerEpoch broker_epoch);
  void retry();
  // Fills in the broker's epoch. `done` follows the commands that the report leads to.
  void report(ReplicasFailed failure, std::function<void()> done);

  void on(IsrProposal& proposal, const Sender& replica);
  void on(TakeProducerId& request, const Sender& client);
  void on(AskController& request, const Sender& client);
  void on(ForwardedRequest& request, const Sender& client);

  void on(AlterPartitionReply& reply, const Sender& sender);
  void on(ReplicasFailedReply& reply, const Sender& sender);
  void on(ProducerIdBlock& block, const Sender& sender);
  void on(ForwardedResponse& response, const Sender& sender);

 private:
  struct Request {
    std::function<Message()> make;
    Sender client;
    Instant deadline = Instant::max();
    std::function<void()> done;
  };

  struct Proposals {
    std::vector<IsrProposal> proposals;
    std::vector<Sender> replicas;
  };

  void send(Request request);
  // Gives the request if this answer settles it.
  [[nodiscard]] std::optional<Request> settle(Tag tag, bool try_again);
  void send_proposals();
  void hand_out_producer_ids();

  Context& context_;
  std::uint32_t retry_timer_;
  Duration backoff_{};
  Address controller_;
  BrokerEpoch broker_epoch_ = no_broker_epoch;
  Tag last_tag_ = 0;
  std::map<Tag, Request> in_flight_;
  std::vector<Request> refused_;

  Proposals queued_;
  Proposals sent_;

  ProducerIdBlock producer_ids_;
  bool awaiting_producer_ids_ = false;
  std::deque<std::pair<Sender, Instant>> wanting_producer_ids_;
};

}  // namespace understudy
