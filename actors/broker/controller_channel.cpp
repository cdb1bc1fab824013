#include "actors/broker/controller_channel.hpp"

#include <algorithm>

#include "protocol/invariant.hpp"

namespace understudy {
namespace {

constexpr Duration backoff_min = 2ms;
constexpr Duration backoff_max = 250ms;
constexpr Duration operator_timeout = 60s;

}  // namespace

void ControllerChannel::send(Request request) {
  const auto now = context_.now();
  while (!in_flight_.empty() && in_flight_.begin()->second.deadline < now) in_flight_.erase(in_flight_.begin());
  if (request.deadline < now) return;
  ++last_tag_;
  if (controller_.node != no_node) context_.send(controller_, request.make(), last_tag_);
  in_flight_.emplace(last_tag_, std::move(request));
}

void ControllerChannel::reconnect(const Address& controller, BrokerEpoch broker_epoch) {
  controller_ = controller;
  broker_epoch_ = broker_epoch;
  for (auto& [tag, request] : std::exchange(in_flight_, {})) send(std::move(request));
  retry();
}

void ControllerChannel::retry() {
  for (auto& request : std::exchange(refused_, {})) send(std::move(request));
}

std::optional<ControllerChannel::Request> ControllerChannel::settle(Tag tag, bool try_again) {
  auto request = in_flight_.extract(tag);
  if (!request) return std::nullopt;
  if (!try_again) {
    backoff_ = {};
    return std::move(request.mapped());
  }
  refused_.push_back(std::move(request.mapped()));
  if (!context_.timer_is_set(retry_timer_)) {
    backoff_ = std::clamp(2 * backoff_, backoff_min, backoff_max);
    context_.set_timer(retry_timer_, backoff_);
  }
  return std::nullopt;
}

void ControllerChannel::on(AskController& request, const Sender& client) {
  send({[forwarded = std::move(request.request)] { return forwarded; }, client, context_.now() + request.timeout});
}

void ControllerChannel::on(ForwardedRequest& request, const Sender& client) {
  AskController ask{std::move(request), operator_timeout};
  on(ask, client);
}

void ControllerChannel::on(ForwardedResponse& response, const Sender& sender) {
  const bool try_again =
      response.error == ErrorCode::not_controller || response.error == ErrorCode::throttling_quota_exceeded;
  if (const auto request = settle(sender.tag, try_again)) context_.reply(request->client, std::move(response));
}

void ControllerChannel::report(ReplicasFailed failure, std::function<void()> done) {
  const auto make = [this, failure = std::move(failure)] {
    auto stamped = failure;
    stamped.broker_epoch = broker_epoch_;
    return stamped;
  };
  send({.make = make, .done = std::move(done)});
}

void ControllerChannel::on(ReplicasFailedReply& reply, const Sender& sender) {
  if (const auto request = settle(sender.tag, reply.error != ErrorCode::none)) request->done();
}

void ControllerChannel::on(IsrProposal& proposal, const Sender& replica) {
  queued_.proposals.push_back(std::move(proposal));
  queued_.replicas.push_back(replica);
  send_proposals();
}

// One request is in flight at a time, so that the proposals made meanwhile share the next.
void ControllerChannel::send_proposals() {
  if (!sent_.proposals.empty() || queued_.proposals.empty()) return;
  sent_ = std::exchange(queued_, {});
  send({[this] { return AlterPartition{broker_epoch_, sent_.proposals}; }});
}

void ControllerChannel::on(AlterPartitionReply& reply, const Sender& sender) {
  if (!settle(sender.tag, reply.error != ErrorCode::none)) return;
  const auto replicas = std::exchange(sent_, {}).replicas;
  INVARIANT(reply.outcomes.size() == replicas.size());
  for (std::size_t index = 0; index < replicas.size(); ++index) {
    context_.reply(replicas[index], std::move(reply.outcomes[index]));
  }
  send_proposals();
}

void ControllerChannel::on(TakeProducerId& request, const Sender& client) {
  wanting_producer_ids_.emplace_back(client, context_.now() + request.timeout);
  hand_out_producer_ids();
}

void ControllerChannel::on(ProducerIdBlock& block, const Sender& sender) {
  if (!settle(sender.tag, block.error != ErrorCode::none)) return;
  awaiting_producer_ids_ = false;
  producer_ids_ = block;
  hand_out_producer_ids();
}

void ControllerChannel::hand_out_producer_ids() {
  for (; !wanting_producer_ids_.empty(); wanting_producer_ids_.pop_front()) {
    const auto& [client, deadline] = wanting_producer_ids_.front();
    if (deadline < context_.now()) continue;
    if (producer_ids_.count == 0) {
      if (!std::exchange(awaiting_producer_ids_, true)) send({[] { return AllocateProducerIds{}; }});
      return;
    }
    --producer_ids_.count;
    context_.reply(client, ProducerIdBlock{.first = producer_ids_.first++, .count = 1});
  }
}

}  // namespace understudy
