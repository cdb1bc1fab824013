#include "tools/simulation/replication_checker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "protocol/messages/address.hpp"
#include "runtime/text.hpp"
#include "tools/simulation/broken_invariant.hpp"

namespace understudy::simulation {

namespace {

template <class... Args>
[[noreturn]] void fail(const char* invariant, const ReplicaId& replica, fmt::format_string<Args...> format,
                       Args&&... args) {
  const auto detail = fmt::vformat(format, fmt::make_format_args(args...));
  throw BrokenInvariant(invariant, fmt::format("broker:{} {}", raw(replica.broker), detail), replica.partition);
}

std::size_t place(Offset offset) { return static_cast<std::size_t>(offset); }

bool contains(const std::vector<NodeId>& brokers, NodeId broker) {
  return std::ranges::find(brokers, broker) != brokers.end();
}

std::string describe(const PartitionState& state) {
  return fmt::format("leader {} in epoch {} with ISR [{}] {}of [{}] at partition epoch {}", raw(state.leader),
                     raw(state.leader_epoch), join(state.isr, ","),
                     state.eligible.empty() ? "" : "and ELR [" + join(state.eligible, ",") + "] ",
                     join(state.replicas, ","), raw(state.partition_epoch));
}

}  // namespace

Offset ReplicationChecker::Partition::held_by(Replica& replica) const {
  for (const auto end = std::min(replica.end(), committed_end()); replica.matched < end; ++replica.matched) {
    if (!replica.log[place(replica.matched)].may_equal(committed[place(replica.matched)])) break;
  }
  return replica.matched;
}

ReplicationChecker::Partition* ReplicationChecker::find(const PartitionId& partition) {
  if (forgotten_.contains(partition.topic)) return nullptr;
  const auto [entry, is_new] = partitions_.try_emplace(partition);
  if (is_new) entry->second.licence = licences_[partition.topic];
  return &entry->second;
}

void ReplicationChecker::claim_epoch(Partition& partition, const ReplicaId& replica, LeaderEpoch epoch) {
  const auto first = partition.leaders.try_emplace(epoch, replica.broker).first->second;
  if (first != replica.broker) {
    fail("one-leader-per-epoch", replica, "leads in epoch {}, which is broker:{}'s", raw(epoch), raw(first));
  }
}

void ReplicationChecker::enter_epoch(Replica& model, const ReplicaId& replica, LeaderEpoch epoch) {
  if (epoch < model.epoch) fail("epochs-never-fall", replica, "went from epoch {} to {}", raw(model.epoch), raw(epoch));
  model.epoch = epoch;
}

void ReplicationChecker::check_isr_complete(Partition& partition, const char* invariant) {
  const auto* state = partition.state();
  if (state == nullptr) return;
  for (const auto* members : {&state->isr, &state->eligible}) {
    for (const auto member : *members) {
      if (const auto held = partition.held_by(member); held < partition.committed_end()) {
        fail(invariant, {member, state->id}, "is {} without the committed offsets [{}, {})",
             members == &state->isr ? "in the ISR" : "eligible to lead", held, partition.committed_end());
      }
    }
  }
}

void ReplicationChecker::log_opened(const ReplicaId& replica, Offset start, Offset end) {
  events_.note(replica, "opened its log at [{}, {})", {start, end});
  auto* partition = find(replica.partition);
  if (partition == nullptr) return;
  auto& model = partition->replicas[replica.broker];
  std::optional<Log> recovered;
  const auto consider = [&](const Log& version) {
    if (version.size() < place(end)) return;
    if (!recovered) recovered.emplace(version.begin(), version.begin() + end);
    for (std::size_t offset = 0; offset < place(end); ++offset) {
      if ((*recovered)[offset] != version[offset]) (*recovered)[offset] = {};
    }
  };
  consider(model.log);
  std::ranges::for_each(model.before_truncations, consider);
  // The disk can have emptied the log and moved its start before the replica heard that it had.
  if (!recovered && start == end) recovered.emplace(place(end));
  if (!recovered) fail("well-formed-log", replica, "recovered {} records, more than it ever wrote", end);
  model = {.log = std::move(*recovered), .before_truncations = std::move(model.before_truncations), .start = start};
  check_isr_complete(*partition, "restart-keeps-committed");
}

void ReplicationChecker::became_leader(const ReplicaId& replica, LeaderEpoch epoch, Offset log_end) {
  events_.note(replica, "leads epoch {} from offset {}", {raw(epoch), log_end});
  on_moment(Moment::election, replica.broker);
  auto* partition = find(replica.partition);
  if (partition == nullptr) return;
  claim_epoch(*partition, replica, epoch);
  enter_epoch(partition->replicas[replica.broker], replica, epoch);
  partition->replicas[replica.broker].last_led = epoch;
  // A command can arrive late, so the broker answers only for what was committed up to its own epoch.
  const auto held = partition->held_by(replica.broker);
  for (const auto& [earlier, end] : partition->committed_by_epoch) {
    if (earlier <= epoch && held < end) {
      fail("leader-is-complete", replica, "leads epoch {} without the committed offsets [{}, {})", raw(epoch), held,
           end);
    }
  }
}

void ReplicationChecker::appended(const ReplicaId& replica, const Batch& batch) {
  const auto& header = batch.header;
  events_.note(replica, "appended [{}, {}) of epoch {}",
               {header.base_offset, header.end_offset(), raw(header.leader_epoch)});
  auto* partition = find(replica.partition);
  if (partition == nullptr) return;
  auto& model = partition->replicas[replica.broker];
  const auto& licence = partition->licence;
  const bool skips_cleaned = licence.compacted && (licence.unclean || header.base_offset <= partition->committed_end());
  if (header.base_offset < model.end() || (header.base_offset > model.end() && !skips_cleaned)) {
    fail("well-formed-log", replica, "appended at offset {} to a log that ends at {}", header.base_offset, model.end());
  }
  if (model.end() > model.start && header.leader_epoch < model.log.back().epoch) {
    fail("epochs-never-fall", replica, "appended epoch {} after epoch {}", raw(header.leader_epoch),
         raw(model.log.back().epoch));
  }
  const Entry entry{header.leader_epoch, licence.compacted ? 0 : header.crc};
  for (const auto& [broker, other] : partition->replicas) {
    if (other.end() <= header.base_offset) continue;
    if (const auto& theirs = other.log[place(header.base_offset)]; theirs.epoch == entry.epoch && theirs != entry) {
      fail("log-matching", replica, "and broker:{} hold different records at offset {} of epoch {}", raw(broker),
           header.base_offset, raw(entry.epoch));
    }
  }
  model.log.resize(place(header.base_offset));
  model.log.resize(place(header.end_offset()), entry);
}

void ReplicationChecker::truncated(const ReplicaId& replica, Offset start, Offset end) {
  events_.note(replica, "truncated to [{}, {})", {start, end});
  auto* partition = find(replica.partition);
  if (partition == nullptr) return;
  auto& model = partition->replicas[replica.broker];
  if (end < model.high_watermark && !partition->licence.unclean) {
    fail("truncation-keeps-committed", replica, "truncated to {}, below its high watermark {}", end,
         model.high_watermark);
  }
  if (end < model.end()) {
    model.before_truncations.push_back(model.log);
    on_moment(Moment::truncation, replica.broker);
  }
  model.log.resize(place(end));
  model.start = start;
  model.matched = std::min(model.matched, end);
  model.high_watermark = std::min(model.high_watermark, end);
  if (start > partition->committed_end() && !partition->licence.unclean) {
    fail("ordered-offsets", replica, "starts at {}, past the committed end {}", start, partition->committed_end());
  }
  check_isr_complete(*partition, "truncation-keeps-committed");
}

void ReplicationChecker::high_watermark_moved(const ReplicaId& replica, LeaderEpoch epoch, bool leads,
                                              Offset high_watermark) {
  events_.note(replica, leads ? "committed up to {} in epoch {}" : "has high watermark {} in epoch {}",
               {high_watermark, raw(epoch)});
  auto* partition = find(replica.partition);
  if (partition == nullptr) return;
  auto& model = partition->replicas[replica.broker];
  if (high_watermark > model.end()) {
    fail("ordered-offsets", replica, "has high watermark {} past its log end {}", high_watermark, model.end());
  }
  if (leads && epoch == model.epoch && high_watermark < model.high_watermark) {
    fail("ordered-offsets", replica, "lowered its high watermark from {} to {}", model.high_watermark, high_watermark);
  }
  enter_epoch(model, replica, epoch);
  model.high_watermark = high_watermark;
  if (leads) claim_epoch(*partition, replica, epoch);
  if (partition->licence.unclean) return;
  const auto held = partition->held_by(replica.broker);
  if (held >= high_watermark) return;
  if (!leads || held < partition->committed_end()) {
    fail("log-matching", replica, "has high watermark {}, but matches the committed log only below {}", high_watermark,
         held);
  }
  commit(*partition, replica, epoch, high_watermark);
}

void ReplicationChecker::commit(Partition& partition, const ReplicaId& leader, LeaderEpoch epoch,
                                Offset high_watermark) const {
  const auto& log = partition.replicas[leader.broker].log;
  partition.committed.insert(partition.committed.end(), log.begin() + partition.committed_end(),
                             log.begin() + high_watermark);
  partition.committed_by_epoch[epoch] = high_watermark;
  check_isr_complete(partition, "isr-is-complete");
  std::size_t copies = 0;
  for (auto* replicas : {&partition.replicas, &partition.removed}) {
    for (auto& [broker, replica] : *replicas) copies += partition.held_by(replica) >= high_watermark ? 1 : 0;
  }
  if (copies >= min_isr_) return;
  // The minimum is capped at the number of replicas, in whichever state of its epoch the leader knows.
  const auto allows = [&](const auto& entry) {
    return entry.second.leader_epoch == epoch && entry.second.replicas.size() <= copies;
  };
  if (std::ranges::none_of(partition.states, allows)) {
    fail("minimum-isr", leader, "committed up to {} with {} copies", high_watermark, copies);
  }
}

void ReplicationChecker::acknowledged(const ReplicaId& replica, const BatchHeader& batch, bool acks_all) {
  events_.note(replica, acks_all ? "acknowledged [{}, {}) with acks=all" : "acknowledged [{}, {}) with acks=1",
               {batch.base_offset, batch.end_offset()});
  auto* partition = find(replica.partition);
  if (partition == nullptr || !acks_all) return;
  on_moment(Moment::acknowledgement, replica.broker);
  if (partition->licence.unclean) return;
  for (auto offset = batch.base_offset; offset < batch.end_offset(); ++offset) {
    const auto* entry = offset < partition->committed_end() ? &partition->committed[place(offset)] : nullptr;
    if (entry == nullptr || (entry->is_known() && !partition->licence.compacted && entry->batch_crc != batch.crc)) {
      fail("acknowledged-means-committed", replica, "acknowledged a record that is not committed at offset {}", offset);
    }
  }
}

void ReplicationChecker::log_removed(const ReplicaId& replica) {
  events_.note(replica, "removed its log");
  auto* partition = find(replica.partition);
  if (partition == nullptr) return;
  partition->removed[replica.broker] = std::exchange(partition->replicas[replica.broker], {});
  check_isr_complete(*partition, "truncation-keeps-committed");
}

void ReplicationChecker::partition_changed(const PartitionState& state, bool unclean) {
  events_.note("has " + describe(state), state.id);
  on_moment(Moment::decision, controller());
  auto* partition = find(state.id);
  if (partition == nullptr) return;
  const ReplicaId leader{state.leader, state.id};
  if (unclean && !partition->licence.unclean) fail("clean-election", leader, "was elected from outside the ISR");
  if (state.leader != no_node) {
    if (!contains(state.isr, state.leader)) fail("valid-membership", leader, "leads from outside the ISR");
    claim_epoch(*partition, leader, state.leader_epoch);
    on_moment(Moment::isr_change, state.leader);
  }
  for (const auto member : state.isr) {
    if (!contains(state.replicas, member)) fail("valid-membership", {member, state.id}, "is in the ISR but no replica");
    if (contains(state.eligible, member)) fail("valid-membership", {member, state.id}, "is in the ISR and the ELR");
  }

  // A deposed controller can report late, so states are ordered by their epochs rather than by arrival.
  const auto entry = partition->states.try_emplace(state.partition_epoch, state).first;
  const auto require = [&](bool holds, const PartitionState& other) {
    if (holds) return;
    throw BrokenInvariant("epochs-never-fall", describe(state) + " contradicts " + describe(other), state.id);
  };
  const auto& same = entry->second;
  require(same.leader == state.leader && same.leader_epoch == state.leader_epoch && same.isr == state.isr, same);
  if (entry != partition->states.begin()) {
    require(std::prev(entry)->second.leader_epoch <= state.leader_epoch, std::prev(entry)->second);
  }
  if (const auto later = std::next(entry); later != partition->states.end()) {
    require(later->second.leader_epoch >= state.leader_epoch, later->second);
  }
  check_isr_complete(*partition, "isr-is-complete");
}

void ReplicationChecker::controller_elected(NodeId broker, ControllerEpoch epoch) {
  events_.note(fmt::format("{} is the controller of epoch {}", node_name(broker), raw(epoch)));
  on_moment(Moment::election, broker);
  if (const auto first = controllers_.try_emplace(epoch, broker).first->second; first != broker) {
    throw BrokenInvariant("one-leader-per-epoch", fmt::format("nodes {} and {} are both the controller of epoch {}",
                                                              first, broker, raw(epoch)));
  }
}

void ReplicationChecker::check_read(const PartitionId& partition, Offset end) {
  const auto* model = find(partition);
  if (model == nullptr || model->licence.unclean || end <= model->committed_end()) return;
  throw BrokenInvariant("bounded-reads",
                        fmt::format("a client saw up to {}, but only {} is committed", end, model->committed_end()),
                        partition);
}

bool ReplicationChecker::was_deposed_before(const ReplicaId& replica, Offset offset) {
  const auto* model = find(replica.partition);
  if (model == nullptr || offset < 0 || offset >= model->committed_end()) return false;
  const auto found = model->replicas.find(replica.broker);
  return found != model->replicas.end() &&
         found->second.last_led < model->committed[static_cast<std::size_t>(offset)].epoch;
}

std::string ReplicationChecker::divergence() {
  for (const auto& state : partition_states()) {
    auto& partition = partitions_[state.id];
    const auto& wanted = partition.licence.unclean ? partition.replicas[state.leader].log : partition.committed;
    for (const auto broker : state.replicas) {
      const auto& log = partition.replicas[broker].log;
      // What an unclean election lost may have been deleted before it could be truncated.
      auto held = partition.licence.unclean ? partition.replicas[broker].start : 0;
      while (held < std::min(std::ssize(log), std::ssize(wanted)) && log[place(held)].may_equal(wanted[place(held)]))
        ++held;
      if (held == std::ssize(log) && held == std::ssize(wanted)) continue;
      return fmt::format("{} on broker:{} ends at {} and holds {} of {} committed records",
                         events_.partition_name(state.id), raw(broker), log.size(), held, wanted.size());
    }
  }
  return {};
}

std::vector<PartitionState> ReplicationChecker::partition_states() const {
  std::vector<PartitionState> states;
  for (const auto& [id, partition] : partitions_) {
    if (partition.state() != nullptr && !forgotten_.contains(id.topic)) states.push_back(*partition.state());
  }
  return states;
}

}  // namespace understudy::simulation
