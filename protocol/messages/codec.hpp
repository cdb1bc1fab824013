// Messages between nodes, to msgpack and back.
#pragma once

#include <string_view>
#include <vector>

#include "protocol/bytes.hpp"
#include "protocol/messages/message.hpp"

namespace understudy {

[[nodiscard]] Bytes pack_message(const Message& message);
// Throws Malformed.
[[nodiscard]] Message unpack_message(ByteSpan bytes);

// The types that brokers, voters and ZooKeeper send to each other, sorted.
[[nodiscard]] std::vector<std::string_view> message_names();

}  // namespace understudy
