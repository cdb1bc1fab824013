#pragma once

#include <map>
#include <set>
#include <vector>

#include "tools/client/groups.hpp"

namespace understudy::simulation {

// What the members of one group were told. Each call checks it, and throws BrokenInvariant.
class GroupHistory {
 public:
  using Partitions = std::set<client::TopicPartition>;
  // Orders the calls to this class, which simulated time cannot: several happen at one instant.
  using Moment = std::uint64_t;

  explicit GroupHistory(std::string group) : group_(std::move(group)) {}

  // In the classic protocol, no partition has two owners in one generation.
  void assigned(int worker, std::int32_t generation, const Partitions& partitions);

  // In the consumer protocol, none has two at one time. The worker knows that its session lasts at least `until`.
  void claim(int worker, const Partitions& partitions, Instant now, Instant until);
  void keep_only(int worker, const Partitions& partitions);

  // Gives the offset to commit, which no other commit has.
  [[nodiscard]] Offset begin_commit(const client::TopicPartition& partition);
  void acknowledged(Offset commit);
  // A commit that is neither may take effect at any later time.
  void refused(Offset commit);
  [[nodiscard]] Moment moment() { return ++moment_; }
  // From a coordinator that is known to have led at `since` or later. A deposed one may give older offsets, as in
  // Kafka.
  void fetched(const client::CommittedOffsets& offsets, Moment since) const;

  [[nodiscard]] std::size_t acknowledged_count() const { return acknowledged_count_; }

 private:
  static constexpr Moment never = UINT64_MAX;

  struct Commit {
    client::TopicPartition partition;
    Moment sent = 0;
    Moment acknowledged = never;
    bool refused = false;
  };

  struct Claim {
    int worker = 0;
    Instant until;
  };

  [[noreturn]] void fail(const char* invariant, const client::TopicPartition& partition,
                         const std::string& detail) const;

  std::string group_;
  std::map<std::pair<std::int32_t, client::TopicPartition>, int> owners_;  // In each generation.
  std::map<client::TopicPartition, Claim> claims_;
  std::vector<Commit> commits_;  // By offset.
  std::map<client::TopicPartition, std::set<Offset>> acknowledged_;
  std::size_t acknowledged_count_ = 0;
  Moment moment_ = 0;
};

}  // namespace understudy::simulation
