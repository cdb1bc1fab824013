#include "actors/transaction/courier.hpp"

#include <algorithm>

#include "actors/broker/apis/coordinators.hpp"
#include "actors/coordinator/internal_topics.hpp"
#include "actors/group/messages.hpp"
#include "actors/transaction/messages.hpp"
#include "protocol/records/record.hpp"
#include "runtime/script/script.hpp"

namespace understudy {
namespace {

// After this the producer is told to try again.
constexpr Duration verification_timeout = 2s;
constexpr Duration marker_timeout = 30s;
// How often a request in flight looks to see whether its link has reset or its leader has moved.
constexpr Duration lookout_interval = 50ms;
constexpr Duration backoff_min = 2ms;
constexpr Duration backoff_max = 250ms;

Duration longer(Duration backoff) { return std::clamp(2 * backoff, backoff_min, backoff_max); }

const PartitionState* state_of(const ClusterView& view, const PartitionId& partition) {
  const auto* topic = view.topic(partition.topic);
  return topic != nullptr ? topic->partition(partition.index) : nullptr;
}

std::vector<PartitionId> partitions_of(const DeliverMarkers& request, const ClusterView& view) {
  std::vector<PartitionId> partitions;
  for (const auto& [name, indexes] : request.partitions) {
    const auto* topic = view.topic(name);
    if (topic == nullptr) continue;
    for (const auto index : indexes) partitions.push_back({topic->info.id, index});
  }
  return partitions;
}

PartitionsVerified refusal(const VerifyPartitions& request, ErrorCode error) {
  return {std::vector(request.partitions.size(), error)};
}

// Whether the coordinator, or its view of the topics, may be there on a later attempt.
bool is_passing(ErrorCode error) { return is_retriable(error) && error != ErrorCode::concurrent_transactions; }

class Courier {
 public:
  Courier(Script& script, std::shared_ptr<BrokerState> broker)
      : script_(script), context_(script.context()), broker_(std::move(broker)) {
    context_.watch_links();
    script_.on<LinkReset>([this](LinkReset& reset, const Sender&) { ++resets_[reset.peer]; });
    script_.on<VerifyPartitions>([this](VerifyPartitions& request, const Sender& sender) {
      const bool is_from_here = sender.address.node == context_.node();
      script_.start(answer(sender, is_from_here ? verify(std::move(request)) : serve(std::move(request))));
    });
    script_.on<WriteMarkers>([this](WriteMarkers& request, const Sender& sender) {
      script_.start(answer(sender, serve(std::move(request))));
    });
    script_.on<DeliverMarkers>([this](DeliverMarkers& request, const Sender& sender) {
      deliveries_[request.transactional_id] = sender.tag;
      script_.start(deliver(std::move(request), sender));
    });
  }

 private:
  struct Delivery {
    const DeliverMarkers& request;
    Tag tag = 0;
    TaskGroup attempts;
  };

  template <class Reply>
  Task<> answer(Sender sender, Task<Reply> work) {
    Reply reply = co_await std::move(work);
    context_.reply(sender, std::move(reply));
  }

  // Has the courier of `leader` serve the request. Gives nothing if the outcome is unknown, which it becomes as soon as
  // the link resets or one of `targets` changes its leader. A late answer is dropped.
  template <class Reply, class Request>
  Task<std::optional<Reply>> ask(NodeId leader, const Request& request, const std::vector<MarkerTarget>& targets,
                                 Duration timeout) {
    if (leader == no_node) co_return std::nullopt;
    if (leader == context_.node()) co_return co_await serve(request);
    std::optional<Reply> reply;
    Signal answered(script_);
    TaskGroup asking(script_);
    asking.start_unjoined(await_reply(leader, request, timeout, reply, answered));
    const auto resets = resets_[leader];
    while (true) {
      const bool is_over = co_await answered.wait(lookout_interval);
      if (is_over || asking.size() == 0 || resets_[leader] != resets || have_moved(targets)) co_return reply;
    }
  }

  template <class Reply>
  Task<> await_reply(NodeId node, Message request, Duration timeout, std::optional<Reply>& reply, Signal& answered) {
    const Address courier{node, Role::transaction_courier};
    reply = co_await script_.ask<Reply>(courier, std::move(request), timeout);
    answered.notify();
  }

