// The JSON web tokens of SASL OAUTHBEARER.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/ids.hpp"
#include "runtime/time.hpp"

namespace understudy {

class SigningKeys;

// A JSON web key set, of RSA and elliptic-curve keys. Throws std::invalid_argument.
[[nodiscard]] std::shared_ptr<const SigningKeys> parse_signing_keys(std::string_view text);

struct TokenRules {
  std::shared_ptr<const SigningKeys> keys;  // Null takes unsigned tokens, and only those, as Kafka's default does.
  std::string subject_claim = "sub";
  std::string scope_claim = "scope";
  std::vector<std::string> required_scopes;
  std::vector<std::string> audiences;  // A token must name one. With none, it may name none.
  std::string issuer;
  Milliseconds clock_skew{};
};

struct TokenHolder {
  std::string name;
  Timestamp expiry = 0;
};

// Throws std::invalid_argument, whose message quotes nothing from the token.
[[nodiscard]] TokenHolder check_token(std::string_view token, const TokenRules& rules, Timestamp now);

[[nodiscard]] std::string unsigned_token(const TokenHolder& holder);

}  // namespace understudy
