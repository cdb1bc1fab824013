// SaslHandshake (key 17) and SaslAuthenticate (key 36). A client that has logged in may do so again (KIP-368).
#include "actors/broker/apis/sasl.hpp"

#include "actors/access/sasl_server.hpp"
#include "actors/broker/apis/apis.hpp"
#include "protocol/kafka/sasl.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

using Stage = Session::Stage;

// As in Kafka, it slows down guessing.
constexpr Duration refusal_delay = 100ms;
constexpr std::size_t sasl_message_bytes_max = 512 << 10;

void refuse_login(Client& client, std::string_view reason) {
  client.context.log(client.level_for(true), "refused a login from {}: {}", client.peer.text(), reason);
  client.session.stage = Stage::refused;
}

void serve_handshake(Call& call, kafka::SaslHandshakeRequest request) {
  auto& client = call.client();
  auto& session = client.session;
  kafka::SaslHandshakeResponse response{ErrorCode::illegal_sasl_state};
  if (client.listener == nullptr || !client.listener->protocol.sasl) return call.respond(response);
  const auto& offered = client.listener->mechanisms;
  const auto chosen = std::ranges::find(offered, request.mechanism, &MechanismSettings::name);
  for (const auto& mechanism : offered) response.mechanisms.push_back(mechanism.name);
  if (chosen == offered.end()) {
    response.error_code = ErrorCode::unsupported_sasl_mechanism;
    refuse_login(client, quote(request.mechanism) + " is not in sasl.enabled.mechanisms");
  } else if (session.login || (session.has_logged_in && (call.version() == 0 || session.mechanism != &*chosen))) {
    refuse_login(client, "it began another in the middle of one, or with another mechanism");
  } else {
    response.error_code = ErrorCode::none;
    session.stage = call.version() == 0 ? Stage::awaits_bare_message : Stage::awaits_message;
    session.mechanism = &*chosen;
    session.login = make_sasl_server(client.context, *chosen);
  }
  call.respond(response);
}

void serve_authenticate(Call& call, kafka::SaslAuthenticateRequest request) {
  using kafka::SaslAuthenticateResponse;
  auto& client = call.client();
  if (client.session.stage == Stage::open) {
    return call.respond(SaslAuthenticateResponse{ErrorCode::illegal_sasl_state,
                                                 "SaslAuthenticate request received after successful authentication"});
  }
  if (!client.session.login) return call.hang_up("it sent SaslAuthenticate before SaslHandshake");
  auto step = take_sasl_message(client, request.auth_bytes.text());
  if (!step.failure.empty()) {
    return call.set_timeout(refusal_delay, [&call, failure = std::move(step.failure)] {
      call.respond(SaslAuthenticateResponse{ErrorCode::sasl_authentication_failed, failure});
    });
  }
  const auto end = client.session.ends_at;
  const auto lifetime =
      step.user && end != Instant::max() ? std::max<std::int64_t>((end - client.context.now()) / 1ms, 1) : 0;
  call.respond(SaslAuthenticateResponse{ErrorCode::none, "", Bytes::copy_of(step.reply), lifetime});
}

}  // namespace

SaslStep take_sasl_message(Client& client, std::string_view message) {
  auto& session = client.session;
  auto step = message.size() > sasl_message_bytes_max
                  ? SaslStep{.failure = "Authentication failed: the message is too long"}
                  : session.login->take(message, *client.broker->view()->access);
  if (step.user && session.has_logged_in && step.user != session.user) {
    step = {.failure = "Cannot change principals during re-authentication"};
  }
  if (!step.failure.empty()) refuse_login(client, step.failure + step.detail);
  if (!step.user) return step;

  constexpr Milliseconds lifetime_max = 24h * 365;
  auto lifetime = session.mechanism->session_max > 0ms ? std::optional(session.mechanism->session_max) : std::nullopt;
  if (step.expiry)
    lifetime = std::min(lifetime.value_or(lifetime_max), Milliseconds(*step.expiry - client.context.wall_clock()));
  session.ends_at = lifetime ? client.context.now() + std::min(*lifetime, lifetime_max) : Instant::max();
  session.stage = Stage::open;
  session.login.reset();
  session.has_logged_in = true;
  client.become(*step.user);
  return step;
}

std::string_view obstacle_to_request(const Client& client, std::int16_t api_key) {
  const auto& session = client.session;
  if (api_key == sasl_handshake_api.info.key || api_key == sasl_authenticate_api.info.key) return {};
  if (session.stage == Stage::open) {
    return client.context.now() < session.ends_at ? "" : "its session ended, and it did not log in again";
  }
  return session.stage == Stage::awaits_handshake && api_key == kafka::api_versions_key
             ? ""
             : "it has not logged in with SASL";
}

const Api sasl_handshake_api = api_of<kafka::SaslHandshakeRequest, serve_handshake>();
const Api sasl_authenticate_api = api_of<kafka::SaslAuthenticateRequest, serve_authenticate>();

}  // namespace understudy
