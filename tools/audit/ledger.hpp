// What the audit writes down as a cluster runs. Ticks only put its reports in order; times are real, if it has a clock.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "protocol/error_code.hpp"
#include "tools/audit/audit.hpp"
#include "tools/audit/lineage.hpp"

namespace understudy {

struct Ledger {
  // The start of each of this many of the latest records is kept, to show a user which they were.
  static constexpr std::size_t samples_max = 1 << 17;
  using Sample = std::array<char, 48>;

  struct Request {
    const std::string* client_id = nullptr;
    const std::string* fault = nullptr;  // The request fault that hit it.
    std::uint64_t connection = 0;
    std::uint64_t arrived = 0;
    std::uint64_t answered = 0;  // Never, if 0.
    Duration answer_time{};
    NodeId broker = no_node;
    ErrorCode error = ErrorCode::none;
  };

  // One batch that a leader appended.
  struct Write {
    const Request* request = nullptr;
    Offset base_offset = 0;
    std::size_t first_record = 0;  // In `fingerprints`.
    std::uint32_t count = 0;
    LeaderEpoch epoch = no_leader_epoch;
    std::int16_t acks = 0;
    bool idempotent = false;
    bool transactional = false;
    bool acknowledged = false;
  };

  struct Commit {
    const std::string* client_id = nullptr;
    Offset offset = 0;
  };

  struct Overshoot {
    Commit commit;
    Offset log_end = 0;
    std::uint64_t noticed = 0;
    bool log_shrank = false;
  };

  struct Partition {
    Lineage lineage;
    std::size_t replica_count = 0;
    std::vector<Write> writes;
    std::map<std::string, Commit, std::less<>> commits;  // The latest of each group.
    std::map<std::string, Overshoot> overshoots;         // The first of each group.
  };

  struct Fault {
    std::uint64_t began = 0;
    NodeId node = no_node;
    std::string text;  // Such as "fault 2: isolate broker:1".
    Duration start_time{};
    Duration end_time{};  // The same, until it is healed.
  };

  bool has_times = false;
  std::map<TopicId, std::string> topic_names;
  std::map<PartitionId, Partition> partitions;
  std::deque<Request> requests;
  // Of each record's client, timestamp, key, value and headers.
  std::deque<std::uint64_t> fingerprints;
  std::deque<Sample> samples;  // Of the last records in `fingerprints`.
  std::vector<Fault> faults;
};

[[nodiscard]] AuditReport judge(const Ledger& ledger);

}  // namespace understudy
