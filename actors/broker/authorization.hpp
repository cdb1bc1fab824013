#pragma once

#include "actors/broker/call.hpp"

namespace understudy {

// Applies the ACLs to a request. It may answer the call. Otherwise it gives the part that is allowed, for the handler,
// and the refusals of the rest are added to that handler's response.
[[nodiscard]] std::optional<Bytes> screen(Call& call, Bytes body);

}  // namespace understudy
