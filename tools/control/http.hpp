// The control API over HTTP.
#pragma once

#include <functional>
#include <memory>
#include <stdexcept>

#include "tools/control/api.hpp"

namespace understudy {

// Listens on 127.0.0.1 only, since anyone who reaches it can break the cluster. It has a thread of its own.
class ControlServer {
 public:
  using Respond = std::function<void(ControlResponse)>;  // For any thread, while the server lives.
  using Handler = std::function<void(ControlRequest, Respond)>;

  // Connections wait until `serve`. Port 0 picks a free one. Throws std::system_error.
  explicit ControlServer(std::int32_t port);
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
  // http://HOST:PORT, or empty for the default. It is checked at the first call.
  explicit HttpControlClient(std::string url) : url_(std::move(url)) {}

  Task<ControlResponse> call(Script& script, ControlRequest request, Duration patience) override;

 private:
  std::string url_;
};

// HOST:PORT, with an IPv6 address in brackets. Throws std::invalid_argument.
[[nodiscard]] Endpoint parse_endpoint(std::string_view text);

}  // namespace understudy
