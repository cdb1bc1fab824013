#pragma once

#include <memory>
#include <string>

#include "protocol/messages/metadata.hpp"

namespace understudy {

class TlsContext;

// How a client of ours gets in. By default it uses neither TLS nor SASL.
struct Login {
  std::shared_ptr<const TlsContext> tls;
  std::string mechanism;
  std::string user;
  std::string password;
};

// From the settings of a Java client. Throws std::invalid_argument.
[[nodiscard]] Login read_login(const Properties& client_settings);

}  // namespace understudy
