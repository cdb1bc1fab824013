#include "protocol/records/validation.hpp"

#include <gtest/gtest.h>

#include "protocol/records/compression.hpp"
#include "protocol/records/layout.hpp"
#include "protocol/records/record.hpp"
#include "tests/protocol/arbitrary.hpp"

namespace understudy {
namespace {

constexpr Timestamp now = 10'000'000;
constexpr auto every_compression = {Compression::none, Compression::gzip, Compression::snappy, Compression::lz4,
                                    Compression::zstd};

Record keyed(Timestamp timestamp = now) {
  return {.timestamp = timestamp, .key = Bytes::copy_of("k"), .value = Bytes::copy_of(std::string(100, 'v'))};
}

Batch batch_of(const std::vector<Record>& records, Compression compression = Compression::none) {
  return build_batch(records, {.compression = compression});
}

Batch good_batch(Compression compression = Compression::none) {
  return batch_of({keyed(now - 2), keyed(now - 1), keyed(now - 3)}, compression);
}

// A good batch with a changed header and a checksum to match.
Bytes with_header(void (*change)(BatchHeader&), Compression compression = Compression::none) {
  auto batch = good_batch(compression);
  change(batch.header);
  seal_batch(batch);
  return batch.bytes;
}

Bytes with_byte(std::size_t position, std::uint8_t value) {
  auto bytes = good_batch().bytes;
  bytes.writable()[position] = value;
  return bytes;
}

Bytes with_one_record(const char* hex) { return assemble_batch({.record_count = 1}, from_hex(hex).span()).bytes; }

ValidatedBatch validate(const Bytes& records, const BatchRules& rules = {}, std::int16_t version = 13) {
  return validate_batch(records, rules, version, now);
}

std::string outcome(const Bytes& records, const BatchRules& rules = {}, std::int16_t version = 13) {
  const auto result = validate(records, rules, version);
  auto text = error_name(result.failure.code) + (result.refused_outright ? " outright" : "");
  for (const auto& failure : result.record_failures) text += " " + std::to_string(failure.index);
  return text;
}

// What a follower or a consumer makes of an accepted batch.
Batch stored(const ValidatedBatch& result) {
  EXPECT_FALSE(result.failure) << result.failure.message;
  auto batch = split_batches(result.batch.bytes).at(0);
  EXPECT_TRUE(checksum_holds(batch));
  EXPECT_EQ(batch.header.crc, result.batch.header.crc);
  EXPECT_EQ(batch.header.size, result.batch.header.size);
  return batch;
}

TEST(Validation, AGoodBatchKeepsItsOwnBytes) {
  for (const auto compression : every_compression) {
    const auto bytes = good_batch(compression).bytes;
    EXPECT_EQ(stored(validate(bytes)).bytes.data(), bytes.data());
    EXPECT_EQ(bytes, good_batch(compression).bytes);
  }
}

TEST(Validation, ARequestHoldsExactlyOneBatch) {
  const auto one = good_batch().bytes;
  EXPECT_EQ(outcome({}), "INVALID_RECORD outright");
  EXPECT_EQ(outcome(one.slice(0, one.size() - 1)), "INVALID_RECORD outright");
  EXPECT_EQ(outcome(Bytes::join(BytesList{one, one})), "INVALID_RECORD outright");
  EXPECT_EQ(stored(validate(Bytes::join(BytesList{one, one.slice(0, 70)}))).bytes, one);
}

TEST(Validation, OldFormatsAreInvalidAndUnknownOnesCorrupt) {
  EXPECT_EQ(outcome(with_byte(batch_position::magic, 1)), "INVALID_RECORD outright");
  EXPECT_EQ(outcome(with_byte(batch_position::magic, 3)), "CORRUPT_MESSAGE outright");
}

TEST(Validation, AnImpossibleLengthIsCorrupt) {
  EXPECT_EQ(outcome(with_byte(batch_position::length, 0x80)), "CORRUPT_MESSAGE outright");
  EXPECT_EQ(outcome(from_hex("0000000000000000 00000010 ffffffff 02 0000000000000000000000")), "CORRUPT_MESSAGE");
}

TEST(Validation, ZstdNeedsProduceVersionSeven) {
  EXPECT_EQ(outcome(good_batch(Compression::zstd).bytes, {}, 6), "UNSUPPORTED_COMPRESSION_TYPE outright");
  EXPECT_EQ(outcome(good_batch(Compression::zstd).bytes, {}, 7), "NONE");
}

TEST(Validation, BaseOffsetThenSizeThenChecksum) {
  auto bytes = with_byte(100, 0);
  const auto size = static_cast<std::int32_t>(bytes.size());
  EXPECT_EQ(outcome(bytes, {.max_message_bytes = size}), "CORRUPT_MESSAGE");
  EXPECT_EQ(outcome(bytes, {.max_message_bytes = size - 1}), "MESSAGE_TOO_LARGE");
  bytes.writable()[7] = 1;
  EXPECT_EQ(outcome(bytes, {.max_message_bytes = size - 1}), "INVALID_RECORD");
}

TEST(Validation, CountsMustAgreeWithOffsetsAndRecords) {
  EXPECT_EQ(outcome(batch_of({}).bytes), "INVALID_RECORD");
  for (const auto compression : every_compression) {
    const auto miscounted = [](BatchHeader& header) { header.last_offset_delta = 5; };
    const auto too_few = [](BatchHeader& header) { header.record_count = 1 + --header.last_offset_delta; };
    const auto too_many = [](BatchHeader& header) { header.record_count = 1 + ++header.last_offset_delta; };
    for (const auto change : {+miscounted, +too_few, +too_many}) {
      EXPECT_EQ(outcome(with_header(change, compression)), "INVALID_RECORD");
    }
  }
}

TEST(Validation, ClientsCannotWriteControlBatches) {
  EXPECT_EQ(outcome(with_header([](auto& header) { header.attributes |= batch_attribute::control; })),
            "INVALID_RECORD");
}

TEST(Validation, AProducerIdNeedsASequence) {
  const std::vector records{keyed()};
  EXPECT_EQ(outcome(build_batch(records, {.producer_id = 0, .producer_epoch = 0}).bytes), "INVALID_RECORD");
  EXPECT_EQ(outcome(build_batch(records, {.producer_id = 0, .producer_epoch = 0, .base_sequence = 0}).bytes), "NONE");
}

TEST(Validation, EachRecordMustBeWellFormed) {
  EXPECT_EQ(outcome(with_one_record("0c 00 00 00 01 01 00")), "NONE");
  for (const auto* record : {
           "0e 00 00 00 01 01 00 00",        // Longer than its fields.
           "0a 00 00 00 01 01 00",           // Shorter than its fields.
           "01 00 00 00 01 01 00",           // Negative size.
           "0c 00 00 00 7e 01 00",           // The key runs past the end.
           "0c 00 00 00 01 01 01",           // Negative count of headers.
           "10 00 00 00 01 01 02 01 01",     // Null header key.
           "8c8080808000 00 00 00 01 01 00"  // Overlong varint.
       }) {
    EXPECT_EQ(outcome(with_one_record(record)), "INVALID_RECORD") << record;
  }
}

TEST(Validation, ACodecsFailureIsNamed) {
  const auto not_gzip = validate(with_header([](auto& header) { header.attributes = raw(Compression::gzip); }));
  EXPECT_EQ(not_gzip.failure.code, ErrorCode::unknown_server_error);
  EXPECT_NE(not_gzip.failure.message.find("gzip"), std::string::npos);
  EXPECT_EQ(outcome(with_header([](auto& header) { header.attributes = 7; })), "UNKNOWN_SERVER_ERROR");
}

TEST(Validation, ABatchThatExpandsPastTheLimitIsTooLarge) {
  const Record huge{.timestamp = now, .value = Bytes::copy_of(std::string(decompressed_size_max, 'a'))};
  EXPECT_EQ(outcome(batch_of({huge}, Compression::zstd).bytes), "MESSAGE_TOO_LARGE");
}

TEST(Validation, TheRecordSizeLimitIsForCompressedBatchesOnly) {
  EXPECT_EQ(outcome(good_batch(Compression::gzip).bytes, {.max_decompressed_record_bytes = 200}), "NONE");
  EXPECT_EQ(outcome(good_batch(Compression::gzip).bytes, {.max_decompressed_record_bytes = 100}), "INVALID_RECORD");
  EXPECT_EQ(outcome(good_batch().bytes, {.max_decompressed_record_bytes = 100}), "NONE");
}

TEST(Validation, ABatchMustFitInASegment) {
  const auto bytes = good_batch().bytes;
  const auto size = static_cast<std::int64_t>(bytes.size());
  EXPECT_EQ(outcome(bytes, {.segment_bytes = size}), "NONE");
  EXPECT_EQ(outcome(bytes, {.segment_bytes = size - 1}), "RECORD_LIST_TOO_LARGE");
}

TEST(Validation, CompactedTopicsNeedKeys) {
  const auto bytes =
      batch_of({keyed(), {.timestamp = now}, {.timestamp = now, .key = Bytes()}, {.timestamp = now}}).bytes;
  EXPECT_EQ(outcome(bytes), "NONE");
  EXPECT_EQ(outcome(bytes, {.needs_keys = true}), "INVALID_RECORD 1 3");
}

TEST(Validation, ListsABoundedNumberOfBadRecords) {
  const auto result = validate(batch_of(std::vector<Record>(5000)).bytes, {.needs_keys = true});
  EXPECT_EQ(result.record_failures.size(), 1000U);
  EXPECT_NE(result.failure.message.find("5000"), std::string::npos);
}

TEST(Validation, TimestampsMustBeInRangeOrAbsent) {
  const auto bytes =
      batch_of({keyed(now - 11), keyed(now - 10), keyed(no_timestamp), keyed(now + 20), keyed(now + 21)}).bytes;
  EXPECT_EQ(outcome(bytes, {.timestamp_before_max_ms = 10, .timestamp_after_max_ms = 20}), "INVALID_TIMESTAMP 0 4");
  EXPECT_EQ(outcome(batch_of({keyed(0), keyed(INT64_MAX)}).bytes, {.timestamp_after_max_ms = INT64_MAX}), "NONE");
}

TEST(Validation, ABadTimestampOutranksAMissingKey) {
  EXPECT_EQ(outcome(batch_of({{.timestamp = now}, keyed(INT64_MAX)}).bytes, {.needs_keys = true}),
            "INVALID_TIMESTAMP 0 1");
}

TEST(Validation, LogAppendTimeReplacesEveryTimestampUnchecked) {
  for (const auto compression : every_compression) {
    const auto batch =
        stored(validate(batch_of({keyed(1), keyed(INT64_MAX)}, compression).bytes, {.log_append_time = true}));
    EXPECT_TRUE(batch.header.has_log_append_time());
    for (const auto& record : read_records(batch)) EXPECT_EQ(record.timestamp, now);
  }
}

TEST(Validation, AProducersClaimOfLogAppendTimeIsRefusedOrCleared) {
  const auto bytes = with_header([](auto& header) { header.attributes |= batch_attribute::log_append_time; });
  EXPECT_EQ(outcome(bytes, {.log_append_time = true}), "INVALID_TIMESTAMP 0 1 2");
  EXPECT_FALSE(stored(validate(bytes)).header.has_log_append_time());
}

TEST(Validation, AWrongMaxTimestampIsPutRight) {
  for (const auto compression : every_compression) {
    const auto bytes = with_header([](auto& header) { header.max_timestamp = -1; }, compression);
    EXPECT_EQ(stored(validate(bytes)).bytes, good_batch(compression).bytes);
  }
}

TEST(Validation, MisnumberedRecordsAreNumberedAfresh) {
  for (const auto compression : every_compression) {
    const auto good = good_batch(compression);
    auto records = read_records(good);
    for (auto& record : records) record.offset = 100;
    EXPECT_EQ(stored(validate(rebuild_batch(good.header, records).bytes)).bytes, good.bytes);
  }
}

TEST(Validation, TheTopicsCompressionReplacesTheProducers) {
  for (const auto from : every_compression) {
    for (const auto to : every_compression) {
      EXPECT_EQ(stored(validate(good_batch(from).bytes, {.compression = to})).bytes, good_batch(to).bytes);
    }
  }
}

TEST(Validation, TheSizeLimitAppliesAgainAfterRecompression) {
  const auto bytes = good_batch(Compression::gzip).bytes;
  EXPECT_EQ(outcome(bytes, {.max_message_bytes = 200}), "NONE");
  EXPECT_EQ(outcome(bytes, {.max_message_bytes = 200, .compression = Compression::none}), "MESSAGE_TOO_LARGE");
}

TEST(Validation, WhateverDamageIsAcceptedCanBeRead) {
  Generator random(1);
  for (const auto compression : every_compression) {
    const auto good = good_batch(compression);
    int refused = 0;
    for (int repeat = 0; repeat < 2000; ++repeat) {
      auto bytes = damaged(random, good.bytes);
      // Mend the checksum, or no damage would get past it.
      for (auto& batch : split_batches(bytes)) seal_batch(batch);
      const auto result = validate(bytes);
      if (result.failure) {
        ++refused;
      } else {
        EXPECT_EQ(read_records(stored(result)).back().offset + 1, result.batch.header.end_offset());
      }
    }
    EXPECT_GT(refused, 200);
    EXPECT_LT(refused, 2000);
  }
}

}  // namespace
}  // namespace understudy
