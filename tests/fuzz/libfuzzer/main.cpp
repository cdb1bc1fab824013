// libFuzzer's way in. FUZZ_TARGET names the target, and its seeds are written to the directory FUZZ_CORPUS.
#include <algorithm>
#include <fstream>
#include <stdexcept>

#include "tests/fuzz/targets.hpp"

namespace {

const understudy::fuzz::Target* chosen = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const char* name = std::getenv("FUZZ_TARGET");
  for (const auto* target : understudy::fuzz::targets) {
    if (name != nullptr && target->name == name) chosen = target;
  }
  if (chosen == nullptr) throw std::invalid_argument("FUZZ_TARGET names no target");
  const char* corpus = std::getenv("FUZZ_CORPUS");
  if (corpus == nullptr) return 0;
  for (int number = 0; const auto& seed : chosen->seeds()) {
    std::ofstream(std::string(corpus) + "/seed-" + std::to_string(number++)) << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen->run(understudy::as_text({data, size}));
  return 0;
}
// NOLINTEND(readability-identifier-naming)
