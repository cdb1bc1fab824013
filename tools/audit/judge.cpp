// From the ledger to findings.
#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>
#include <tuple>
#include <unordered_map>

#include "protocol/messages/address.hpp"
#include "tools/audit/ledger.hpp"
#include "tools/audit/lost_answers.hpp"

namespace understudy {
namespace {

using Kind = AuditFinding::Kind;
using Write = Ledger::Write;

constexpr std::size_t samples_shown_max = 3;

struct Blame {
  std::string fault;
  std::string cause;
  std::string setting;
};

// On one connection, a client can have given up on a request only once it was answered.
bool could_repeat(const Write& later, const Write& failed) {
  const auto& first = *failed.request;
  return later.request->connection != first.connection ||
         (first.answered != 0 && first.answered < later.request->arrived);
}

class PartitionJudge {
 public:
  PartitionJudge(const Ledger& ledger, const PartitionId& id, const Ledger::Partition& partition,
                 const LostAnswers& lost_answers, AuditReport& report)
      : ledger_(ledger), id_(id), partition_(partition), lost_answers_(lost_answers), report_(report) {}

  void judge() {
    std::vector<const Write*> writes;
    writes.reserve(partition_.writes.size());
    for (const auto& write : partition_.writes) writes.push_back(&write);
    // A held request is appended after its own retry.
    std::ranges::sort(writes, {},
                      [](const Write* write) { return std::pair(write->request->arrived, write->first_record); });
    unheard_ = lost_answers_.among(writes);
    auto survival = partition_.lineage.survival();
    for (const auto* write : writes) judge_write(*write, survival[write->epoch]);
    for (const auto& [group, overshoot] : partition_.overshoots) add_overshoot(group, overshoot);
  }

 private:
  // A record whose latest attempt failed, as far as its client knows.
  struct Unsettled {
    const Write* latest = nullptr;
    const Write* stored = nullptr;  // An attempt that is in the log.
  };

  void judge_write(const Write& write, Offset lost_from) {
    const bool acknowledged = write.acknowledged && !unheard_.contains(&write);
    // A client learns nothing with acks=0, so it never retries. What a transaction sends again, it has first aborted.
    const bool may_be_retried = !acknowledged && write.acks != 0 && !write.transactional;
    if (acknowledged) report_.acknowledged += write.count;
    if (unsettled_.empty() && !may_be_retried && write.base_offset + write.count <= lost_from) return;
    std::optional<std::size_t> loss;
    std::pair<const Write*, std::size_t> duplication;
    for (std::uint32_t index = 0; index < write.count; ++index) {
      const auto print = ledger_.fingerprints[write.first_record + index];
      const auto* stored = take_earlier_attempts(print, write).stored;
      const bool survives = write.base_offset + index < lost_from;
      if (survives && stored != nullptr) {
        if (duplication.first != stored) {
          duplication = {stored, finding(Kind::duplicated, write, blame_duplicate(*stored, write))};
        }
        add_record(report_.findings[duplication.second], write, index);
        ++report_.duplicated;
      } else if (!survives && stored == nullptr && acknowledged) {
        if (!loss) loss = finding(Kind::lost, write, blame_loss(write, write.base_offset + index));
        add_record(report_.findings[*loss], write, index);
        ++report_.lost;
      }
      if (may_be_retried) unsettled_[print].attempts.push_back({&write, survives ? &write : stored});
    }
  }

  Unsettled take_earlier_attempts(std::uint64_t print, const Write& write) {
    const auto found = unsettled_.find(print);
    if (found == unsettled_.end() || write.transactional) return {};
    auto& [attempts, taken] = found->second;
    const auto oldest = attempts[taken];
    if (!could_repeat(write, *oldest.latest)) return {};
    if (++taken == attempts.size()) unsettled_.erase(found);
    return oldest;
  }

  // The last before `tick` to break `node`, or failing that, any node.
  [[nodiscard]] std::string fault_before(std::uint64_t tick, NodeId node) const {
    const Ledger::Fault* elsewhere = nullptr;
    for (const auto& fault : std::views::reverse(ledger_.faults)) {
      // A request fault is reported for the operator, and is to blame only for the requests that name it.
      if (fault.began > tick || fault.node == operator_node) continue;
      if (fault.node == node) return fault.text;
      if (elsewhere == nullptr) elsewhere = &fault;
    }
    return elsewhere != nullptr ? elsewhere->text : "";
  }

  // A request knows its fault's id and kind, with which the whole text starts.
  [[nodiscard]] std::string fault_like(const std::string& start) const {
    const auto found =
        std::ranges::find_if(ledger_.faults, [&](const auto& fault) { return fault.text.starts_with(start); });
    return found != ledger_.faults.end() ? found->text : start;
  }

