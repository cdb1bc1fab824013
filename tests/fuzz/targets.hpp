// A fuzz target for each of our parsers. One may refuse its input only with the error that its callers expect.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/bytes.hpp"

namespace understudy::fuzz {

using Seeds = std::vector<std::string>;

struct Target {
  std::string_view name;
  void (*run)(std::string_view input);
  Seeds (*seeds)();
};

extern const Target requests;
extern const Target batches;
extern const Target zookeeper;
extern const Target envelopes;
extern const Target stored_files;
extern const Target scenarios;

inline constexpr std::array targets{&requests, &batches, &zookeeper, &envelopes, &stored_files, &scenarios};

// Takes the input's first byte.
inline std::uint8_t take_choice(std::string_view& input) {
  if (input.empty()) return 0;
  const auto choice = static_cast<std::uint8_t>(input.front());
  input.remove_prefix(1);
  return choice;
}

// Frames are parted by this, and not by lengths, so that a mutation can resize one.
inline constexpr std::string_view frame_end = "\xfe|\xfe";

inline std::vector<Bytes> frames_in(std::string_view input) {
  std::vector<Bytes> frames;
  while (!input.empty()) {
    const auto size = frames.emplace_back(Bytes::copy_of(input.substr(0, input.find(frame_end)))).size();
    input.remove_prefix(std::min(input.size(), size + frame_end.size()));
  }
  return frames;
}

inline std::string as_frame(const BytesList& parts) { return std::string(Bytes::join(parts).text()).append(frame_end); }

template <class Refusal>
void allowing(const auto& parse) {
  try {
    parse();
  } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): the input is bad, and the parser said so.
  }
}

}  // namespace understudy::fuzz
