#include "actors/cluster/fault_book.hpp"

#include <algorithm>
#include <set>

#include "actors/cluster/fault_rules.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr std::size_t faults_in_force_max = 10'000;
constexpr std::size_t ended_faults_max = 10'000;

bool has_broken_disk(const FaultRule& rule) {
  return rule.is_on_disks() && rule.effect != FaultRule::Effect::disk_slow && rule.fired > 0;
}

}  // namespace

FaultId FaultBook::apply(const Fault& fault, FaultEnds ends, std::int64_t sessions) {
  if (in_force_.size() >= faults_in_force_max) throw ClusterError("too many faults are in force; heal some first");
  const auto id = successor(last_id_);
  AppliedFault applied{id, fault.kind, std::move(ends.nodes), std::move(ends.peers), fault, sessions};
  applied.began = context_.now().time_since_epoch();
  auto rules = runtime_rules(applied, nodes_.spec());

  last_id_ = id;
  auto& entry = in_force_[id] = {std::move(applied), std::move(rules)};
  report(EventKind::fault, entry.applied, fmt::format("fault {}: {}", raw(id), entry.applied.text()));
  for (const auto& rule : entry.rules) runtime_.impose(rule);
  if (strikes_requests(fault)) runtime_.request_faults().add(request_rule(entry.applied));
  strike_lives(entry);
  if (!lasts(fault.kind)) end(id);
  return id;
}

void FaultBook::strike_lives(Entry& entry) {
  auto& applied = entry.applied;
  const auto kind = applied.kind;
  if (kind == FaultKind::start) {
    for (const auto node : applied.nodes) {
      release(node);
      if (applied.fault.wipe) runtime_.wipe_disk(node);
    }
    nodes_.start(applied.nodes);
    applied.fired = std::ssize(applied.nodes);
  }
  if (kind != FaultKind::kill && kind != FaultKind::power_cut && kind != FaultKind::stop) return;
  entry.keeps_down = applied.nodes;
  for (const auto node : applied.nodes) {
    if (kind != FaultKind::power_cut && !nodes_.status(node).runs()) continue;
    ++applied.fired;
    const auto power_cut = applied.fault.lose_all ? Death::worst_power_cut : Death::power_cut;
    if (kind != FaultKind::stop) nodes_.stop(node, kind == FaultKind::kill ? Death::kill : power_cut);
  }
}

FaultBook::Healed FaultBook::heal(std::optional<FaultId> id, bool discard) {
  std::vector<FaultId> ids;
  for (const auto& [each, entry] : in_force_) {
    if (!id || each == *id) ids.push_back(each);
  }
  if (id && ids.empty()) throw ClusterError(fmt::format("fault {} is not in force", raw(*id)));
  if (id && discard && in_force_.at(*id).applied.kind != FaultKind::hold) {
    throw ClusterError(fmt::format("fault {} is not a hold, so it has nothing to discard", raw(*id)));
  }
  Healed healed;
  std::set<NodeId> broken;
  for (const auto each : ids) {
    auto& entry = in_force_.at(each);
    lift(entry, discard && entry.applied.kind == FaultKind::hold);
    for (const auto& rule : entry.rules) {
      if (has_broken_disk(*rule)) broken.insert(rule->nodes.front());
    }
    const auto& fault = healed.faults.emplace_back(end(each));
    report(EventKind::heal, fault,
           fmt::format("fault {} healed: {} (fired {}{})", raw(each), fault.text(), times_text(fault.fired),
                       fault.discarded ? ", discarded" : ""));
  }
  healed.need_restart.assign(broken.begin(), broken.end());
  return healed;
}

void FaultBook::lift(Entry& entry, bool discard) {
  auto& applied = entry.applied;
  applied.discarded = discard;
  for (const auto& rule : entry.rules) runtime_.lift(rule, discard);
  if (strikes_requests(applied.fault)) applied.fired += runtime_.request_faults().remove(raw(applied.id), discard);
}