  [[nodiscard]] Blame blame_loss(const Write& write, Offset offset) const {
    const auto* cut = partition_.lineage.first_without(write.epoch, offset);
    const auto broker = write.request->broker;
    auto fault = fault_before(cut != nullptr ? cut->began : UINT64_MAX, broker);
    const auto ending = cut != nullptr ? node_name(cut->leader) + " became leader without them" : "no replica has them";
    if (write.acks == 1 && offset >= partition_.lineage.epoch(write.epoch).committed) {
      return {fault,
              fmt::format("with acks=1, {} acknowledged them before they were replicated, and {}", node_name(broker),
                          ending),
              "acks=all"};
    }
    if (fault.find("power-cut") != std::string::npos) {
      return {fault, "they were acknowledged before they were synced to disk, and " + ending, "log.sync=always"};
    }
    if (partition_.replica_count == 1) {
      return {fault, "the partition's only replica lost its disk, and " + ending, "replication.factor=3"};
    }
    if (cut != nullptr && cut->unclean) {
      return {fault, "in an unclean election, " + ending, "unclean.leader.election.enable=false"};
    }
    return {fault, "every replica that had them lost them, and " + ending, "min.insync.replicas=2"};
  }

  [[nodiscard]] Blame blame_duplicate(const Write& first, const Write& again) const {
    const auto& request = *first.request;
    const auto answer =
        request.answered != 0 && !first.acknowledged ? "was " + error_name(request.error) : "never arrived";
    return {
        request.fault != nullptr ? fault_like(*request.fault) : fault_before(again.request->arrived, request.broker),
        fmt::format("they were appended, but the answer {}, and the client sent them again{}", answer,
                    again.idempotent ? " under a new producer id or epoch" : ""),
        again.idempotent ? "a transactional.id" : "enable.idempotence=true"};
  }

  [[nodiscard]] AuditFinding blank(Kind kind, const std::string& client_id, const Blame& blame) const {
    const auto name = ledger_.topic_names.find(id_.topic);
    return {.kind = kind,
            .client_id = client_id,
            .topic = name != ledger_.topic_names.end() ? name->second : id_.topic.text(),
            .partition = id_.index,
            .fault = blame.fault,
            .cause = blame.cause,
            .setting = blame.setting};
  }

  // Gives its place in the report.
  std::size_t finding(Kind kind, const Write& write, const Blame& blame) {
    const auto& client_id = *write.request->client_id;
    const auto [place, added] =
        places_.try_emplace({kind, client_id, blame.fault, blame.cause}, report_.findings.size());
    if (added) report_.findings.push_back(blank(kind, client_id, blame));
    return place->second;
  }

  void add_record(AuditFinding& finding, const Write& write, std::uint32_t index) const {
    const auto offset = write.base_offset + index;
    ++finding.records;
    if (finding.offsets.empty() || finding.offsets.back().last + 1 != offset) finding.offsets.push_back({offset});
    finding.offsets.back().last = offset;
    const auto age = ledger_.fingerprints.size() - (write.first_record + index);
    if (finding.samples.size() == samples_shown_max || age > ledger_.samples.size()) return;
    const auto& sample = ledger_.samples[ledger_.samples.size() - age];
    finding.samples.emplace_back(sample.data() + 1, static_cast<unsigned char>(sample[0]));
  }

  void add_overshoot(const std::string& group, const Ledger::Overshoot& overshoot) {
    const auto& [commit, log_end, noticed, log_shrank] = overshoot;
    const auto cause = fmt::format("it committed offset {}, and the log {} at {}", commit.offset,
                                   log_shrank ? "was cut back to end" : "ended", log_end);
    const auto blame = log_shrank ? Blame{fault_before(noticed, no_node), cause, "unclean.leader.election.enable=false"}
                                  : Blame{"", cause, "commit the offset after the last record read"};
    auto& added = report_.findings.emplace_back(blank(Kind::committed_past_log, *commit.client_id, blame));
    added.group = group;
    added.records = commit.offset - log_end;
    added.offsets = {{log_end, commit.offset - 1}};
    ++report_.committed_past_log;
  }

  // Identical records are matched with their retries first come, first served.
  struct Queue {
    std::vector<Unsettled> attempts;
    std::size_t taken = 0;
  };

  const Ledger& ledger_;
  PartitionId id_;
  const Ledger::Partition& partition_;
  const LostAnswers& lost_answers_;
  AuditReport& report_;
  std::set<const Write*> unheard_;
  std::unordered_map<std::uint64_t, Queue> unsettled_;
  std::map<std::tuple<Kind, std::string, std::string, std::string>, std::size_t> places_;
};

}  // namespace

AuditReport judge(const Ledger& ledger) {
  AuditReport report;
  const LostAnswers lost_answers(ledger);
  for (const auto& [id, partition] : ledger.partitions)
    PartitionJudge(ledger, id, partition, lost_answers, report).judge();
  std::ranges::sort(report.findings, {}, [](const AuditFinding& finding) {
    return std::tie(finding.kind, finding.topic, finding.partition, finding.offsets.front().first, finding.group);
  });
  return report;
}

}  // namespace understudy
