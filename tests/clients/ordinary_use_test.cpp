// What librdkafka sees of a cluster that nobody breaks, even when another client misbehaves.
#include "protocol/kafka/cluster.hpp"
#include "protocol/kafka/fetch.hpp"
#include "protocol/records/batch.hpp"
#include "tests/clients/running_cluster.hpp"

namespace understudy {
namespace {

using namespace std::string_literals;
using RdKafka::ERR_NO_ERROR;

class OrdinaryUse : public RunningCluster {
 protected:
  // Consumers hide the codec, and librdkafka silently drops one that it thinks the broker lacks.
  Compression stored_compression(Offset offset) {
    const kafka::FetchRequest request{
        .topics = {{.name = topic, .partitions = {{.fetch_offset = offset, .partition_max_bytes = 1}}}}};
    const auto response = bench::Connection(broker(1)).call(request, 11);
    return split_batches(response.topics.at(0).partitions.at(0).records.at(0)).at(0).header.compression();
  }
};

TEST_P(OrdinaryUse, EachCodecKeepsKeysValuesHeadersAndTimestamps) {
  create_topic();
  const rdkafka::Records records{
      {.value = std::string(100'000, 'v'), .key = "key", .timestamp = 3000},
      {.value = "null key", .timestamp = 1000},
      {.value = "empty key", .key = ""},
      {.value = std::nullopt, .key = "tombstone"},
      {.value = "", .key = "empty value"},
      {.value = "\0\xff\n"s, .headers = {{"twice", "1"}, {"twice", "\0"s}, {"null", std::nullopt}, {"empty", ""}}},
  };
  Offset offset = 0;
  for (const auto& [name, codec] : {std::pair{"none", Compression::none},
                                    {"gzip", Compression::gzip},
                                    {"snappy", Compression::snappy},
                                    {"lz4", Compression::lz4},
                                    {"zstd", Compression::zstd}}) {
    SCOPED_TRACE(name);
    ASSERT_EQ(rdkafka::Producer(bootstrap(), topic, {{"compression.type", name}}).write(records), ERR_NO_ERROR);
    EXPECT_EQ(stored_compression(offset), codec);
    EXPECT_EQ(rdkafka::Consumer(bootstrap(), topic).read(0, offset), records);
    offset += std::ssize(records);
  }
}

TEST_P(OrdinaryUse, TheFirstWriteMakesTheTopicAndEveryAcksSettingIsStoredInOrder) {
  rdkafka::Records expected;
  for (const auto* acks : {"all", "1", "0"}) {
    const auto records = numbered(acks + " "s, 500);
    expected = joined(expected, records);
    rdkafka::Producer producer(bootstrap(), topic,
                               {{"acks", acks}, {"batch.num.messages", "7"}, {"max.in.flight", "1"}});
    ASSERT_EQ(producer.write(records), ERR_NO_ERROR);
    // Without acks=all the answer comes before the records are visible.
    command("consume --topic orders --from-beginning --max-messages " + std::to_string(expected.size()));
  }
  EXPECT_EQ(rdkafka::Consumer(bootstrap(), topic).read(), expected);
}

TEST_P(OrdinaryUse, ALookupByTimeGivesTheFirstRecordThatIsNotEarlier) {
  create_topic("--replica-assignment 1:2:3 --config internal.segment.bytes=16384");
  // Timestamps rise by ten, but every seventh falls back.
  auto records = numbered(std::string(100, 'r'), 2000);
  for (std::int64_t number = 0; auto& record : records) {
    record.timestamp = 1000 + 10 * number - (number % 7 == 6 ? 45 : 0);
    ++number;
  }
  const rdkafka::Records plain(records.begin(), records.begin() + 1000);
  const rdkafka::Records compressed(records.begin() + 1000, records.end());
  ASSERT_EQ(rdkafka::Producer(bootstrap(), topic, {{"batch.num.messages", "20"}}).write(plain), ERR_NO_ERROR);
  const rdkafka::Config zstd{{"batch.num.messages", "20"}, {"compression.type", "zstd"}};
  ASSERT_EQ(rdkafka::Producer(bootstrap(), topic, zstd).write(compressed), ERR_NO_ERROR);

  for (const bool restarted : {false, true}) {
    if (restarted) {
      stop();
      start();
    }
    rdkafka::Consumer consumer(bootstrap(), topic);
    EXPECT_EQ(consumer.watermarks(), (std::pair<std::int64_t, std::int64_t>(0, 2000)));
    for (std::int64_t time = 900; time < 21'500; time += 335) {
      const auto found = std::ranges::find_if(records, [&](const auto& record) { return record.timestamp >= time; });
      EXPECT_EQ(consumer.offset_for_time(time), found == records.end() ? -1 : found - records.begin()) << time;
    }
  }
}

TEST_P(OrdinaryUse, ABatchOverTheTopicsLimitIsRefusedAndOneOverTheConsumersLimitIsStillRead) {
  create_topic("--replica-assignment 1:2:3 --config max.message.bytes=50000");
  rdkafka::Producer producer(bootstrap(), topic);
  EXPECT_EQ(producer.write({{.value = std::string(60'000, 'x')}}), RdKafka::ERR_MSG_SIZE_TOO_LARGE);
  const rdkafka::Records fits{{.value = std::string(40'000, 'y')}};
  ASSERT_EQ(producer.write(fits), ERR_NO_ERROR);
  EXPECT_EQ(rdkafka::Consumer(bootstrap(), topic, {{"max.partition.fetch.bytes", "100"}}).read(), fits);
}

TEST_P(OrdinaryUse, AMalformedOrOversizedRequestClosesOnlyItsOwnConnection) {
  // A header is the API key, its version, a correlation id and a null client id.
  const auto header = [](char key, char version) { return "\0"s + key + '\0' + version + "\0\0\0\1\xff\xff"s; };
  const auto framed = [](const std::string& frame) { return "\0\0\0"s + static_cast<char>(frame.size()) + frame; };
  const std::map<std::string, std::string> bad_inputs{
      {"a length over socket.request.max.bytes", "\x06\x40\0\1"s},
      {"a negative length", "\xff\xff\xff\xf0"s},
      {"HTTP", "GET / HTTP/1.1\r\n\r\n"},
      {"an empty frame", framed("")},
      {"half a header", framed(header(3, 1).substr(0, 5))},
      {"an unknown API", framed(header(127, 0))},
      {"an unknown version", framed(header(3, 99))},
      {"Produce without a body", framed(header(0, 7))},
      {"an array of two billion topics", framed(header(3, 1) + "\x7f\xff\xff\xff")},
      {"a string that runs past the frame", framed(header(3, 1) + "\0\0\0\1\x7f\xff"s + "orders")},
      {"a varint without an end", framed(header(3, 12) + '\0' + std::string(20, '\xff'))},
  };
  create_topic();
  bench::Connection bystander(broker(1));
  rdkafka::Producer producer(bootstrap(), topic, {{"retries", "0"}});
  rdkafka::Records written;
  for (const auto& [name, bytes] : bad_inputs) {
    SCOPED_TRACE(name);
    const bench::Connection offender(broker(1));
    offender.send_bytes({Bytes::copy_of(bytes)});
    EXPECT_THROW(static_cast<void>(offender.receive_frame()), bench::Disconnected);
    EXPECT_EQ(bystander.call(kafka::MetadataRequest{}, 12).brokers.size(), 3);
    written.push_back({.value = name});
    EXPECT_EQ(producer.write({written.back()}), ERR_NO_ERROR);
  }
  EXPECT_EQ(rdkafka::Consumer(bootstrap(), topic).read(), written);
}

WITH_ONE_LOOP_AND_FOUR(OrdinaryUse);

}  // namespace
}  // namespace understudy