AppliedFault FaultBook::end(FaultId id) {
  if (ended_.size() >= ended_faults_max) ended_.erase(ended_.begin());
  auto& entry = ended_.insert(in_force_.extract(id)).position->second;
  entry.applied.ended = context_.now().time_since_epoch();
  return counted(entry);
}

void FaultBook::start_freed_nodes(bool failed_too) {
  std::set<NodeId> kept_down;
  for (const auto& [id, entry] : in_force_) kept_down.insert(entry.keeps_down.begin(), entry.keeps_down.end());
  auto freed = nodes_.ids();
  std::erase_if(freed, [&](NodeId node) {
    const auto state = nodes_.status(node).state;
    return kept_down.contains(node) || (state != NodeState::down && (state != NodeState::failed || !failed_too));
  });
  nodes_.start(freed);
}

void FaultBook::release(NodeId node) {
  std::vector<FaultId> spent;
  for (auto& [id, entry] : in_force_) {
    if (std::erase(entry.keeps_down, node) == 0 || !entry.keeps_down.empty()) continue;
    entry.applied.overtaken = true;
    spent.push_back(id);
  }
  for (const auto id : spent) end(id);
}

void FaultBook::thaw() {
  for (const auto& [id, entry] : in_force_) {
    if (entry.applied.kind != FaultKind::pause && entry.applied.kind != FaultKind::disk) continue;
    for (const auto& rule : entry.rules) runtime_.lift(rule, false);
  }
}

void FaultBook::report(EventKind kind, const AppliedFault& applied, const std::string& text) {
  context_.log(LogLevel::info, "{}", printable(text));
  // A request fault moves no leader, so it is not laid at any node's door.
  std::set<NodeId> nodes{operator_node};
  if (!strikes_requests(applied.fault)) {
    nodes = {applied.nodes.begin(), applied.nodes.end()};
    nodes.insert(applied.peers.begin(), applied.peers.end());
    nodes.erase(clients_node);
  }
  for (const auto node : nodes) report_event(context_, {.kind = kind, .node = node, .text = text});
}

AppliedFault FaultBook::counted(const Entry& entry) const {
  auto applied = entry.applied;
  for (const auto& rule : entry.rules) applied.fired += rule->fired;
  if (strikes_requests(applied.fault)) applied.fired += runtime_.request_faults().fired(raw(applied.id));
  return applied;
}

bool FaultBook::is_struck(NodeId node, FaultKind kind) const {
  return std::ranges::any_of(in_force_, [&](const auto& entry) {
    const auto& applied = entry.second.applied;
    return applied.kind == kind && std::ranges::binary_search(applied.nodes, node);
  });
}

AppliedFault FaultBook::find(FaultId id) const {
  const auto& entries = is_in_force(id) ? in_force_ : ended_;
  if (const auto entry = entries.find(id); entry != entries.end()) return counted(entry->second);
  throw ClusterError(fmt::format("there is no fault {}; `understudy faults` lists them", raw(id)));
}

std::vector<AppliedFault> FaultBook::history() const {
  std::vector<AppliedFault> faults;
  for (const auto* entries : {&ended_, &in_force_}) {
    for (const auto& [id, entry] : *entries) faults.push_back(counted(entry));
  }
  std::ranges::sort(faults, {}, &AppliedFault::id);
  return faults;
}

ClusterStatus FaultBook::status() const {
  auto status = nodes_.status();
  const auto mark = [this](NodeStatus& node) {
    node.isolated = is_struck(node.id, FaultKind::isolate);
    node.paused = pauses(node.id);
  };
  for (auto& node : status.metadata_nodes) mark(node);
  for (auto& broker : status.brokers) mark(broker);
  for (const auto& [id, entry] : in_force_) status.faults.push_back(counted(entry));
  return status;
}

}  // namespace understudy
