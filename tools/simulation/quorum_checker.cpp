#include "tools/simulation/quorum_checker.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "protocol/messages/address.hpp"
#include "protocol/records/crc32c.hpp"
#include "tools/simulation/broken_invariant.hpp"

namespace understudy::simulation {
namespace {

[[noreturn]] void blame(const char* invariant, const QuorumReport& report, const std::string& deed) {
  throw BrokenInvariant(invariant, fmt::format("{}, in epoch {}, {}", node_name(report.node), report.epoch, deed));
}

}  // namespace

void QuorumChecker::quorum_stepped(const QuorumReport& report) {
  switch (report.kind) {
    case QuorumReport::Kind::voted:
      return voted(report);
    case QuorumReport::Kind::won:
      return won(report);
    case QuorumReport::Kind::stored:
      return void(copies_[report.tip].insert(report.node));
    case QuorumReport::Kind::applied:
      return applied(report);
  }
}

void QuorumChecker::voted(const QuorumReport& report) {
  events_.note(fmt::format("{} votes for {} in epoch {}", node_name(report.node), report.candidate, report.epoch));
  const auto first = votes_[report.epoch].try_emplace(report.node, report.candidate).first->second;
  if (first != report.candidate) {
    blame("one-vote-per-epoch", report, fmt::format("voted for both {} and {}", first, report.candidate));
  }
}

void QuorumChecker::won(const QuorumReport& report) {
  const auto is_for_it = [&report](const auto& vote) { return vote.second == report.node; };
  if (2 * static_cast<std::size_t>(std::ranges::count_if(votes_[report.epoch], is_for_it)) <= voters_) {
    blame("elected-by-a-majority", report, "leads without the votes of a majority");
  }
  // Votes can arrive late, so it answers only for what was committed before its own epoch.
  for (const auto& [epoch, tip] : committed_by_leader_) {
    if (epoch < report.epoch && report.tip < tip) {
      blame("controller-is-complete", report, fmt::format("leads without the committed entry {}", tip.end - 1));
    }
  }
}

void QuorumChecker::applied(const QuorumReport& report) {
  const Entry entry{report.tip.epoch, crc32c(report.records)};
  const auto offset = static_cast<std::size_t>(report.tip.end - 1);
  if (offset < committed_.size()) {
    if (committed_[offset].epoch == entry.epoch && committed_[offset].checksum == entry.checksum) return;
    blame("metadata-is-a-prefix", report, fmt::format("applied another entry than the committed one at {}", offset));
  }
  if (offset > committed_.size()) blame("metadata-is-a-prefix", report, fmt::format("skipped to entry {}", offset));
  if (const auto copies = copies_[report.tip].size(); 2 * copies <= voters_) {
    blame("committed-by-a-majority", report, fmt::format("applied entry {}, which {} have synced", offset, copies));
  }
  committed_.push_back(entry);
  committed_by_leader_[report.epoch] = report.tip;
}

}  // namespace understudy::simulation
