#include "tools/commands/offset_reset.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <fstream>

#include "tools/client/admin.hpp"

namespace understudy {

using client::TopicPartition;

Timestamp parse_date_time(const std::string& text) {
  const auto refuse = [&] { return std::invalid_argument(quote(text) + " is not like 2026-01-31T09:30:00.000Z"); };
  std::tm time{};
  const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &time);
  if (rest == nullptr) throw refuse();
  Timestamp milliseconds = 0;
  if (*rest == '.') {
    ++rest;
    for (int place = 100; *rest >= '0' && *rest <= '9'; place /= 10) milliseconds += Timestamp{*rest++ - '0'} * place;
  }
  std::tm zone{};
  if (*rest != '\0') rest = strptime(rest, "%z", &zone);
  if (rest == nullptr || *rest != '\0') throw refuse();
  const auto timestamp = (timegm(&time) - zone.tm_gmtoff) * 1000 + milliseconds;
  if (timestamp < 0) throw std::invalid_argument(quote(text) + " is before 1970");
  return timestamp;
}

Milliseconds parse_iso_duration(const std::string& text) {
  if (!text.starts_with('P')) return std::chrono::duration_cast<Milliseconds>(parse_duration(text));
  const auto refuse = [&] { return std::invalid_argument(quote(text) + " is not like P1DT2H30M or PT10S"); };
  // The same letter means months before the T and minutes after it. Like Kafka, this takes no months.
  auto rest = std::string_view(text).substr(1);
  Milliseconds total{};
  bool any = false;
  const auto take = [&](char letter, Milliseconds unit) {
    const auto end = rest.find_first_not_of("0123456789.");
    if (end == std::string_view::npos || rest[end] != letter) return;
    const auto count = parse_number<double>(rest.substr(0, end));
    if (!count || *count > 1e9) throw refuse();
    total += Milliseconds(std::llround(*count * static_cast<double>(unit.count())));
    rest.remove_prefix(end + 1);
    any = true;
  };
  take('D', 24h);
  if (rest.starts_with('T')) {
    rest.remove_prefix(1);
    take('H', 1h);
    take('M', 1min);
    take('S', 1s);
  }
  if (!any || !rest.empty()) throw refuse();
  return total;
}

void OffsetReset::describe(Options& options) {
  options.flag("--to-earliest", to_earliest_, "Reset to the start of each log");
  options.flag("--to-latest", to_latest_, "Reset to the end of each log");
  options.flag("--to-current", to_current_, "Reset to the committed offsets, or else to the end");
  options.value("--to-offset", "OFFSET", to_offset_, "Reset to this offset");
  options.value("--shift-by", "N", shift_, "Reset by moving the committed offsets; a negative N moves them back");
  options.add({"--to-datetime", "TIME", "Reset to the first record at or after YYYY-MM-DDThh:mm:ss.sss, in UTC", false,
               false, [this](const std::string& text) { to_time_ = parse_date_time(text); }});
  options.add({"--by-duration", "PnDTnHnMnS", "Reset to the first record of this much recent time", false, false,
               [this](const std::string& text) { by_duration_ = parse_iso_duration(text); }});
  options.value("--from-file", "FILE", file_, "Reset to the offsets in a file that --export wrote");
}

int OffsetReset::strategy_count() const {
  const std::array given{to_earliest_,
                         to_latest_,
                         to_current_,
                         to_offset_.has_value(),
                         shift_.has_value(),
                         to_time_.has_value(),
                         by_duration_.has_value(),
                         file_.has_value()};
  return static_cast<int>(std::ranges::count(given, true));
}

void OffsetReset::prepare() {
  if (!file_) return;
  std::ifstream file(*file_);
  if (!file) throw std::invalid_argument("--from-file: cannot read " + quote(*file_));
  int number = 0;
  for (std::string line; std::getline(file, line);) {
    ++number;
    if (trim(line).empty()) continue;
    // A group's id may hold commas, so the fields count from the end.
    auto fields = split(trim(line), ',');
    const auto count = fields.size();
    const auto index = count >= 3 ? parse_number<std::int32_t>(fields[count - 2]) : std::nullopt;
    const auto offset = parse_number<Offset>(fields.back());
    if (!index || *index < 0 || !offset) {
      throw std::invalid_argument(
          fmt::format("--from-file: line {} of {} is not [GROUP,]TOPIC,PARTITION,OFFSET", number, quote(*file_)));
    }
    const TopicPartition partition{std::string(fields[count - 3]), *index};
    fields.resize(count - 3);
    file_offsets_[fields.empty() ? std::nullopt : std::optional(join(fields, ","))][partition] = *offset;
  }
}

const OffsetReset::Offsets& OffsetReset::file_offsets(const std::string& group) const {
  auto offsets = file_offsets_.find(group);
  if (offsets == file_offsets_.end()) offsets = file_offsets_.find(std::nullopt);
  if (offsets == file_offsets_.end()) throw client::ClientError("the file has no offsets for group " + quote(group));
  return offsets->second;
}

std::set<TopicPartition> OffsetReset::partitions_in_file(const std::string& group) const {
  std::set<TopicPartition> partitions;
  for (const auto& [partition, offset] : file_offsets(group)) partitions.insert(partition);
  return partitions;
}

Task<OffsetReset::Offsets> OffsetReset::plan(client::Client& client, client::GroupClient& group,
                                             std::set<TopicPartition> partitions, Instant deadline) const {
  const auto committed = co_await group.committed_offsets(deadline);
  auto time = to_time_;
  if (by_duration_) time = std::max<Timestamp>(client.script().context().wall_clock() - by_duration_->count(), 0);
  Offsets offsets;
  for (const auto& partition : partitions) {
    const auto start = co_await list_offset(client, partition, client::earliest_offset, deadline);
    const auto end = co_await list_offset(client, partition, client::latest_offset, deadline);
    const auto current = committed.find(partition);
    auto wanted = to_earliest_ ? start.offset : to_offset_.value_or(end.offset);
    if (time) {
      const auto found = co_await list_offset(client, partition, *time, deadline);
      if (found.offset >= 0) wanted = found.offset;
    } else if (file_) {
      wanted = file_offsets(group.id()).at(partition);
    } else if (shift_) {
      if (current == committed.end()) {
        throw client::ClientError(
            fmt::format("group {} has no offset for {} to shift", quote(group.id()), partition.text()));
      }
      wanted = current->second.offset + std::min(*shift_, INT64_MAX - current->second.offset);
    } else if (to_current_ && current != committed.end()) {
      offsets[partition] = current->second.offset;
      continue;
    }
    offsets[partition] = std::min(std::max(wanted, start.offset), end.offset);
  }
  co_return offsets;
}

}  // namespace understudy
