#include <gtest/gtest.h>

#include <array>

#include "protocol/records/compression.hpp"
#include "protocol/records/crc32c.hpp"
#include "protocol/records/record.hpp"
#include "tests/protocol/arbitrary.hpp"

namespace understudy {
namespace {

// Written by Kafka 4.4's Java client from sample_records(), in the order of Compression.
constexpr std::array java_batches{
    "000000000000000000000060ffffffff0284b03a9600000000000100000000000003e800000000000003e8000000000000000700010000"
    "0005000000024c000000026b306161616161616161616161616161616161616161616161610402680278026e010e00c70102010000",
    "00000000000000000000005fffffffff0256c44f7100010000000100000000000003e800000000000003e8000000000000000700010000"
    "0005000000021f8b08000000000000fff361606060ca3648c401589832982a98f218f9188e333231323000000f8ad7552f000000",
    "000000000000000000000063ffffffff023e2b2e8300020000000100000000000003e800000000000003e8000000000000000700010000"
    "00050000000282534e415050590000000001000000010000001e2f1c4c000000026b30615a01003c0402680278026e010e00c70102010000",
    "00000000000000000000005effffffff029e5a3ecf00030000000100000000000003e800000000000003e8000000000000000700010000"
    "00050000000204224d186040821e0000008f4c000000026b3061010004f0010402680278026e010e00c7010201000000000000",
    "00000000000000000000005bffffffff0248678c2400040000000100000000000003e800000000000003e8000000000000000700010000"
    "00050000000228b52ffd0058f40000c04c000000026b30610402680278026e010e00c70102010000010035e002010000"};

std::vector<Record> sample_records() {
  return {{0, 1000, Bytes::copy_of("k"), Bytes::copy_of(std::string(24, 'a')), {{"h", Bytes::copy_of("x")}, {"n", {}}}},
          {1, 900, std::nullopt, Bytes()}};
}

Batch sample_batch(Compression compression = Compression::none) {
  return build_batch(sample_records(), {compression, 7, 1, 5});
}

std::string describe(const std::vector<Record>& records) {
  const auto quoted = [](const std::optional<Bytes>& bytes) {
    return bytes ? "'" + std::string(bytes->text()) + "'" : "null";
  };
  std::string text;
  for (const auto& record : records) {
    text += std::to_string(record.offset) + "@" + std::to_string(record.timestamp) + quoted(record.key) +
            quoted(record.value);
    for (const auto& header : record.headers) text += header.key + "=" + quoted(header.value);
    text += "\n";
  }
  return text;
}

Bytes compressed(Compression compression, std::string_view plain) {
  Scratch out;
  compress(compression, as_bytes(plain), out);
  return Bytes::copy_of(out.span());
}

std::string decompressed(Compression compression, const Bytes& bytes) {
  Scratch out;
  decompress(compression, bytes.span(), out);
  return std::string(as_text(out.span()));
}

TEST(Crc32c, MatchesTheStandardCheckValueAndContinues) {
  EXPECT_EQ(crc32c(as_bytes("123456789")), 0xE3069283U);
  EXPECT_EQ(crc32c(as_bytes("6789"), crc32c(as_bytes("12345"))), 0xE3069283U);
  EXPECT_EQ(crc32c({}), 0U);
}

TEST(Batch, IsBuiltAsJavaBuildsIt) { EXPECT_EQ(to_hex(sample_batch().bytes), java_batches[0]); }

TEST(Batch, HeaderIsRead) {
  const auto header = read_batch_header(from_hex(java_batches[0]).span().first(batch_header_size)).value();
  EXPECT_EQ(header.size, 108U);
  EXPECT_EQ(header.end_offset(), 2);
  EXPECT_EQ(header.max_timestamp, 1000);
  EXPECT_EQ(header.producer_id, 7);
  EXPECT_EQ(header.producer_epoch, 1);
  EXPECT_EQ(header.last_sequence(), 6);
  EXPECT_EQ(header.record_count, 2);
}

TEST(Batch, ShortOldOrImpossibleHeadersAreNotRead) {
  EXPECT_FALSE(read_batch_header(sample_batch().bytes.span().first(batch_header_size - 1)));
  for (const auto& [position, value] : {std::pair{16, 1}, {11, 48}, {8, 0x80}}) {
    auto bytes = sample_batch().bytes;
    bytes.writable()[position] = value;
    EXPECT_FALSE(read_batch_header(bytes.span())) << position;
  }
}

TEST(Batch, SplittingLeavesOutACutOffBatch) {
  const auto one = sample_batch().bytes;
  const auto batches = split_batches(Bytes::join(BytesList{one, one, one.slice(0, one.size() - 1)}));
  ASSERT_EQ(batches.size(), 2U);
  EXPECT_EQ(batches[1].bytes, one);
}

TEST(Batch, StampingKeepsTheChecksumButDamageBreaksIt) {
  auto batch = sample_batch();
  stamp_batch(batch, 500, LeaderEpoch{3});
  const auto stored = split_batches(batch.bytes).at(0);
  EXPECT_TRUE(checksum_holds(stored));
  EXPECT_EQ(stored.header.leader_epoch, LeaderEpoch{3});
  EXPECT_EQ(read_records(stored).at(1).offset, 501);
  batch.bytes.writable().back() ^= 1U;
  EXPECT_FALSE(checksum_holds(batch));
}

TEST(Batch, RebuildingKeepsOffsetsAndSequences) {
  auto batch = sample_batch(Compression::lz4);
  stamp_batch(batch, 500, LeaderEpoch{3});
  const std::vector kept{read_records(batch).at(1)};
  const auto rebuilt = split_batches(rebuild_batch(batch.header, kept).bytes).at(0);
  EXPECT_TRUE(checksum_holds(rebuilt));
  EXPECT_EQ(describe(read_records(rebuilt)), "501@900null''\n");
  EXPECT_EQ(rebuilt.header.max_timestamp, 900);
  EXPECT_EQ(rebuilt.header.compression(), Compression::lz4);

  const auto emptied = split_batches(rebuild_batch(batch.header, {}).bytes).at(0);
  EXPECT_EQ(emptied.bytes.size(), batch_header_size);
  EXPECT_TRUE(read_records(emptied).empty());
  for (const auto& header : {rebuilt.header, emptied.header}) {
    EXPECT_EQ(header.base_offset, 500);
    EXPECT_EQ(header.end_offset(), 502);
    EXPECT_EQ(header.leader_epoch, LeaderEpoch{3});
    EXPECT_EQ(header.last_sequence(), 6);
  }
}

TEST(Marker, IsBuiltAsJavaBuildsItAndReadBack) {
  const auto commit = build_marker_batch(7, 1, {true, 9}, 1000);
  EXPECT_EQ(to_hex(commit.bytes),
            "000000000000000000000042ffffffff025ce84ffe00300000000000000000000003e800000000000003e8000000000000000700"
            "01ffffffff000000012000000008000000010c00000000000900");
  EXPECT_TRUE(read_marker(commit).value().committed);
  EXPECT_EQ(read_marker(commit).value().coordinator_epoch, 9);
  EXPECT_FALSE(read_marker(build_marker_batch(7, 1, {false, 9}, 1000)).value().committed);
  EXPECT_FALSE(read_marker(rebuild_batch(commit.header, {})));
  EXPECT_FALSE(read_marker(sample_batch()));
}

class EveryCodec : public testing::TestWithParam<Compression> {
 protected:
  Generator random_{1};
};

TEST_P(EveryCodec, ReadsJavasBatchAndOurOwn) {
  const auto from_java = split_batches(from_hex(java_batches[raw(GetParam())])).at(0);
  for (const auto& batch : {from_java, sample_batch(GetParam())}) {
    EXPECT_TRUE(checksum_holds(batch));
    EXPECT_EQ(batch.header.compression(), GetParam());
    EXPECT_EQ(describe(read_records(batch)), describe(sample_records()));
  }
}

TEST_P(EveryCodec, RoundTripsAcrossBlockSizes) {
  for (const std::size_t size : {0, 1, 65535, 65536, 65537, 131072, 700000}) {
    for (const auto& plain : {random_text(random_, size), std::string(size, 'a')}) {
      EXPECT_TRUE(decompressed(GetParam(), compressed(GetParam(), plain)) == plain) << size;
    }
  }
}

TEST_P(EveryCodec, CutDataIsMalformedAndHarmsNoLaterBatch) {
  const auto plain = random_text(random_, 200);
  const auto whole = compressed(GetParam(), plain);
  constexpr std::size_t empty_xerial_stream_size = 16;
  for (std::size_t size = 0; size < whole.size(); ++size) {
    if (GetParam() == Compression::snappy && size == empty_xerial_stream_size) continue;
    EXPECT_THROW(decompressed(GetParam(), Bytes::copy_of(whole.span().first(size))), Malformed) << size;
    EXPECT_EQ(decompressed(GetParam(), whole), plain);
  }
}

TEST_P(EveryCodec, StopsAtTheSizeLimit) {
  // Lz4 reads one frame only. The others read on into the next, which is quicker to make than one huge frame.
  const std::size_t pieces = GetParam() == Compression::lz4 ? 1 : 128;
  const auto piece = compressed(GetParam(), std::string(decompressed_size_max / pieces + 1, 'a'));
  Scratch out;
  EXPECT_THROW(decompress(GetParam(), Bytes::join(BytesList(pieces, piece)).span(), out), DecompressedTooLarge);
  EXPECT_LE(out.size(), decompressed_size_max + 1);
}

constexpr std::array codec_names{"none", "gzip", "snappy", "lz4", "zstd"};

INSTANTIATE_TEST_SUITE_P(Codecs, EveryCodec,
                         testing::Values(Compression::gzip, Compression::snappy, Compression::lz4, Compression::zstd),
                         [](const auto& info) { return codec_names[raw(info.param)]; });

TEST(Snappy, ReadsABareBlock) { EXPECT_EQ(decompressed(Compression::snappy, from_hex("03 08 616263")), "abc"); }

TEST(Snappy, RefusesASizeThatTheBlockCannotHold) {
  EXPECT_THROW(decompressed(Compression::snappy, from_hex("ffffff1f 08 616263")), Malformed);
}

TEST(Gzip, ReadsSeveralMembersAndChecksTheirSums) {
  auto both = Bytes::join(BytesList{compressed(Compression::gzip, "ab"), compressed(Compression::gzip, "cd")});
  EXPECT_EQ(decompressed(Compression::gzip, both), "abcd");
  both.writable()[both.size() - 5] ^= 1U;
  EXPECT_THROW(decompressed(Compression::gzip, both), Malformed);
}

TEST(Lz4, RefusesLinkedBlocksWhichJavaCannotRead) {
  EXPECT_EQ(decompressed(Compression::lz4, from_hex("04224d18 604082 03000080 616263 00000000")), "abc");
  EXPECT_THROW(decompressed(Compression::lz4, from_hex("04224d18 4040c0 03000080 616263 00000000")), Malformed);
}

}  // namespace
}  // namespace understudy
