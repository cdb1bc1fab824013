#include "tools/control/access.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr std::size_t token_bytes_max = 1024;

bool holds_no_data(std::string_view target) {
  const auto path = target.substr(0, target.find('?'));
  return path == "/healthz" || path == "/readyz" || path == "/" || path.starts_with("/dashboard/");
}

// The time taken depends only on the length of what was offered.
bool is_same_secret(std::string_view offered, std::string_view secret) {
  volatile std::size_t difference = offered.size() ^ secret.size();
  for (std::size_t at = 0; at < offered.size(); ++at) {
    difference = difference | static_cast<unsigned char>(offered[at] ^ secret[at % secret.size()]);
  }
  return difference == 0;
}

}  // namespace

void check_token(std::string_view token) {
  const auto is_visible = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (token.size() <= token_bytes_max && std::ranges::all_of(token, is_visible)) return;
  throw std::invalid_argument(
      fmt::format("a token may have at most {} visible ASCII characters, and no spaces", token_bytes_max));
}

ControlAccess::ControlAccess(std::string_view host, bool is_loopback, std::string token)
    : host_(lower_case(host)), is_loopback_(is_loopback), token_(std::move(token)) {
  check_token(token_);
  if (is_loopback_ || !token_.empty()) return;
  throw std::invalid_argument(
      fmt::format("the control API needs a token to listen on {}, since whoever reaches it can break the cluster",
                  printable(host)));
}

std::optional<ControlResponse> ControlAccess::refusal(std::string_view target, const Caller& caller) const {
  const auto host = lower_case(caller.host);
  if (!answers_to(host)) {
    return error_response(403, "the Host header must be 127.0.0.1 or localhost, not " + quote(host));
  }
  if (caller.origin) {
    const auto origin = lower_case(*caller.origin);
    // A proxy that adds TLS changes the scheme.
    if (origin != "http://" + host && origin != "https://" + host) {
      return error_response(403, "calls from a page at " + quote(*caller.origin) + " are refused");
    }
  }
  if (holds_no_data(target)) return std::nullopt;
  // An image or a link on another site makes a GET with no Origin.
  if (caller.fetch_site == "cross-site" || caller.fetch_site == "same-site") {
    return error_response(403, "calls from a page on another site are refused");
  }
  return refuse_stranger(caller.authorization);
}

// A web page can point its own host name at this port. Off loopback any name may be a true one, and there the token
// keeps such a page out: it is no cookie, so a browser never adds it by itself.
bool ControlAccess::answers_to(const std::string& host) const {
  const auto name = host.ends_with(']') ? host : host.substr(0, host.rfind(':'));
  return !is_loopback_ || host.empty() || name == host_ || name == "127.0.0.1" || name == "localhost" ||
         name == "[::1]";
}

std::optional<ControlResponse> ControlAccess::refuse_stranger(std::string_view authorization) const {
  constexpr std::string_view scheme = "bearer ";
  if (token_.empty()) return std::nullopt;
  if (lower_case(authorization.substr(0, scheme.size())) != scheme) {
    return error_response(401,
                          "this control API needs its token, which `up` or `init` may have written to control.token: "
                          "give --token, set UNDERSTUDY_TOKEN, or send the header "
                          "'Authorization: Bearer TOKEN'");
  }
  if (is_same_secret(trim(authorization.substr(scheme.size())), token_)) return std::nullopt;
  return error_response(401, "the token is not this control API's");
}

}  // namespace understudy
