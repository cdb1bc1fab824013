// The few functions of OpenSSL that logins need. Strings hold raw bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace understudy {

// With Kafka's numbers for the SCRAM mechanisms that use them.
enum class Digest : std::int8_t { sha256 = 1, sha512 = 2 };

[[nodiscard]] std::string digest_of(Digest digest, std::string_view data);
[[nodiscard]] std::string hmac(Digest digest, std::string_view key, std::string_view data);
[[nodiscard]] std::string pbkdf2(Digest digest, std::string_view password, std::string_view salt, int iterations);

// Takes the same time wherever they differ.
[[nodiscard]] bool is_same_secret(std::string_view one, std::string_view other);

[[nodiscard]] std::string to_base64(std::string_view bytes);
// Takes the alphabet for URLs too, and needs no padding.
[[nodiscard]] std::optional<std::string> from_base64(std::string_view text);

// 32 hexadecimal digits from the system. An actor asks its context instead.
[[nodiscard]] std::string new_secret();

}  // namespace understudy
