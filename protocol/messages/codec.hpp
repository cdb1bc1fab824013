// Messages between nodes, to msgpack and back.
#pragma once

#include <string_view>
#include <vector>

#include "protocol/bytes.hpp"
#include "protocol/messages/message.hpp"
#include "protocol/messages/peers.hpp"

namespace understudy {

[[nodiscard]] Bytes pack_message(const Message& message);
// Throws Malformed.
[[nodiscard]] Message unpack_message(ByteSpan bytes);

// Between processes. Record batches follow the msgpack as they are, and what is unpacked refers to the frame.
[[nodiscard]] BytesList pack_frame(const Envelope& envelope, Message message);
[[nodiscard]] Bytes pack_greeting(const Greeting& greeting);
// These throw Malformed. Of a greeting in another version, only what every version has is read.
[[nodiscard]] std::pair<Envelope, Message> unpack_frame(const Bytes& frame);
[[nodiscard]] Greeting unpack_greeting(ByteSpan frame);

// The types that brokers, voters and ZooKeeper send to each other, sorted.
[[nodiscard]] std::vector<std::string_view> message_names();

}  // namespace understudy
