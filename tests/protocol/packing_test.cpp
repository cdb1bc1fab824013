#include "protocol/packing.hpp"

#include <gtest/gtest.h>

#include <chrono>
#include <map>
#include <set>

#include "protocol/ids.hpp"
#include "tests/protocol/arbitrary.hpp"

namespace understudy {
namespace {

struct Older {
  NodeId node = no_node;
  UNDERSTUDY_FIELDS(node)
};

struct Newer {
  NodeId node = no_node;
  std::string name = "unnamed";
  std::optional<Uuid> id;
  std::map<std::string, std::vector<std::int64_t>> offsets;
  std::set<NodeId> isr;
  std::variant<bool, PartitionId> choice;
  std::chrono::milliseconds timeout{0};
  Bytes bytes;
  std::vector<std::uint8_t> blob;
  UNDERSTUDY_FIELDS(node, name, id, offsets, isr, choice, timeout, bytes, blob)
  bool operator==(const Newer&) const = default;
};

Newer filled() {
  return {NodeId{3},
          "orders",
          Uuid{UINT64_MAX, 2},
          {{"a", {INT64_MIN, INT64_MAX}}, {"b", {}}},
          {NodeId{1}, no_node},
          PartitionId{{1, 2}, 3},
          std::chrono::milliseconds(250),
          from_hex("00ff00"),
          {0, 255}};
}

TEST(Packing, EveryKindOfFieldSurvives) {
  EXPECT_TRUE(unpack<Newer>(pack(filled()).span()) == filled());
  EXPECT_TRUE(unpack<Newer>(pack(Newer{}).span()) == Newer{});
}

TEST(Packing, FieldsMayBeAddedAtTheEnd) {
  EXPECT_TRUE(unpack<Newer>(pack(Older{NodeId{3}}).span()) == Newer{.node = NodeId{3}});
  EXPECT_EQ(unpack<Older>(pack(filled()).span()).node, NodeId{3});
}

TEST(Packing, WrongTypesAndImpossibleCountsAreMalformed) {
  EXPECT_THROW((void)unpack<Older>(pack(std::string("text")).span()), Malformed);
  EXPECT_THROW((void)unpack<std::int8_t>(pack(300).span()), Malformed);
  EXPECT_THROW((void)unpack<std::variant<bool>>(pack(std::pair(1, true)).span()), Malformed);
  EXPECT_THROW((void)unpack<std::vector<int>>(from_hex("ddffffffff").span()), Malformed);
}

TEST(Packing, CutBytesAreMalformed) {
  const auto bytes = pack(filled());
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW((void)unpack<Newer>(bytes.span().first(size)), Malformed) << size;
  }
}

TEST(Packing, DamagedBytesAreMalformedOrAnotherValue) {
  Generator random(1);
  const auto bytes = pack(filled());
  for (int repeat = 0; repeat < 2000; ++repeat) {
    Newer accepted;
    try {
      accepted = unpack<Newer>(damaged(random, bytes).span());
    } catch (const Malformed&) {
      continue;
    }
    EXPECT_TRUE(unpack<Newer>(pack(accepted).span()) == accepted);
  }
}

TEST(Uuid, IsSpeltAsKafkaSpellsIt) {
  EXPECT_EQ((Uuid{0x0123456789abcdef, 0xfedcba9876543210}).text(), "ASNFZ4mrze_-3LqYdlQyEA");
  EXPECT_EQ((Uuid{0, 1}).text(), "AAAAAAAAAAAAAAAAAAAAAQ");
}

TEST(Uuid, ParsesItsOwnText) {
  Generator random(1);
  for (int repeat = 0; repeat < 200; ++repeat) {
    const Uuid id{random(), random()};
    EXPECT_EQ(Uuid::parse(id.text()), id);
  }
}

TEST(Uuid, RefusesOtherText) {
  for (const auto* text : {"", "ASNFZ4mrze_-3LqYdlQyE", "ASNFZ4mrze_-3LqYdlQyEAA", "ASNFZ4mrze/+3LqYdlQyEA"}) {
    EXPECT_FALSE(Uuid::parse(text)) << text;
  }
}

}  // namespace
}  // namespace understudy