  [[nodiscard]] bool have_moved(const std::vector<MarkerTarget>& targets) const {
    const auto view = broker_->view();
    return std::ranges::any_of(targets, [&view](const MarkerTarget& target) {
      const auto* state = state_of(*view, target.partition);
      return state == nullptr || state->leader_epoch != target.leader_epoch;
    });
  }

  // On the broker that has the write.
  Task<PartitionsVerified> verify(VerifyPartitions request) {
    const auto deadline = script_.now() + verification_timeout;
    for (auto backoff = backoff_min;; backoff = longer(backoff)) {
      const auto view = broker_->view();
      std::optional<PartitionsVerified> verified;
      if (const auto* state = coordinating_partition(*view, Role::transaction_coordinator, request.transactional_id)) {
        const std::vector<MarkerTarget> coordinator{{state->id, state->leader_epoch}};
        verified = co_await ask<PartitionsVerified>(state->leader, request, coordinator, deadline - script_.now());
      }
      if (verified && std::ranges::none_of(verified->errors, is_passing)) co_return std::move(*verified);
      if (script_.now() + backoff >= deadline) co_return refusal(request, ErrorCode::coordinator_not_available);
      co_await script_.sleep(backoff);
    }
  }

  // On the coordinator's broker. It will send the markers, so it must know each topic, and by the same id.
  Task<PartitionsVerified> serve(VerifyPartitions request) {
    const auto view = broker_->view();
    const auto* state = coordinating_partition(*view, Role::transaction_coordinator, request.transactional_id);
    if (state == nullptr) co_return refusal(request, ErrorCode::not_coordinator);
    NamedPartitions named;
    for (const auto& partition : request.partitions) {
      if (state_of(*view, partition) == nullptr) co_return refusal(request, ErrorCode::unknown_topic_or_partition);
      named[view->topic(partition.topic)->info.name].insert(partition.index);
    }
    const ProducerIdentity producer{request.producer_id, request.producer_epoch};
    TransactionRequest question{request.transactional_id};
    if (request.add) {
      question.action = AddPartitions{producer, std::move(named), true};
    } else {
      question.action = VerifyProducer{producer, std::move(named)};
    }
    const auto coordinator = partition_address(context_.node(), Role::transaction_coordinator, state->id);
    const Message reply = co_await script_.ask_any(coordinator, std::move(question), verification_timeout);
    const auto* answer = reply.get_if<TransactionAnswer>();
    if (answer == nullptr) co_return refusal(request, ErrorCode::not_coordinator);
    PartitionsVerified verified{.coordinator_epoch = answer->coordinator_epoch};
    for (const auto& partition : request.partitions) {
      verified.errors.push_back(answer->error_for(view->topic(partition.topic)->info.name, partition.index));
    }
    co_return verified;
  }

  // On the coordinator's broker. Only the answer to a partition's latest attempt counts, so when the delivery ends each
  // earlier attempt has arrived, been lost, or been outdated by a new leader epoch: none can end the next transaction.
  Task<> deliver(DeliverMarkers request, Sender coordinator) {
    Delivery delivery{request, coordinator.tag, TaskGroup(script_)};
    // A topic that the view lacks has been deleted only if the view is as new as the coordinator's election.
    const auto view = broker_->view();
    const auto* own = state_of(*view, coordinator.address.partition());
    const bool is_early = own == nullptr || raw(own->leader_epoch) < request.verdict.coordinator_epoch;
    if (is_early) {
      co_await script_.sleep(lookout_interval);
    } else {
      dispatch(delivery, partitions_of(request, *view), {});
      co_await delivery.attempts.join();
    }
    if (!is_current(delivery)) co_return;
    deliveries_.erase(request.transactional_id);
    context_.reply(coordinator, MarkersDelivered{request.transactional_id, is_early});
  }

  [[nodiscard]] bool is_current(const Delivery& delivery) const {
    const auto current = deliveries_.find(delivery.request.transactional_id);
    return current != deliveries_.end() && current->second == delivery.tag;
  }

