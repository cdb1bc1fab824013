// Keeps the targets working between runs of tools/fuzz.
#include <gtest/gtest.h>

#include "runtime/random.hpp"
#include "runtime/text.hpp"
#include "tests/fuzz/targets.hpp"

namespace understudy::fuzz {
namespace {

class FuzzTarget : public testing::TestWithParam<const Target*> {};

TEST_P(FuzzTarget, TakesItsSeedsAndChangesToThem) {
  const auto seeds = GetParam()->seeds();
  ASSERT_FALSE(seeds.empty());
  for (const auto& seed : seeds) ASSERT_NO_THROW(GetParam()->run(seed)) << url_encoded(seed);
  Random random(1);
  for (int round = 0; round < 2000; ++round) {
    auto input = random.pick(seeds);
    input[random.below(input.size())] = static_cast<char>(random.next());
    ASSERT_NO_THROW(GetParam()->run(input)) << url_encoded(input);
  }
}

INSTANTIATE_TEST_SUITE_P(Parsers, FuzzTarget, testing::ValuesIn(targets), [](const auto& target) {
  std::string name(target.param->name);
  std::erase(name, '-');
  return name;
});

}  // namespace
}  // namespace understudy::fuzz
