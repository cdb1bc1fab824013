#include "protocol/messages/codec.hpp"

#include <map>
#include <utility>

#include "protocol/big_endian.hpp"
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
    add(codecs, PeerMessages());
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
using FrameHead = std::pair<Envelope, Bytes>;

struct AnyGreeting {
  std::int32_t version = 0;
  LinkVerdict verdict = LinkVerdict::accepted;
  std::string reason;
  UNDERSTUDY_FIELDS(version, verdict, reason)
};

}  // namespace

std::vector<std::string_view> message_names() {
  std::vector<std::string_view> names;
  for (const auto& [name, codec] : codecs()) names.push_back(name);
  // These go to and from the operator's node.
  remove(names, FaultMessages());
  remove(names, GroupMessages());
  remove(names, InspectionMessages());
  remove(names, OperationMessages());
  remove(names, PeerMessages());
  return names;
}

Bytes pack_message(const Message& message) {
  const std::string name(message.type().name);
  const auto codec = codecs().find(name);
  if (codec == codecs().end()) throw InvariantViolation(name + " cannot travel between nodes");
  return pack(NamedBody(name, codec->second.pack(message)));
}

// The size of the head, the head, and the batches.
BytesList pack_frame(const Envelope& envelope, Message message) {
  BytesList frame(2);
  if (auto* reply = message.get_if<FollowerFetchReply>()) {
    for (auto& batch : std::exchange(reply->batches, {})) frame.push_back(std::move(batch.bytes));
  }
  frame[1] = pack(FrameHead(envelope, pack_message(message)));
  frame[0] = Bytes::uninitialised(sizeof(std::uint32_t));
  store_big_endian(frame[0].writable().data(), static_cast<std::uint32_t>(frame[1].size()));
  return frame;
}

std::pair<Envelope, Message> unpack_frame(const Bytes& frame) {
  constexpr auto start = sizeof(std::uint32_t);
  const auto end = start + (frame.size() < start ? 0 : load_big_endian<std::uint32_t>(frame.data()));
  if (end > frame.size()) throw Malformed("a frame is cut short");
  const auto [envelope, body] = unpack<FrameHead>(frame.span().subspan(start, end - start));
  auto message = unpack_message(body.span());
  if (auto* reply = message.get_if<FollowerFetchReply>()) {
    reply->batches = split_batches(frame.slice(end, frame.size() - end));
  }
  return {envelope, std::move(message)};
}

Bytes pack_greeting(const Greeting& greeting) { return pack(greeting); }

Greeting unpack_greeting(ByteSpan frame) {
  auto [version, verdict, reason] = unpack<AnyGreeting>(frame);
  return version == link_version ? unpack<Greeting>(frame) : Greeting{version, verdict, std::move(reason)};
}

Message unpack_message(ByteSpan bytes) {
  const auto [name, body] = unpack<NamedBody>(bytes);
  const auto codec = codecs().find(name);
  if (codec == codecs().end()) throw Malformed("unknown message type");
  return codec->second.unpack(body.span());
}

}  // namespace understudy
