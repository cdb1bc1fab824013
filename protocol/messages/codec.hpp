// Messages between nodes, to msgpack and back.
#pragma once

#include "protocol/bytes.hpp"
#include "protocol/messages/message.hpp"

namespace understudy {

[[nodiscard]] Bytes pack_message(const Message& message);
// Throws Malformed.
[[nodiscard]] Message unpack_message(ByteSpan bytes);

}  // namespace understudy
