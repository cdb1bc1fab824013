#include "protocol/messages/codec.hpp"

#include <map>

#include "protocol/invariant.hpp"
#include "protocol/messages/control.hpp"
#include "protocol/messages/faults.hpp"
#include "protocol/messages/groups.hpp"
#include "protocol/messages/inspection.hpp"
#include "protocol/messages/operation.hpp"
#include "protocol/messages/quorum.hpp"
#include "protocol/messages/replication.hpp"
#include "protocol/messages/transactions.hpp"
#include "protocol/messages/zookeeper.hpp"
#include "protocol/packing.hpp"

namespace understudy {
namespace {

struct Codec {
  Bytes (*pack)(const Message&);
  Message (*unpack)(ByteSpan);
};

using Codecs = std::map<std::string_view, Codec>;

template <class... Messages>
void add(Codecs& codecs, MessageList<Messages...> /*list*/) {
  (codecs.emplace(message_type<Messages>.name,
                  Codec{[](const Message& message) { return pack(*message.get_if<Messages>()); },
                        [](ByteSpan bytes) { return Message(unpack<Messages>(bytes)); }}),
   ...);
}

const Codecs& codecs() {
  static const Codecs all = [] {
    Codecs codecs;
    add(codecs, ControlMessages());
    add(codecs, FaultMessages());
    add(codecs, GroupMessages());
    add(codecs, InspectionMessages());
    add(codecs, OperationMessages());
    add(codecs, QuorumMessages());
    add(codecs, ReplicationMessages());
    add(codecs, TransactionMessages());
    add(codecs, ZooKeeperMessages());
    return codecs;
  }();
  return all;
}

template <class... Messages>
void remove(std::vector<std::string_view>& names, MessageList<Messages...> /*list*/) {
  (std::erase(names, message_type<Messages>.name), ...);
}

using NamedBody = std::pair<std::string, Bytes>;

}  // namespace

std::vector<std::string_view> message_names() {
  std::vector<std::string_view> names;
  for (const auto& [name, codec] : codecs()) names.push_back(name);
  // These go to and from the operator's node.
  remove(names, FaultMessages());
  remove(names, GroupMessages());
  remove(names, InspectionMessages());
  remove(names, OperationMessages());
  return names;
}

Bytes pack_message(const Message& message) {
  const std::string name(message.type().name);
  const auto codec = codecs().find(name);
  if (codec == codecs().end()) throw InvariantViolation(name + " cannot travel between nodes");
  return pack(NamedBody(name, codec->second.pack(message)));
}

Message unpack_message(ByteSpan bytes) {
  const auto [name, body] = unpack<NamedBody>(bytes);
  const auto codec = codecs().find(name);
  if (codec == codecs().end()) throw Malformed("unknown message type");
  return codec->second.unpack(body.span());
}

}  // namespace understudy
