// Standalone messages that follow an int16, as Kafka stores them and as consumers embed them in the group protocol.
#pragma once

#include <algorithm>

#include "protocol/kafka/wire.hpp"

namespace understudy::kafka {

// A prefix above the message's versions is a record type, whose key has only one layout.
template <class Message>
[[nodiscard]] Bytes encode_prefixed(std::int16_t prefix, const Message& message) {
  Writer out;
  out.integer(prefix);
  encode(out, message, std::min(prefix, Message::max_version));
  return Bytes::join(std::move(out).finish());
}

// These throw Malformed.

[[nodiscard]] inline std::int16_t read_prefix(const Bytes& bytes) { return Reader(bytes).integer<std::int16_t>(); }

// A version that is too new is read as the newest one known, since later ones only add fields at the end.
template <class Message>
[[nodiscard]] Message decode_prefixed(const Bytes& bytes) {
  Reader in(bytes);
  const auto prefix = in.integer<std::int16_t>();
  Message message;
  decode(in, message, std::min(prefix, Message::max_version));
  return message;
}

}  // namespace understudy::kafka
