// The client's side of SASL.
#include "protocol/kafka/sasl.hpp"
#include "runtime/security/listeners.hpp"
#include "runtime/security/scram.hpp"
#include "runtime/text.hpp"
#include "tools/client/connection.hpp"

namespace understudy::client {

Task<std::optional<std::string>> Connection::authenticate(std::string message) {
  const kafka::SaslAuthenticateRequest request{Bytes::copy_of(message)};
  const auto response = co_await call(request);
  if (!response) co_return std::nullopt;
  if (response->error_code != ErrorCode::none)
    refuse_login(response->error_message.value_or(error_name(response->error_code)));
  co_return std::string(response->auth_bytes.text());
}

void Connection::refuse_login(std::string_view reason) {
  close(fmt::format("cannot log in as {}: {}", quote(options_.login.user), printable(reason)));
  throw ClientError(problem());
}

Task<> Connection::log_in() {
  const auto& login = options_.login;
  const kafka::SaslHandshakeRequest handshake{login.mechanism};
  const auto offer = co_await call(handshake);
  if (!offer) co_return;
  if (offer->error_code != ErrorCode::none) {
    refuse_login(offer->mechanisms.empty() ? "the listener does not use SASL"
                                           : "it offers only " + join(offer->mechanisms, ", "));
  }
  if (login.mechanism == plain_mechanism) {
    co_await authenticate(fmt::format("{0}{1}{0}{2}", '\0', login.user, login.password));
  } else if (const auto digest = scram_digest(login.mechanism)) {
    ScramClient scram(*digest, login.user, login.password, script_.context().nonce());
    const auto challenge = co_await authenticate(scram.first());
    if (!challenge) co_return;
    const auto last = co_await authenticate(scram.answer(*challenge).value_or(""));
    if (last && !scram.accepts(*last)) refuse_login("the broker does not have that user's credential");
  } else {
    const auto token = unsigned_token({login.user, script_.context().wall_clock() + Milliseconds(1h).count()});
    const auto refusal = co_await authenticate(fmt::format("n,,\1auth=Bearer {}\1\1", token));
    if (refusal && !refusal->empty()) refuse_login(*refusal);
  }
}

}  // namespace understudy::client
