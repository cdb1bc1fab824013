#pragma once

#include "actors/broker/call.hpp"

namespace understudy {

// How long a request waits for a controller if its client named no time, or a shorter one. Such a client does not
// want to wait for the work to spread, but does want to know whether it was accepted.
inline constexpr Duration controller_timeout_min = 5s;

// For requests that have no timeout of their own. It is below the 30 s that clients wait.
inline constexpr std::int32_t alter_timeout_ms = 15'000;

// Sends `request` to the controller, through this broker. `then` is given the encoded response, or nothing if no
// controller answered in time.
template <class Request, class Then>
void ask_controller(Call& call, const Request& request, std::int16_t version, Duration timeout, Then then) {
  call.set_timeout(timeout, [then]() mutable { then(nullptr); });
  call.ask<ForwardedResponse>(
      call.context().local(Role::broker),
      AskController{{Request::api.key, version, kafka::encode_body(request, version)}, timeout},
      [&call, then](ForwardedResponse* response) mutable {
        if (response->error == ErrorCode::none) return then(&response->body);
        call.hang_up(fmt::format("the controller cannot serve {}: {}", Request::api.name, error_name(response->error)));
      });
}

// Answers the call with the controller's response, or else with `timed_out`.
template <class Request>
void forward(Call& call, const Request& request, std::int32_t timeout_ms, typename Request::Response timed_out) {
  auto& fallback = call.keep<typename Request::Response>(std::move(timed_out));
  const auto timeout = std::max<Duration>(Milliseconds(timeout_ms), controller_timeout_min);
  ask_controller(call, request, call.version(), timeout, [&call, &fallback](const Bytes* body) {
    if (body == nullptr) return call.respond(fallback);
    call.respond(kafka::decode_body<typename Request::Response>(*body, call.version(), kafka::response_elements_max));
  });
}

}  // namespace understudy
