// The Kafka releases that a cluster can stand in for, and the API versions that each of them has.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace understudy {

struct KafkaRelease {
  static constexpr std::size_t api_keys_max = 128;

  std::string_view name;              // Such as 2.8.
  std::string_view protocol_version;  // Such as 2.8-IV1.
  std::int16_t metadata_version = 0;  // The level of that feature, or 0 before there was one.
  std::array<std::int8_t, api_keys_max> max_versions{};

  // -1 for an API that the release lacks.
  [[nodiscard]] std::int16_t max_version(std::int16_t api_key) const {
    return max_versions.at(static_cast<std::size_t>(api_key));
  }
  [[nodiscard]] bool is_kafka_4() const { return name >= "4"; }
};

// The oldest first.
[[nodiscard]] std::span<const KafkaRelease> kafka_releases();

// For a message: 2.1, 2.2, and so on.
[[nodiscard]] std::string kafka_release_names();

// By a name such as 2.8 or 2.8.1. Null if there is none.
[[nodiscard]] const KafkaRelease* find_kafka_release(std::string_view name);

}  // namespace understudy
