// Where a broker's clients connect, how they log in, and whether ACLs apply to them.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "runtime/security/bearer_token.hpp"
#include "runtime/security/principal_rules.hpp"
#include "runtime/security/scoped_settings.hpp"

namespace understudy {

inline constexpr std::string_view plain_mechanism = "PLAIN";
inline constexpr std::string_view bearer_mechanism = "OAUTHBEARER";
// Followed by a user's name, it sets a password for PLAIN and SCRAM. Kafka has no such setting.
inline constexpr std::string_view user_setting_prefix = "sasl.user.";

// Throws std::invalid_argument for one that is not served.
[[nodiscard]] std::string parse_mechanism(const std::string& name);

// NAME://HOST:PORT, where the host may be empty.
[[nodiscard]] std::optional<NamedEndpoint> parse_named_endpoint(std::string_view text);

struct MechanismSettings {
  std::string name;
  Milliseconds session_max{};  // With 0, a password's session has no end.
  Properties passwords;        // By user.
  TokenRules tokens;
};

struct ListenerSettings {
  std::string name = "PLAINTEXT";
  SecurityProtocol protocol;
  // As they were set. A host is empty, and a port 0, if it was not.
  Endpoint bound;
  Endpoint advertised;
  std::shared_ptr<const TlsContext> tls;
  PrincipalRules principal_rules;
  std::vector<MechanismSettings> mechanisms;
};

struct AuthorizerSettings {
  std::set<std::string, std::less<>> super_users;
  bool allows_if_no_acl = false;
};

struct SecuritySettings {
  std::vector<ListenerSettings> listeners;  // At least one. Commands use the first, so one for this machine leads.
  std::optional<AuthorizerSettings> authorizer;

  // Whether anyone who reaches any of the ports may do everything.
  [[nodiscard]] bool is_open() const;
};

// Null if none of it is set. Reads the files that the settings name. Throws std::invalid_argument.
[[nodiscard]] std::shared_ptr<const SecuritySettings> read_security(const Properties& given);

// Whether read_security makes use of it.
[[nodiscard]] bool is_security_setting(std::string_view name);

}  // namespace understudy
