#include "runtime/security/login.hpp"

#include "runtime/security/jaas.hpp"
#include "runtime/security/listeners.hpp"

namespace understudy {

Login read_login(const Properties& client_settings) {
  const ScopedSettings settings(client_settings);
  const auto protocol = settings.read("security.protocol", SecurityProtocol::parse).value_or(SecurityProtocol());
  Login login;
  if (protocol.tls) login.tls = make_tls_context(settings.tls_options());
  if (!protocol.sasl) return login;
  login.mechanism = settings.read("sasl.mechanism", parse_mechanism).value_or("");
  auto options = settings.read("sasl.jaas.config", parse_jaas_options).value_or(Properties());
  login.user = options[login.mechanism == bearer_mechanism ? "unsecuredLoginStringClaim_sub" : "username"];
  login.password = options["password"];
  if (login.mechanism.empty() || login.user.empty()) {
    throw std::invalid_argument(protocol.name() + " needs sasl.mechanism, and a sasl.jaas.config that names the user");
  }
  return login;
}

}  // namespace understudy
