// The hex in the Golden tests is what Kafka 4.4's Java client writes for the same values.
#include <gtest/gtest.h>

#include "protocol/kafka/cluster.hpp"
#include "protocol/kafka/fetch.hpp"
#include "protocol/kafka/framing.hpp"
#include "protocol/kafka/produce.hpp"
#include "protocol/kafka/topics.hpp"
#include "tests/protocol/arbitrary.hpp"

namespace understudy::kafka {
namespace {

constexpr Uuid topic_id{0x0123456789abcdef, 0xfedcba9876543210};

std::string hex(const BytesList& pieces) { return to_hex(Bytes::join(pieces)); }

ProduceRequest produce_request(Bytes records) {
  return {.acks = -1, .timeout_ms = 1500, .topics = {{"t", topic_id, {{2, std::move(records)}}}}};
}

TEST(Golden, ClassicProduceRequest) {
  EXPECT_EQ(hex(encode_request(produce_request(Bytes::copy_of("abc")), 3, 7, "me")),
            "000000030000000700026d65ffffffff000005dc00000001000174000000010000000200000003616263");
}

TEST(Golden, FlexibleProduceRequestKeepsAClassicClientId) {
  const std::string golden =
      "0000000d0000000700026d650000ffff000005dc020123456789abcdeffedcba9876543210020000000204616263000000";
  auto request = produce_request(Bytes::copy_of("abc"));
  EXPECT_EQ(hex(encode_request(request, 13, 7, "me")), golden);

  const auto [header, body] = split_request(from_hex(golden));
  EXPECT_EQ(header.api_key, 0);
  EXPECT_EQ(header.api_version, 13);
  EXPECT_EQ(header.correlation_id, 7);
  EXPECT_EQ(header.client_id, "me");
  request.topics[0].name.clear();
  EXPECT_TRUE(decode_body<ProduceRequest>(body, 13) == request);
}

TEST(Golden, FetchResponseWithTaggedFieldsAndNoRecords) {
  const std::string body =
      "00000000000000000003020123456789abcdeffedcba987654321002000000020006ffffffffffffffffffffffffffffffffffffffffffff"
      "ffff00ffffffff010101090000000100000004000001000d02000000010268000023840000";
  const FetchResponse::Partition partition{
      .index = 2, .error_code = ErrorCode::not_leader_or_follower, .current_leader = {NodeId{1}, LeaderEpoch{4}}};
  const FetchResponse response{.session_id = 3,
                               .topics = {{.topic_id = topic_id, .partitions = {partition}}},
                               .node_endpoints = {{NodeId{1}, "h", 9092}}};
  EXPECT_EQ(hex(encode_response(response, 16, 7)), "0000000700" + body);

  EXPECT_TRUE(decode_response<FetchResponse>(from_hex("0000000700" + body), 16) == response);
}

TEST(Golden, NullableStruct) {
  EXPECT_EQ(to_hex(encode_body(DescribeTopicPartitionsRequest{}, 0)), "01000007d0ff00");
  EXPECT_EQ(to_hex(encode_body(DescribeTopicPartitionsRequest{.cursor = PartitionCursor{"t", 2}}, 0)),
            "01000007d0010274000000020000");
}

TEST(Golden, ApiVersionsResponseHeaderIsNeverFlexible) {
  const ApiVersionsResponse response{.api_keys = {{18, 0, 5}}};
  const auto frame = Bytes::join(encode_response(response, 3, 7));
  EXPECT_EQ(to_hex(frame), "00000007000002001200000005000000000000");
  EXPECT_EQ(response_correlation_id(frame), 7);
  EXPECT_TRUE(decode_response<ApiVersionsResponse>(frame, 3) == response);
}

TEST(Golden, TooNewApiVersionsIsAnsweredInVersionZero) {
  const ApiVersionsResponse refusal{.error_code = ErrorCode::unsupported_version, .api_keys = {{18, 0, 5}}};
  const auto frame = Bytes::join(encode_response(refusal, 99, 7));
  EXPECT_EQ(to_hex(frame), "00000007002300000001001200000005");
  EXPECT_TRUE(decode_response<ApiVersionsResponse>(frame, 5) == refusal);
}

TEST(Framing, AnUnknownApiOrVersionStillGivesItsHeader) {
  for (const auto* key_and_version : {"0012 0063", "7000 0000"}) {
    const auto [header, body] = split_request(from_hex(key_and_version + std::string("00000007 ffff ffffff")));
    EXPECT_EQ(header.correlation_id, 7);
    EXPECT_EQ(header.client_id, "");
    EXPECT_TRUE(body.empty());
  }
}

TEST(Framing, AShortHeaderIsMalformed) { EXPECT_THROW((void)split_request(from_hex("0012 0000 0000")), Malformed); }

TEST(Framing, ApisAreFoundByKey) {
  for (const auto& api : known_apis()) EXPECT_EQ(find_api(api.key), &api);
  EXPECT_EQ(find_api(3)->name, "Metadata");
  EXPECT_EQ(find_api(-1), nullptr);
}

TEST(Reader, RecordsShareTheRequestsBuffer) {
  const auto body = encode_body(produce_request(Bytes::copy_of("abc")), 3);
  EXPECT_EQ(decode_body<ProduceRequest>(body, 3).topics[0].partitions[0].records.data(), body.data() + body.size() - 3);
}

TEST(Reader, NullRecordsAreEmpty) {
  const auto body = from_hex("ffff ffff 000005dc 00000001 000174 00000001 00000002 ffffffff");
  EXPECT_TRUE(decode_body<ProduceRequest>(body, 3).topics.at(0).partitions.at(0).records.empty());
}

TEST(Reader, NullAndEmptyDifferWhereTheVersionAllowsNull) {
  EXPECT_FALSE(decode_body<MetadataRequest>(from_hex("ffffffff"), 1).topics.has_value());
  EXPECT_TRUE(decode_body<MetadataRequest>(from_hex("00000000"), 1).topics.value().empty());
  EXPECT_THROW((void)decode_body<MetadataRequest>(from_hex("ffffffff"), 0), Malformed);
  EXPECT_EQ(to_hex(encode_body(MetadataRequest{}, 0)), "00000000");
}

TEST(Reader, SkipsUnknownTagsAndTrailingBytes) {
  const auto body = from_hex("0000 01 00000000 02 0108 0000000000000009 6302abcd ffff");
  EXPECT_EQ(decode_body<ApiVersionsResponse>(body, 3).finalized_features_epoch, 9);
}

TEST(Reader, ATagsValueCannotRunPastItsSize) {
  const auto body = from_hex("0000 01 00000000 01 0102 0000000000000009");
  EXPECT_THROW((void)decode_body<ApiVersionsResponse>(body, 3), Malformed);
}

TEST(Reader, RefusesACountAboveTheBytesLeft) {
  EXPECT_THROW(Reader(from_hex("00000003 0000")).array_size(), Malformed);
  EXPECT_EQ(Reader(from_hex("00000002 0000")).array_size(), 2U);
}

TEST(Reader, BoundsTheElementsOfAllArraysTogether) {
  const auto body = encode_body(DescribeLogDirsRequest{.topics = {{{"a", {1, 2}}, {"b", {3}}}}}, 1);
  DescribeLogDirsRequest request;
  Reader enough(body, 5);
  EXPECT_NO_THROW(decode(enough, request, 1));
  Reader too_few(body, 4);
  EXPECT_THROW(decode(too_few, request, 1), Malformed);
}

TEST(Reader, RefusesAVarintOfSixBytes) {
  EXPECT_EQ(Reader(from_hex("ffffffff0f")).unsigned_varint(), UINT32_MAX);
  EXPECT_THROW(Reader(from_hex("808080808000")).unsigned_varint(), Malformed);
}

TEST(Writer, SplicesLargeRecordsAndCopiesSmallOnes) {
  const auto large = Bytes::copy_of(std::string(spliced_size_min, 'x'));
  const FetchResponse response{.topics = {{.partitions = {{.records = {Bytes::copy_of("a"), large, large}}}}}};
  const auto pieces = encode_response(response, 12, 7);
  ASSERT_EQ(pieces.size(), 4U);
  EXPECT_EQ(pieces[1].data(), large.data());
  EXPECT_EQ(pieces[2].data(), large.data());
  const auto decoded = decode_response<FetchResponse>(Bytes::join(pieces), 12);
  EXPECT_EQ(decoded.topics[0].partitions[0].records.at(0).text(), "a" + std::string(2 * spliced_size_min, 'x'));
}

TEST(Writer, CutsAnOverlongStringBetweenCharacters) {
  const std::string start(string_size_max - 1, 'x');
  const CreateTopicsResponse response{.topics = {{.error_message = start + "é and more"}}};
  for (const std::int16_t version : {std::int16_t{4}, std::int16_t{7}}) {
    EXPECT_EQ(decode_body<CreateTopicsResponse>(encode_body(response, version), version).topics[0].error_message,
              start);
  }
}

}  // namespace
}  // namespace understudy::kafka
