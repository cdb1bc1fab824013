// The control API's calls, apart from how they travel. tools/control/openapi.json describes them.
#pragma once

#include <stop_token>
#include <string>

#include "runtime/script/script.hpp"

namespace understudy {

inline constexpr std::int32_t default_control_port = 9088;
inline constexpr Duration default_wait_timeout = 30s;

class Recorder;

struct ControlRequest {
  std::string method;
  std::string path;
  std::string body;
  std::stop_token abandoned;          // The caller has gone away.
  const Recorder* history = nullptr;  // To read events from, in place of the runtime's own.
};

struct ControlResponse {
  int status = 200;
  std::string body;  // A failure's is JSON with the key "error".
  // The body is then any number of lines of JSON. The stream goes on with the answer to a GET of `continuation`.
  bool is_stream = false;
  std::string continuation;
  std::string_view content_type = "application/json";
};

[[nodiscard]] ControlResponse error_response(int status, std::string_view message);

[[nodiscard]] inline bool is_shutdown(const ControlRequest& request) {
  return request.method == "POST" && request.path == "/v1/shutdown";
}

// Whether the caller chooses how long the answer takes.
[[nodiscard]] bool may_wait(const ControlRequest& request);

// Answers any call but a shutdown, for the cluster on the script's runtime.
Task<ControlResponse> serve_control_request(Script& script, ControlRequest request);

class ControlClient {
 public:
  virtual ~ControlClient() = default;
  // Throws std::runtime_error if there is no answer within `patience`.
  virtual Task<ControlResponse> call(Script& script, ControlRequest request, Duration patience) = 0;
};

// For commands that share a runtime with their cluster.
class LocalControlClient final : public ControlClient {
 public:
  Task<ControlResponse> call(Script& script, ControlRequest request, Duration /*patience*/) override {
    return serve_control_request(script, std::move(request));
  }
};

}  // namespace understudy
