// Both sides of SCRAM (RFC 5802), without channel binding, as Kafka has it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime/security/crypto.hpp"

namespace understudy {

inline constexpr int scram_iterations_min = 4096;
inline constexpr int scram_iterations_max = 16384;

[[nodiscard]] std::string_view scram_mechanism(Digest digest);
[[nodiscard]] std::optional<Digest> scram_digest(std::string_view mechanism);

// Enough to check a password, and not to log in.
struct ScramCredential {
  std::string salt;
  std::string stored_key;
  std::string server_key;
  int iterations = 0;

  [[nodiscard]] static ScramCredential of(Digest digest, std::string salt, std::string_view salted_password,
                                          int iterations);
  // In Kafka's form.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] static std::optional<ScramCredential> parse(std::string_view text);
};

// Each function gives nothing if the client's message is malformed or wrong.
class ScramServer {
 public:
  explicit ScramServer(Digest digest) : digest_(digest) {}

  // Gives the user's name.
  [[nodiscard]] std::optional<std::string> read_first(std::string_view message);
  [[nodiscard]] std::string challenge(ScramCredential credential, std::string_view nonce);
  // Gives the server's last message.
  [[nodiscard]] std::optional<std::string> read_final(std::string_view message) const;

 private:
  Digest digest_;
  ScramCredential credential_;
  std::string header_;
  std::string nonce_;
  std::string transcript_;
};

class ScramClient {
 public:
  ScramClient(Digest digest, std::string_view user, std::string password, std::string nonce);

  [[nodiscard]] std::string first() const { return "n,," + transcript_; }
  [[nodiscard]] std::optional<std::string> answer(std::string_view challenge);
  // Whether the server's last message shows that it has the credential.
  [[nodiscard]] bool accepts(std::string_view last) const { return !expected_.empty() && last == expected_; }

 private:
  Digest digest_;
  std::string password_;
  std::string nonce_;
  std::string transcript_;
  std::string expected_;
};

}  // namespace understudy
