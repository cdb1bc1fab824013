// The bytes of a batch, for the code that reads and writes them.
#pragma once

#include <optional>

#include "protocol/records/batch.hpp"
#include "protocol/records/scratch.hpp"

namespace understudy {

// Where the header's fields begin.
namespace batch_position {
inline constexpr std::size_t length = 8;
inline constexpr std::size_t leader_epoch = 12;  // The length counts from here.
inline constexpr std::size_t magic = 16;
inline constexpr std::size_t crc = 17;
inline constexpr std::size_t attributes = 21;  // The checksum covers from here.
}  // namespace batch_position

namespace batch_attribute {
inline constexpr std::uint16_t compression = 0x07;
inline constexpr std::uint16_t log_append_time = 0x08;
inline constexpr std::uint16_t transactional = 0x10;
inline constexpr std::uint16_t control = 0x20;
}  // namespace batch_attribute

inline constexpr std::uint8_t batch_magic = 2;

[[nodiscard]] constexpr std::uint16_t with_attribute(std::uint16_t attributes, std::uint16_t mask, unsigned value) {
  return static_cast<std::uint16_t>((attributes & ~unsigned{mask}) | value);
}

// Writes the header into the bytes, with a fresh size and checksum.
void seal_batch(Batch& batch);

// Compresses `records` as the header says, and seals the result.
[[nodiscard]] Batch assemble_batch(const BatchHeader& header, ByteSpan records);

// The batch's records, uncompressed: its own bytes, or `scratch` once filled. Throws Malformed.
[[nodiscard]] ByteSpan plain_records(const Batch& batch, Scratch& scratch);

// Offsets and timestamps wrap as Java's do, since a client may send any number.
[[nodiscard]] constexpr std::int64_t wrapping_add(std::int64_t left, std::int64_t right) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(left) + static_cast<std::uint64_t>(right));
}

[[nodiscard]] constexpr std::int64_t wrapping_subtract(std::int64_t left, std::int64_t right) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(left) - static_cast<std::uint64_t>(right));
}

// One record, in place.
struct RecordView {
  std::int64_t timestamp_delta = 0;
  std::int32_t offset_delta = 0;
  ByteSpan content;  // The key, the value and the headers, still encoded.
};

void append_varint(Scratch& out, std::int64_t value);
void append_record(Scratch& out, const RecordView& record);

// Walks uncompressed records without allocating. Throws Malformed.
class RecordCursor {
 public:
  explicit RecordCursor(ByteSpan bytes) : next_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  RecordView record() {
    RecordCursor body(required_field("a record's size is negative"));
    body.take(1);  // Its attributes, which are unused.
    RecordView view;
    view.timestamp_delta = body.varint<std::int64_t>();
    view.offset_delta = body.varint<std::int32_t>();
    view.content = {body.next_, body.end_};
    return view;
  }

  void expect_end() const {
    if (next_ != end_) reject("the batch holds more than its count of records");
  }

  // Calls on_record(key, value), then on_header(key, value) for each header. Null is an empty optional.
  static void read_content(const RecordView& record, auto&& on_record, auto&& on_header) {
    RecordCursor in(record.content);
    const auto key = in.field();
    on_record(key, in.field());
    auto count = in.varint<std::int32_t>();
    if (count < 0) reject("a record's count of headers is negative");
    for (; count > 0; --count) {
      const auto header_key = in.required_field("a record header has no key");
      on_header(header_key, in.field());
    }
    if (in.next_ != in.end_) reject("a record is longer than its fields");
  }

 private:
  [[noreturn]] static void reject(const char* reason);

  ByteSpan take(std::size_t size) {
    if (size > static_cast<std::size_t>(end_ - next_)) reject("a record is cut short");
    next_ += size;
    return {next_ - size, size};
  }

  // Zigzag: the lowest bit is the sign.
  template <class Integer>
  Integer varint() {
    using Bits = std::make_unsigned_t<Integer>;
    Bits bits = 0;
    for (unsigned shift = 0; shift < 8 * sizeof(Bits); shift += 7) {
      const Bits byte = take(1)[0];
      bits |= (byte & 0x7FU) << shift;
      if (byte < 0x80U) return static_cast<Integer>((bits >> 1U) ^ (Bits{0} - (bits & 1U)));
    }
    reject("a varint in a record is too long");
  }

  std::optional<ByteSpan> field() {
    const auto size = varint<std::int32_t>();
    if (size < 0) return std::nullopt;
    return take(static_cast<std::size_t>(size));
  }

  ByteSpan required_field(const char* reason_if_null) {
    const auto bytes = field();
    if (!bytes) reject(reason_if_null);
    return *bytes;
  }

  const std::uint8_t* next_;
  const std::uint8_t* end_;
};

}  // namespace understudy
