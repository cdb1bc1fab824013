#include "protocol/records/record.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "protocol/big_endian.hpp"
#include "protocol/malformed.hpp"
#include "protocol/records/layout.hpp"

namespace understudy {
namespace {

constexpr std::size_t record_size_min = 7;

// A marker's key is a version and one of these. Its value is a version and the coordinator's epoch.
constexpr std::int16_t abort_marker = 0;
constexpr std::int16_t commit_marker = 1;
constexpr std::size_t marker_version_size = 2;

std::uint64_t zigzag(std::int64_t value) {
  return (static_cast<std::uint64_t>(value) << 1U) ^ (value < 0 ? ~std::uint64_t{0} : 0);
}

std::size_t varint_size(std::int64_t value) { return (std::bit_width(zigzag(value) | 1U) + 6) / 7; }

void append_field(Scratch& out, ByteSpan bytes) {
  append_varint(out, static_cast<std::int64_t>(bytes.size()));
  out.append(bytes);
}

void append_field(Scratch& out, const std::optional<Bytes>& bytes) {
  bytes ? append_field(out, bytes->span()) : append_varint(out, -1);
}

void append_content(Scratch& out, const Record& record) {
  append_field(out, record.key);
  append_field(out, record.value);
  append_varint(out, static_cast<std::int64_t>(record.headers.size()));
  for (const auto& header : record.headers) {
    append_field(out, as_bytes(header.key));
    append_field(out, header.value);
  }
}

enum class Numbering : std::uint8_t { from_zero, own_offsets };

Batch encode_batch(BatchHeader header, std::span<const Record> records, Numbering numbering) {
  header.record_count = static_cast<std::int32_t>(records.size());
  if (!records.empty() && !header.has_log_append_time()) {
    header.max_timestamp = std::ranges::max_element(records, {}, &Record::timestamp)->timestamp;
  }
  Scratch plain;
  Offset index = 0;
  for (const auto& record : records) {
    Scratch content;
    append_content(content, record);
    const auto offset_delta = numbering == Numbering::from_zero ? index++ : record.offset - header.base_offset;
    append_record(plain, {wrapping_subtract(record.timestamp, header.base_timestamp),
                          static_cast<std::int32_t>(offset_delta), content.span()});
  }
  return assemble_batch(header, plain.span());
}

BatchHeader new_header(std::span<const Record> records, const BatchOptions& options) {
  return {.attributes = with_attribute(raw(options.compression), batch_attribute::transactional,
                                       options.transactional ? batch_attribute::transactional : 0U),
          .last_offset_delta = static_cast<std::int32_t>(records.size()) - 1,
          .base_timestamp = records.empty() ? no_timestamp : records.front().timestamp,
          .producer_id = options.producer_id,
          .producer_epoch = options.producer_epoch,
          .base_sequence = options.base_sequence};
}

template <class Integer>
Bytes marker_field(Integer value) {
  std::array<std::uint8_t, marker_version_size + sizeof value> bytes{};
  store_big_endian(bytes.data() + marker_version_size, value);
  return Bytes::copy_of(bytes);
}

template <class Integer>
Integer read_marker_field(const std::optional<Bytes>& bytes) {
  if (!bytes || bytes->size() < marker_version_size + sizeof(Integer)) throw Malformed("a control record is too short");
  return load_big_endian<Integer>(bytes->data() + marker_version_size);
}

}  // namespace

void RecordCursor::reject(const char* reason) { throw Malformed(reason); }

void append_varint(Scratch& out, std::int64_t value) {
  const auto size = varint_size(value);
  auto* next = out.room(size).data();
  auto bits = zigzag(value);
  for (; bits >= 0x80U; bits >>= 7U) *next++ = static_cast<std::uint8_t>(bits | 0x80U);
  *next = static_cast<std::uint8_t>(bits);
  out.commit(size);
}

void append_record(Scratch& out, const RecordView& record) {
  const auto size = 1 + varint_size(record.timestamp_delta) + varint_size(record.offset_delta) + record.content.size();
  append_varint(out, static_cast<std::int64_t>(size));
  append_varint(out, 0);  // The byte of unused attributes.
  append_varint(out, record.timestamp_delta);
  append_varint(out, record.offset_delta);
  out.append(record.content);
}

std::vector<Record> read_records(const Batch& batch) {
  const auto& header = batch.header;
  if (header.record_count == 0) return {};
  Scratch scratch;
  const auto plain = plain_records(batch, scratch);
  if (header.record_count < 0 || static_cast<std::size_t>(header.record_count) > plain.size() / record_size_min) {
    throw Malformed("a batch states an impossible count of records");
  }
  const auto shared = header.compression() == Compression::none ? batch.bytes.slice(batch_header_size, plain.size())
                                                                : Bytes::copy_of(plain);
  const auto share = [&](std::optional<ByteSpan> field) -> std::optional<Bytes> {
    if (!field) return std::nullopt;
    return shared.slice(static_cast<std::size_t>(field->data() - plain.data()), field->size());
  };

  std::vector<Record> records(static_cast<std::size_t>(header.record_count));
  RecordCursor cursor(plain);
  for (auto& record : records) {
    const auto view = cursor.record();
    record.offset = wrapping_add(header.base_offset, view.offset_delta);
    record.timestamp =
        header.has_log_append_time() ? header.max_timestamp : wrapping_add(header.base_timestamp, view.timestamp_delta);
    RecordCursor::read_content(
        view,
        [&](auto key, auto value) {
          record.key = share(key);
          record.value = share(value);
        },
        [&](ByteSpan key, auto value) { record.headers.push_back({std::string(as_text(key)), share(value)}); });
  }
  cursor.expect_end();
  return records;
}

Batch build_batch(std::span<const Record> records, const BatchOptions& options) {
  return encode_batch(new_header(records, options), records, Numbering::from_zero);
}

Batch rebuild_batch(const BatchHeader& original, std::span<const Record> kept) {
  auto header = original;
  // Clients expect an emptied batch to be a bare header.
  if (kept.empty()) header.attributes = with_attribute(header.attributes, batch_attribute::compression, 0);
  return encode_batch(header, kept, Numbering::own_offsets);
}

Batch build_marker_batch(ProducerId producer_id, ProducerEpoch producer_epoch, TransactionMarker marker,
                         Timestamp now) {
  const std::array records{Record{.timestamp = now,
                                  .key = marker_field(marker.committed ? commit_marker : abort_marker),
                                  .value = marker_field(marker.coordinator_epoch)}};
  auto header =
      new_header(records, {.producer_id = producer_id, .producer_epoch = producer_epoch, .transactional = true});
  header.attributes |= batch_attribute::control;
  return encode_batch(header, records, Numbering::from_zero);
}

std::optional<TransactionMarker> read_marker(const Batch& batch) {
  if (!batch.header.is_control()) return std::nullopt;
  const auto records = read_records(batch);
  if (records.empty()) return std::nullopt;
  const auto type = read_marker_field<std::int16_t>(records.front().key);
  if (type != abort_marker && type != commit_marker) return std::nullopt;
  return TransactionMarker{type == commit_marker, read_marker_field<std::int32_t>(records.front().value)};
}

}  // namespace understudy
