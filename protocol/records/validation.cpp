// The checks come in Kafka's order, which decides the error when a batch breaks several rules. A failure has a message
// only where its code does not tell the cause, since clients show a message in place of their own text for the code.
#include "protocol/records/validation.hpp"

#include <algorithm>

#include "protocol/big_endian.hpp"
#include "protocol/records/compression.hpp"
#include "protocol/records/layout.hpp"

namespace understudy {
namespace {

constexpr std::int16_t first_produce_version_with_zstd = 7;
constexpr std::size_t record_failures_max = 1000;

Failure invalid(std::string message) { return {ErrorCode::invalid_record, std::move(message)}; }

struct Framing {
  bool corrupt = false;
  std::size_t size = 0;  // Zero if no whole batch is there.
};

// Finds a batch of any format at the front of `bytes`.
Framing find_batch(ByteSpan bytes) {
  constexpr std::int32_t oldest_format_length_min = 14;
  if (bytes.size() < batch_position::leader_epoch) return {};
  const auto length = load_big_endian<std::int32_t>(bytes.data() + batch_position::length);
  if (length < oldest_format_length_min) return {.corrupt = true};
  if (bytes.size() > batch_position::magic && bytes[batch_position::magic] > batch_magic) return {.corrupt = true};
  const auto size = batch_position::leader_epoch + static_cast<std::size_t>(length);
  return {.size = size <= bytes.size() ? size : 0};
}

// The rules of the Produce request itself. Part of a second batch is not an error, and is dropped.
Failure check_request(ByteSpan records, std::int16_t produce_version) {
  const auto first = find_batch(records);
  if (first.corrupt) return {ErrorCode::corrupt_message};
  if (first.size == 0) return invalid("Produce requests must have at least one record batch per partition");
  if (records[batch_position::magic] != batch_magic) {
    return invalid("Produce requests are only allowed to contain record batches with magic version 2");
  }
  const BatchHeader header{.attributes = load_big_endian<std::uint16_t>(records.data() + batch_position::attributes)};
  if (header.compression() == Compression::zstd && produce_version < first_produce_version_with_zstd) {
    return {ErrorCode::unsupported_compression_type};
  }
  const auto second = find_batch(records.subspan(first.size));
  if (second.corrupt) return {ErrorCode::corrupt_message};
  if (second.size > 0) return invalid("Produce requests are only allowed to contain one record batch per partition");
  return {};
}

bool is_too_large(const Batch& batch, const BatchRules& rules) {
  return std::int64_t{batch.header.size} > rules.max_message_bytes;
}

Failure check_header(const Batch& batch, const BatchRules& rules) {
  const auto& header = batch.header;
  if (header.base_offset != 0) {
    return invalid("The base offset of the record batch should be 0, but it is " + std::to_string(header.base_offset));
  }
  if (is_too_large(batch, rules)) return {ErrorCode::message_too_large};
  if (!checksum_holds(batch)) return {ErrorCode::corrupt_message};
  if (header.record_count <= 0 || header.end_offset() != header.record_count) {
    return invalid("Inconsistent batch offset range [0, " + std::to_string(header.last_offset_delta) +
                   "] and count of records " + std::to_string(header.record_count));
  }
  if (header.is_control()) return invalid("Clients are not allowed to write control records");
  if (header.producer_id > no_producer && header.base_sequence < 0) {
    return invalid("Invalid sequence number " + std::to_string(header.base_sequence) +
                   " in record batch with producerId " + std::to_string(header.producer_id));
  }
  return {};
}

Timestamp saturating_add(Timestamp time, std::int64_t duration) {
  Timestamp sum = 0;
  if (!__builtin_add_overflow(time, duration, &sum)) return sum;
  return duration < 0 ? INT64_MIN : INT64_MAX;
}

// One pass over a batch's records.
class RecordCheck {
 public:
  RecordCheck(const BatchHeader& header, const BatchRules& rules, Timestamp now)
      : header_(header),
        rules_(rules),
        earliest_(saturating_add(now, -rules.timestamp_before_max_ms)),
        latest_(saturating_add(now, rules.timestamp_after_max_ms)) {}

  Failure run(ByteSpan plain) {
    try {
      RecordCursor cursor(plain);
      const auto size_max = static_cast<std::size_t>(
          header_.compression() == Compression::none ? INT32_MAX : rules_.max_decompressed_record_bytes);
      for (std::int32_t index = 0; index < header_.record_count; ++index) {
        const auto record = cursor.record();
        if (record.content.size() > size_max) return invalid("A record is larger than max.decompressed.message.bytes");
        check(index, record);
      }
      cursor.expect_end();
    } catch (const Malformed& error) {
      failures_.clear();
      return invalid(std::string("Found invalid record structure: ") + error.what());
    }
    if (has_bad_timestamp_) {
      return {ErrorCode::invalid_timestamp, "One or more records have been rejected due to invalid timestamp"};
    }
    if (failure_count_ == 0) return {};
    return invalid("One or more records have been rejected due to " + std::to_string(failure_count_) +
                   " record errors in total");
  }

