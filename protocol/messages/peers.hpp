// What passes between the processes of a distributed cluster, besides their actors' messages.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/bytes.hpp"
#include "protocol/messages/address.hpp"
#include "protocol/messages/message.hpp"
#include "protocol/messages/metadata.hpp"

namespace understudy {

// Rises whenever nodes of two releases could misread each other.
inline constexpr std::int32_t link_version = 1;

// How a node introduces itself.
struct NodeCard {
  NodeId id = no_node;
  Incarnation incarnation = any_incarnation;
  Endpoint link;
  Endpoint clients;  // Of a broker.
  std::optional<std::string> rack;
  std::string cluster_id;
  std::vector<NodeId> voters;
  UNDERSTUDY_FIELDS(id, incarnation, link, clients, rack, cluster_id, voters)
};

enum class LinkVerdict : std::uint8_t { accepted, mismatch, duplicate, crossed, down };

// The first frame each way on a connection. Its first three fields are the same in every version.
struct Greeting {
  std::int32_t version = link_version;
  LinkVerdict verdict = LinkVerdict::accepted;
  std::string reason;  // For the user, on either side.
  NodeCard card;
  NodeId wanted = no_node;
  std::uint64_t session = 0;  // Both lanes of a link have the same.
  Lane lane = Lane::control;
  std::uint64_t abandoned_session = 0;  // The sender's own, whose call crossed this one.
  UNDERSTUDY_FIELDS(version, verdict, reason, card, wanted, session, lane, abandoned_session)
};

// Begins every later frame but an empty one, which only shows that the link works.
struct Envelope {
  Address to;
  Address from;
  std::uint64_t tag = 0;
  bool is_answer = false;
  UNDERSTUDY_FIELDS(to, from, tag, is_answer)
};

// To the first script of another node's process: a GET of its control API.
struct PeerQuery {
  std::string target;
  UNDERSTUDY_FIELDS(target)
};

struct PeerAnswer {
  static constexpr Lane lane = Lane::data;
  std::int32_t status = 0;
  std::string body;
  UNDERSTUDY_FIELDS(status, body)
};

using PeerMessages = MessageList<PeerQuery, PeerAnswer>;

}  // namespace understudy