  // Each leader is tried on its own, so that one that is cut off holds up no other's partitions.
  void dispatch(Delivery& delivery, const std::vector<PartitionId>& partitions, Duration backoff) {
    const auto view = broker_->view();
    std::map<NodeId, std::vector<MarkerTarget>> by_leader;
    for (const auto& partition : partitions) {
      if (const auto* state = state_of(*view, partition))
        by_leader[state->leader].push_back({partition, state->leader_epoch});
    }
    for (auto& [leader, targets] : by_leader) {
      delivery.attempts.start(
          attempt(delivery, leader, {delivery.request.verdict, std::move(targets)}, longer(backoff)));
    }
  }

  Task<> attempt(Delivery& delivery, NodeId leader, WriteMarkers request, Duration backoff) {
    if (!is_current(delivery)) co_return;
    const auto written = co_await ask<MarkersWritten>(leader, request, request.targets, 2 * marker_timeout);
    std::vector<PartitionId> left;
    for (std::size_t index = 0; index < request.targets.size(); ++index) {
      const auto error = written ? written->errors.at(index) : ErrorCode::request_timed_out;
      if (error == ErrorCode::transaction_coordinator_fenced && is_current(delivery)) {
        deliveries_.erase(delivery.request.transactional_id);
      }
      // A partition that has seen a later epoch of the producer has no use for this marker.
      if (error != ErrorCode::none && error != ErrorCode::invalid_producer_epoch) {
        left.push_back(request.targets[index].partition);
      }
    }
    if (left.empty()) co_return;
    co_await script_.sleep(backoff);
    dispatch(delivery, left, backoff);
  }

  // On the partitions' leader.
  Task<MarkersWritten> serve(WriteMarkers request) {
    MarkersWritten written{std::vector(request.targets.size(), ErrorCode::none)};
    TaskGroup writes(script_);
    for (std::size_t index = 0; index < request.targets.size(); ++index) {
      writes.start(write_marker(request.verdict, request.targets[index], written.errors[index]));
    }
    co_await writes.join();
    co_return written;
  }

  Task<> write_marker(Verdict verdict, MarkerTarget target, ErrorCode& error) {
    error = ErrorCode::not_leader_or_follower;
    const auto view = broker_->view();
    const auto* state = state_of(*view, target.partition);
    if (state == nullptr || (target.leader_epoch != no_leader_epoch && target.leader_epoch != state->leader_epoch))
      co_return;
    AppendRecords append{.timeout = marker_timeout,
                         .guard = {.leader_epoch = target.leader_epoch, .bumps_epoch = verdict.bumps_epoch}};
    append.records.batch = build_marker_batch(verdict.producer_id, verdict.producer_epoch,
                                              {verdict.committed, verdict.coordinator_epoch}, context_.wall_clock());
    const bool holds_offsets = view->topic(target.partition.topic)->info.name == offsets_topic;
    const auto writer =
        partition_address(context_.node(), holds_offsets ? Role::group_coordinator : Role::replica, target.partition);
    Message request = holds_offsets ? Message(WriteGroupMarker{std::move(append)}) : Message(std::move(append));
    const Message reply = co_await script_.ask_any(writer, std::move(request), marker_timeout);
    if (const auto* appended = reply.get_if<RecordsAppended>()) error = appended->failure.code;
    if (reply.get_if<GroupMarkerWritten>() != nullptr) error = ErrorCode::none;
    if (const auto* refused = reply.get_if<CoordinatorRefusal>(); refused != nullptr && !is_retriable(refused->error)) {
      error = refused->error;
    }
  }

  Script& script_;
  Context& context_;
  std::shared_ptr<BrokerState> broker_;
  std::map<NodeId, std::uint64_t> resets_;
  std::map<std::string, Tag> deliveries_;  // The one that is under way for each transactional id.
};

}  // namespace

MachineFactory transaction_courier(std::shared_ptr<BrokerState> broker) {
  return script_factory([broker = std::move(broker)](Script& script) -> Task<> {
    Courier courier(script, broker);  // NOLINT(misc-const-correctness): its handlers change it.
    co_await script.sleep(forever);
  });
}

}  // namespace understudy
