// The control API over HTTP.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>

#include "tools/control/api.hpp"

namespace understudy {

// What callers can hold. Past each bound, the others carry on.
struct HttpLimits {
  std::size_t connections = 512;        // One more closes the one that has waited longest for its peer.
  std::size_t waiting_calls = 256;      // Waits and streams. One more gets 503.
  std::size_t unread_bytes = 64 << 20;  // Of all answers but the newest. Past it the oldest are dropped.
  Duration idle = 60s;
  Duration request = 10s;  // From its first byte to its last.
  Duration answer = 60s;
};

// It has a thread of its own.
class ControlServer {
 public:
  using Respond = std::function<void(ControlResponse)>;  // For any thread, while the server lives.
  using Handler = std::function<void(ControlRequest, Respond)>;

  // Connections wait until `serve`. Port 0 picks a free one, and an empty token is none. Throws std::system_error if it
  // cannot listen, and std::invalid_argument for an unknown host, a malformed token, or no token off loopback.
  explicit ControlServer(std::int32_t port, const std::string& host = "127.0.0.1",
                         const std::optional<std::string>& token = std::nullopt, const HttpLimits& limits = {});
  // Frees the port, then answers the calls that are left: a shutdown with success, and any other with an error.
  ~ControlServer();

  [[nodiscard]] std::int32_t port() const;
  // `handler` runs on the server's thread, until `stop_serving` returns.
  void serve(Handler handler);
  void stop_serving();

 private:
  class Service;
  std::unique_ptr<Service> service_;
};

// Nothing listens at the address.
class ClusterUnreachable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

class HttpControlClient final : public ControlClient {
 public:
  // http://HOST:PORT, or empty for the default. It and the token are checked at the first call.
  explicit HttpControlClient(std::string url, const std::optional<std::string>& token = std::nullopt)
      : url_(std::move(url)), token_(token.value_or("")) {}

  Task<ControlResponse> call(Script& script, ControlRequest request, Duration patience) override;

 private:
  std::string url_;
  std::string token_;
};

// HOST:PORT, with an IPv6 address in brackets. Throws std::invalid_argument.
[[nodiscard]] Endpoint parse_endpoint(std::string_view text);

}  // namespace understudy
