#pragma once

#include "actors/access/sasl_server.hpp"
#include "actors/broker/client.hpp"

namespace understudy {

// Moves on the login that the client has begun.
[[nodiscard]] SaslStep take_sasl_message(Client& client, std::string_view message);

// Why the client may not send such a request now. Empty if it may.
[[nodiscard]] std::string_view obstacle_to_request(const Client& client, std::int16_t api_key);

}  // namespace understudy
