// Who may call the control API.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tools/control/api.hpp"

namespace understudy {

// The headers that say where a request comes from.
struct Caller {
  std::string_view host;
  std::optional<std::string_view> origin;
  std::string_view fetch_site;
  std::string_view authorization;
};

class ControlAccess {
 public:
  // `host` is as it appears in a URL. Throws std::invalid_argument for a token that is malformed, or needed and empty.
  ControlAccess(std::string_view host, bool is_loopback, std::string token);

  // Gives nothing if the request may go on.
  [[nodiscard]] std::optional<ControlResponse> refusal(std::string_view target, const Caller& caller) const;

 private:
  [[nodiscard]] bool answers_to(const std::string& host) const;
  [[nodiscard]] std::optional<ControlResponse> refuse_stranger(std::string_view authorization) const;

  std::string host_;
  bool is_loopback_;
  std::string token_;
};

// Throws std::invalid_argument unless it can be sent in a header. The message never holds the token.
void check_token(std::string_view token);

}  // namespace understudy
