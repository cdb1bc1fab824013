#pragma once

#include <memory>
#include <string>

#include "actors/broker/broker_state.hpp"
#include "actors/broker/fetch_session.hpp"
#include "runtime/context.hpp"

namespace understudy {

class SaslServer;
struct ListenerSettings;
struct MechanismSettings;

// Who is at the other end of a connection.
struct Session {
  enum class Stage : std::uint8_t {
    open,
    awaits_handshake,
    awaits_message,
    awaits_bare_message,  // After SaslHandshake version 0, the login's frames have no header.
    refused,              // The connection closes once it has been told.
  };

  Stage stage = Stage::open;
  std::string user = "ANONYMOUS";
  bool is_subject_to_acls = false;
  const MechanismSettings* mechanism = nullptr;
  std::shared_ptr<SaslServer> login;
  bool has_logged_in = false;
  Instant ends_at = Instant::max();  // Unless it logs in again.
};

// What the calls of one connection share.
struct Client {
  Context& context;
  std::shared_ptr<BrokerState> broker;
  Endpoint peer;
  const ListenerSettings* listener = nullptr;  // Null for the default one.
  Session session;
  Instant muted_until;  // By a quota.
  std::unique_ptr<FetchSession> fetch_session;

  void become(std::string user);
  [[nodiscard]] LogLevel level_for(bool noteworthy) const {
    return noteworthy && broker->may_log_refusal(context.now()) ? LogLevel::info : LogLevel::debug;
  }
  // Where this client reaches the broker.
  [[nodiscard]] const Endpoint& endpoint_of(const BrokerInfo& other) const;
};

// Fills in a response's list of brokers.
void list_brokers(const Client& client, const ClusterView& view, auto& listed) {
  for (const auto& broker : view.brokers) {
    const auto& [host, port] = client.endpoint_of(broker);
    listed.push_back({broker.id, host, port, broker.rack});
  }
}

}  // namespace understudy
