#pragma once

#include "tools/client/groups.hpp"
#include "tools/commands/options.hpp"

namespace understudy {

// The options of `groups --reset-offsets` that say where offsets go. Wrong usage throws std::invalid_argument.
class OffsetReset {
 public:
  using Offsets = std::map<client::TopicPartition, Offset>;

  void describe(Options& options);
  [[nodiscard]] int strategy_count() const;
  [[nodiscard]] bool names_partitions() const { return file_.has_value(); }
  // Reads the file, if there is one.
  void prepare();
  // The partitions that the file names for this group.
  [[nodiscard]] std::set<client::TopicPartition> partitions_in_file(const std::string& group) const;

  // An offset outside its log is moved to the nearer end. The client must have the topics' metadata.
  Task<Offsets> plan(client::Client& client, client::GroupClient& group, std::set<client::TopicPartition> partitions,
                     Instant deadline) const;

 private:
  [[nodiscard]] const Offsets& file_offsets(const std::string& group) const;

  bool to_earliest_ = false;
  bool to_latest_ = false;
  bool to_current_ = false;
  std::optional<Offset> to_offset_;
  std::optional<std::int64_t> shift_;
  std::optional<Timestamp> to_time_;
  std::optional<Milliseconds> by_duration_;
  std::optional<std::string> file_;
  std::map<std::optional<std::string>, Offsets> file_offsets_;  // By group, for the lines that name one.
};

// YYYY-MM-DDThh:mm:ss[.sss], then Z, an offset such as +02:00, or nothing for UTC.
[[nodiscard]] Timestamp parse_date_time(const std::string& text);
// ISO 8601, such as P1DT2H or PT30S; or 30s.
[[nodiscard]] Milliseconds parse_iso_duration(const std::string& text);

}  // namespace understudy
