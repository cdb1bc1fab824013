#include "tools/simulation/group_history.hpp"

#include <algorithm>

#include "tools/simulation/broken_invariant.hpp"

namespace understudy::simulation {

void GroupHistory::fail(const char* invariant, const client::TopicPartition& partition,
                        const std::string& detail) const {
  throw BrokenInvariant(invariant, fmt::format("group {}, {}: {}", group_, partition.text(), detail));
}

void GroupHistory::assigned(int worker, std::int32_t generation, const Partitions& partitions) {
  for (const auto& partition : partitions) {
    const auto owner = owners_.try_emplace({generation, partition}, worker).first->second;
    if (owner == worker) continue;
    fail("one-owner", partition,
         fmt::format("workers {} and {} both own it in generation {}", owner, worker, generation));
  }
}

void GroupHistory::claim(int worker, const Partitions& partitions, Instant now, Instant until) {
  if (until <= now) return;
  for (const auto& partition : partitions) {
    auto& claim = claims_[partition];
    if (claim.worker != worker && claim.until > now) {
      fail("one-owner", partition, fmt::format("worker {} got it before worker {} let go", worker, claim.worker));
    }
    claim = {worker, until};
  }
}

void GroupHistory::keep_only(int worker, const Partitions& partitions) {
  std::erase_if(claims_,
                [&](const auto& claim) { return claim.second.worker == worker && !partitions.contains(claim.first); });
}

Offset GroupHistory::begin_commit(const client::TopicPartition& partition) {
  commits_.push_back({partition, moment()});
  return std::ssize(commits_) - 1;
}

void GroupHistory::acknowledged(Offset commit) {
  auto& done = commits_.at(static_cast<std::size_t>(commit));
  done.acknowledged = moment();
  acknowledged_[done.partition].insert(commit);
  ++acknowledged_count_;
}

void GroupHistory::refused(Offset commit) { commits_.at(static_cast<std::size_t>(commit)).refused = true; }

void GroupHistory::fetched(const client::CommittedOffsets& offsets, Moment since) const {
  const auto commit_of = [this](Offset offset) -> const Commit& { return commits_[static_cast<std::size_t>(offset)]; };
  for (const auto& [partition, read] : offsets) {
    if (read.offset < std::ssize(commits_) && commit_of(read.offset).partition == partition &&
        !commit_of(read.offset).refused) {
      continue;
    }
    fail("phantom-offset", partition, fmt::format("its offset is {}, which was never committed", read.offset));
  }
  for (const auto& [partition, acknowledged] : acknowledged_) {
    const auto latest = std::ranges::find_if(acknowledged.rbegin(), acknowledged.rend(),
                                             [&](Offset offset) { return commit_of(offset).acknowledged < since; });
    if (latest == acknowledged.rend()) continue;
    const auto read = offsets.find(partition);
    if (read != offsets.end() && commit_of(read->second.offset).acknowledged > commit_of(*latest).sent) continue;
    fail("lost-offset", partition,
         fmt::format("{} was committed, but the coordinator gives {}", *latest,
                     read == offsets.end() ? -1 : read->second.offset));
  }
}

}  // namespace understudy::simulation
