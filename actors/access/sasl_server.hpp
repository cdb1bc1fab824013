// The broker's side of each SASL mechanism.
#pragma once

#include <memory>
#include <optional>

#include "actors/access/access_rules.hpp"
#include "runtime/context.hpp"
#include "runtime/security/listeners.hpp"

namespace understudy {

struct SaslStep {
  std::string reply;
  std::string failure;              // For the client, and so for the log. It holds no secret.
  std::optional<std::string> user;  // Once the client has shown who it is.
  std::optional<Timestamp> expiry;
  std::string detail;  // More on the failure, for the log alone.
};

// One login.
class SaslServer {
 public:
  virtual ~SaslServer() = default;
  [[nodiscard]] virtual SaslStep take(std::string_view message, const AccessRules& rules) = 0;
};

// The context and the settings must outlive it.
[[nodiscard]] std::unique_ptr<SaslServer> make_sasl_server(Context& context, const MechanismSettings& mechanism);

}  // namespace understudy
