// Record batches in Kafka's format v2, as they are on the wire and in segments.
#pragma once

#include <cstdint>
#include <optional>

#include "protocol/bytes.hpp"
#include "protocol/fields.hpp"
#include "protocol/ids.hpp"

namespace understudy {

enum class Compression : std::uint8_t { none, gzip, snappy, lz4, zstd };

inline constexpr std::size_t batch_header_size = 61;

struct BatchHeader {
  Offset base_offset = 0;
  std::uint32_t size = 0;  // Of the whole batch, header included.
  LeaderEpoch leader_epoch = no_leader_epoch;
  std::uint32_t crc = 0;
  std::uint16_t attributes = 0;
  std::int32_t last_offset_delta = 0;
  Timestamp base_timestamp = no_timestamp;
  Timestamp max_timestamp = no_timestamp;
  ProducerId producer_id = no_producer;
  ProducerEpoch producer_epoch = -1;
  std::int32_t base_sequence = -1;
  std::int32_t record_count = 0;
  UNDERSTUDY_FIELDS(base_offset, size, leader_epoch, crc, attributes, last_offset_delta, base_timestamp, max_timestamp,
                    producer_id, producer_epoch, base_sequence, record_count)

  [[nodiscard]] Offset end_offset() const { return base_offset + last_offset_delta + 1; }
  // Sequences wrap from INT32_MAX to 0.
  [[nodiscard]] std::int32_t last_sequence() const {
    return static_cast<std::int32_t>((std::int64_t{base_sequence} + last_offset_delta) & INT32_MAX);
  }
  [[nodiscard]] Compression compression() const { return static_cast<Compression>(attributes & 0x07U); }
  [[nodiscard]] bool has_log_append_time() const { return (attributes & 0x08U) != 0; }
  [[nodiscard]] bool is_transactional() const { return (attributes & 0x10U) != 0; }
  [[nodiscard]] bool is_control() const { return (attributes & 0x20U) != 0; }
};

// Reads the header at the front of `bytes`, which need not hold the rest of the batch. Gives nothing if the header is
// cut short, is not format v2, or states an impossible size.
[[nodiscard]] std::optional<BatchHeader> read_batch_header(ByteSpan bytes);

// One whole batch with its header already read.
struct Batch {
  BatchHeader header;
  Bytes bytes;
  UNDERSTUDY_FIELDS(header, bytes)
};

// Slices `bytes` into its whole batches, leaving out a cut-off one at the end.
[[nodiscard]] std::vector<Batch> split_batches(const Bytes& bytes);

[[nodiscard]] bool checksum_holds(const Batch& batch);

// Writes the batch's place in the log into its header and its bytes. The checksum does not cover these fields.
void stamp_batch(Batch& batch, Offset base_offset, LeaderEpoch leader_epoch);

}  // namespace understudy