  [[nodiscard]] Timestamp max_timestamp() const { return max_timestamp_; }
  [[nodiscard]] bool numbered_in_order() const { return numbered_in_order_; }
  [[nodiscard]] std::vector<RecordFailure> take_failures() { return std::move(failures_); }

 private:
  void check(std::int32_t index, const RecordView& record) {
    bool has_key = false;
    RecordCursor::read_content(
        record, [&has_key](auto key, auto /*value*/) { has_key = key.has_value(); }, [](auto, auto) {});
    const auto own_timestamp = wrapping_add(header_.base_timestamp, record.timestamp_delta);
    max_timestamp_ = std::max(max_timestamp_, own_timestamp);
    if (record.offset_delta != index) numbered_in_order_ = false;

    const auto timestamp = header_.has_log_append_time() ? header_.max_timestamp : own_timestamp;
    if (rules_.needs_keys && !has_key) {
      if (count_failure()) failures_.push_back({index, "Compacted topic cannot accept message without key"});
    } else if (!rules_.log_append_time && timestamp != no_timestamp) {
      if (timestamp < earliest_ || timestamp > latest_) refuse_timestamp(index, timestamp);
    } else if (header_.has_log_append_time()) {
      has_bad_timestamp_ = true;
      if (count_failure()) failures_.push_back({index, "Producer should not set timestamp type to LogAppendTime."});
    }
  }

  [[gnu::cold]] void refuse_timestamp(std::int32_t index, Timestamp timestamp) {
    has_bad_timestamp_ = true;
    if (!count_failure()) return;
    failures_.push_back({index, "Timestamp " + std::to_string(timestamp) + " of message with offset " +
                                    std::to_string(index) + " is out of range. The timestamp should be within [" +
                                    std::to_string(earliest_) + ", " + std::to_string(latest_) + "]"});
  }

  // True if there is room to list it.
  bool count_failure() { return ++failure_count_ <= record_failures_max; }

  const BatchHeader& header_;
  const BatchRules& rules_;
  Timestamp earliest_;
  Timestamp latest_;
  Timestamp max_timestamp_ = no_timestamp;
  bool numbered_in_order_ = true;
  bool has_bad_timestamp_ = false;
  std::size_t failure_count_ = 0;
  std::vector<RecordFailure> failures_;
};

// Kafka fails on such a batch if it is compressed, and otherwise lets it show consumers wrong offsets.
Batch renumber(const BatchHeader& header, ByteSpan plain) {
  Scratch renumbered;
  RecordCursor cursor(plain);
  for (std::int32_t index = 0; index < header.record_count; ++index) {
    auto record = cursor.record();
    record.offset_delta = index;
    append_record(renumbered, record);
  }
  return assemble_batch(header, renumbered.span());
}

ValidatedBatch check_records(Batch batch, ByteSpan plain, const BatchRules& rules, Timestamp now) {
  RecordCheck check(batch.header, rules, now);
  if (auto failure = check.run(plain)) return {.failure = std::move(failure), .record_failures = check.take_failures()};

  auto header = batch.header;
  header.max_timestamp = rules.log_append_time ? now : check.max_timestamp();
  header.attributes = with_attribute(header.attributes, batch_attribute::log_append_time,
                                     rules.log_append_time ? batch_attribute::log_append_time : 0U);
  header.attributes = with_attribute(header.attributes, batch_attribute::compression,
                                     raw(rules.compression.value_or(header.compression())));
  if (!check.numbered_in_order()) {
    batch = renumber(header, plain);
  } else if (header.compression() != batch.header.compression()) {
    batch = assemble_batch(header, plain);
  } else if (header.max_timestamp != batch.header.max_timestamp || header.attributes != batch.header.attributes) {
    batch.header = header;
    seal_batch(batch);
  }
  if (is_too_large(batch, rules)) return {.failure = {ErrorCode::message_too_large}};
  if (std::int64_t{batch.header.size} > rules.segment_bytes) return {.failure = {ErrorCode::record_list_too_large}};
  return {.batch = std::move(batch)};
}

}  // namespace

ValidatedBatch validate_batch(Bytes records, const BatchRules& rules, std::int16_t produce_version, Timestamp now) {
  if (auto failure = check_request(records.span(), produce_version)) {
    return {.failure = std::move(failure), .refused_outright = true};
  }
  const auto header = read_batch_header(records.span());
  if (!header) return {.failure = {ErrorCode::corrupt_message}};
  if (header->size < records.size()) records = records.slice(0, header->size);
  Batch batch{*header, std::move(records)};
  if (auto failure = check_header(batch, rules)) return {.failure = std::move(failure)};

  Scratch scratch;
  ByteSpan plain;
  try {
    plain = plain_records(batch, scratch);
  } catch (const DecompressedTooLarge& error) {
    return {.failure = {ErrorCode::message_too_large, error.what()}};
  } catch (const Malformed& error) {
    // Kafka has no code of its own for a codec's failure.
    return {.failure = {ErrorCode::unknown_server_error, std::string("Failed to decompress records: ") + error.what()}};
  }
  return check_records(std::move(batch), plain, rules, now);
}

}  // namespace understudy
