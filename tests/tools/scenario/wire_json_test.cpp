#include "tools/client/wire_json.hpp"

#include <gtest/gtest.h>

#include "protocol/kafka/all.hpp"
#include "protocol/kafka/framing.hpp"
#include "tests/protocol/arbitrary.hpp"

namespace understudy::client {
namespace {

Json decoded(const kafka::ApiInfo& api, const kafka::FieldLayout& layout, std::int16_t version, const Bytes& body) {
  kafka::Reader in(body);
  auto json = decode_json(api, layout, version, in);
  EXPECT_EQ(in.remaining(), 0U) << layout.name << " " << version;
  return json;
}

void expect_same_bytes(const kafka::ApiInfo& api, const kafka::FieldLayout& layout, std::int16_t version,
                       const Bytes& body) {
  const auto json = decoded(api, layout, version, body);
  EXPECT_EQ(to_hex(encode_json(api, layout, version, json, 0)), to_hex(body)) << layout.name << " " << version;
}

template <class Message>
void compare_with_codec(const kafka::FieldLayout& layout) {
  constexpr auto api = Message::api;
  Generator random(api.key);
  for (auto version = api.min_version; version <= api.max_version; ++version) {
    Message message;
    EXPECT_EQ(encode_json(api, layout, version, Json::object(), 0), kafka::encode_body(message, version))
        << layout.name << " " << version;
    // Random bytes are not records.
    if (layout.name == "ProduceRequest" || layout.name == "FetchResponse") continue;
    randomise(random, message);
    expect_same_bytes(api, layout, version, kafka::encode_body(message, version));
  }
}

template <class... Requests>
void compare_all(kafka::MessageTypes<Requests...> /*types*/) {
  (compare_with_codec<Requests>(layout_of(Requests::api).request), ...);
  (compare_with_codec<typename Requests::Response>(layout_of(Requests::api).response), ...);
}

TEST(WireJson, AgreesWithEveryGeneratedCodec) { compare_all(kafka::AllRequests{}); }

Json produced(const std::string& records) {
  const auto& api = kafka::ProduceRequest::api;
  const auto& layout = layout_of(api).request;
  const auto body = parse_json(R"({"topics": [{"partitions": [{"records": )" + records + "}]}]}");
  return decoded(api, layout, 12, encode_json(api, layout, 12, body, 5))["topics"][0]["partitions"][0]["records"];
}

TEST(WireJson, TakesRecordsBareOrInBatches) {
  EXPECT_EQ(produced(R"(["a", {"key": {"hex": "00ff"}}])")[0]["records"], parse_json(R"(
      [{"offset": 0, "timestamp": 5, "key": null, "value": "a"},
       {"offset": 1, "timestamp": 5, "key": {"hex": "00ff"}, "value": null}])"));
  EXPECT_EQ(produced(R"({"producer_id": 7, "compression": "zstd", "records": ["a"]})")[0]["producer_id"], 7);
  EXPECT_EQ(produced(R"([{"records": ["a"]}, {"records": ["b"]}])").size(), 2U);
}

TEST(WireJson, NamesTheFieldThatIsWrong) {
  const auto complaint = [](const std::string& text) -> std::string {
    try {
      const auto& api = kafka::ProduceRequest::api;
      std::ignore = encode_json(api, layout_of(api).request, 13, parse_json(text), 0);
    } catch (const std::invalid_argument& error) {
      return error.what();
    }
    return "none";
  };
  EXPECT_EQ(complaint(R"({"acks": 40000})"), "acks must be a whole number from -32768 to 32767, not '40000'");
  EXPECT_EQ(complaint(R"({"topics": [{"name": "a"}]})"), "version 13 has no field topics[0].name");
  EXPECT_EQ(complaint(R"({"topics": [{"partition": []}]})"),
            "unknown field 'topics[0].partition'; did you mean partitions?");
  EXPECT_EQ(complaint(R"({"topics": 1})"), "topics must be a list, not '1'");
  EXPECT_EQ(complaint("[]"), "the request must be an object, not '[]'");
  EXPECT_EQ(complaint(std::string(100'000, '[')), "the JSON is nested too deeply");
  EXPECT_TRUE(complaint("{,").starts_with("the JSON is not valid"));
}

}  // namespace
}  // namespace understudy::client
