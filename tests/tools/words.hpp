#pragma once

#include "runtime/text.hpp"
#include "tests/support/cluster_process.hpp"

namespace understudy {

inline Words words_of(std::string_view line) {
  const auto words = split_words(line);
  return {words.begin(), words.end()};
}

}  // namespace understudy
