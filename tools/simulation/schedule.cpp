// C++ leaves the order of a call's arguments open, so no call here has two that draw.
#include "tools/simulation/schedule.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "protocol/messages/address.hpp"
#include "runtime/text.hpp"

namespace understudy::simulation {
namespace {

// A braced list is evaluated in order.
std::string words(std::initializer_list<std::string_view> parts) { return join(parts, " "); }
std::string lines(std::initializer_list<std::string_view> parts) { return join(parts, "\n"); }

}  // namespace

std::vector<Move> Schedule::workloads() const {
  std::vector<Move> moves;
  moves.reserve(plan_.workloads.size());
  for (const auto& name : plan_.workloads) moves.push_back("workload " + name);
  return moves;
}

std::vector<Move> Schedule::next_round() {
  if (plan_.steady) return {"sleep 10s", words({"fault", node_fault(false), lasting()})};
  std::vector<Move> moves{"sleep " + time(0s, plan_.fault_gap_max)};
  const auto lot = random_.below(24);
  if (lot < 1) {
    moves.push_back(lost_disk());
  } else if (lot < 2) {
    moves.push_back(resize());
  } else if (lot < 4) {
    moves.push_back(unclean_election());
  } else if (lot < 6) {
    moves.push_back(link_resets());
  } else if (lot < 12) {
    moves.push_back(interrupted_operation());
  } else {
    moves.push_back(strike(random_.one_in(2) ? "acknowledgement" : ""));
  }
  if (!plan_.voters.empty() && random_.one_in(3)) moves.push_back(quorum_trouble());
  // Further faults hit the recovery from the first.
  while (random_.one_in(3)) moves.push_back(strike(one_of({"election", "election", "truncation", "isr-change"})));
  if (random_.one_in(2)) moves.push_back(words({"fault", random_.one_in(2) ? link_fault() : request_fault()}));
  return moves;
}

Move Schedule::strike(std::string_view moment) {
  Move move;
  if (!random_.one_in(4)) move = lines({"burst " + time(5ms, 40ms), "sleep " + time(0ms, 10ms), ""});
  if (moment.empty()) return move + words({"fault", node_fault(false), lasting()});
  const auto delay = random_.one_in(3) ? time(0ms, 5ms) : "0s";
  return move + words({"at", moment, delay, "fault", node_fault(true), lasting(), "&"});
}

std::string Schedule::node_fault(bool at_a_moment) {
  auto kind = one_of({"kill", "kill", "power-cut", "power-cut", "isolate", "isolate", "stop", "pause", "disk"});
  if ((kind == "power-cut" || kind == "disk") && !plan_.survives_power_cuts) kind = "kill";
  if (kind == "disk") {
    const auto* const one_directory = plan_.log_directories > 1 && random_.one_in(2) ? " --directory two" : "";
    return words({kind, broker(), one_of({"--full", "--fail"})}) + one_directory;
  }
  auto nodes = target(at_a_moment);
  if ((kind == "isolate" || kind == "stop") && (nodes == "all" || nodes == "zookeeper")) nodes = broker();
  return words({kind, nodes});
}

std::string Schedule::link_fault() {
  const auto from = broker();
  auto to = broker();
  if (to == from) to = random_.one_in(3) ? "clients" : metadata_node();
  switch (random_.below(7)) {
    case 0:
      return words({"cut", from, to, lasting()});
    case 1:
      return words({"cut", random_.one_in(2) ? words({from, to}) : words({to, from}), "--one-way", lasting()});
    case 2:
      return words({"slow", from, to, "--delay", time(1ms, 800ms), "--jitter", time(1ms, 200ms), lasting()});
    case 3:
      if (!plan_.voters.empty()) {
        const auto voter = metadata_node();
        const auto link = random_.one_in(2) ? words({from, voter}) : words({voter, from});
        return words({"hold", link, "--message",
                      one_of({"MetadataFeed", "BrokerHeartbeat", "AlterPartition", "AlterPartitionReply"}), lasting()});
      }
      if (!to.starts_with("broker")) return "expire-session " + from;
      return words({"hold", from, to, "--message",
                    one_of({"LeaderAndIsr", "UpdateMetadata", "AlterPartition", "FollowerFetch"}), lasting()});
    case 4:
      return words({"disk", from, "--slow --delay", time(1ms, 400ms), lasting()});
    case 5:
      return words({"clock", from, "--skew", one_of({"5m", "-5m", "3s"}), lasting()});
    default:
      return "expire-session " + from;
  }
}

std::string Schedule::request_fault() {
  switch (random_.below(6)) {
    case 0:
      return words(
          {"error --api Produce --code", one_of({"NOT_ENOUGH_REPLICAS", "NOT_LEADER_OR_FOLLOWER"}), lasting()});
    case 1:
      return words({"delay --api", one_of({"Produce", "Fetch", "OffsetCommit"}), "--by", time(10ms, 4s), lasting()});
    case 2:
      return words({"drop-response --api", one_of({"Produce", "Produce", "EndTxn", "OffsetCommit"}), "--for 5s"});
    case 3:
      // A late request of a transaction can tear it, as in Kafka, so only a plain producer's are held.
      return words({"hold clients", broker(), "--api Produce --client-id producer-0", lasting()});
    case 4:
      // In the consumer protocol an evicted member would go on using its partitions.
      return "evict group:classic-group";
    default:
      return "disconnect " + broker();
  }
}

// Messages pile up behind a cut, so a reset then has more to lose.
Move Schedule::link_resets() {
  const auto one = broker();
  auto other = broker();
  if (other == one) other = metadata_node();
  const auto link = random_.one_in(2) ? words({one, other}) : words({other, one});
  Move move = "burst " + time(5ms, 40ms);
  if (random_.one_in(2)) {
    const auto cut = time(1ms, 3s);
    move = lines({move, words({"fault cut", link, "--one-way --for", cut}), "sleep " + cut});
  }
  for (auto resets = random_.between(1, 3); resets > 0; --resets) {
    move = lines({move, words({"reset-link", link}), words({"sleep", time(0ms, 8ms)})});
  }
  return move;
}

// That is survivable only if others hold the records, so nothing else breaks until the broker is back.
Move Schedule::lost_disk() {
  const auto victim = broker();
  if (!plan_.survives_a_wipe) return words({"fault kill", victim, lasting()});
  if (random_.one_in(3)) return lines({"settle", words({"fault disk", victim, "--corrupt --for 5s"}), "settle"});
  return lines({"settle", "burst 20ms", "fault kill " + victim, "sleep " + time(0s, 5s),
                words({"fault start", victim, "--wipe"}), "settle"});
}

// The voters fail in the middle of decisions and elections, so that their logs differ.
Move Schedule::quorum_trouble() {
  const auto one = metadata_node();
  const auto other = metadata_node();
  const auto decision = words({"fault expire-session", broker(), "&"});
  const auto* const death =
      plan_.survives_power_cuts || is_controller_node(plan_.voters.front()) ? "power-cut" : "kill";
  switch (random_.below(6)) {
    case 0:
      return lines({words({"fault cut controller metadata", one_of({"", "--one-way"}), lasting()}), decision});
    case 1:
      return lines({words({"fault cut metadata controller --one-way", lasting()}), decision});
    case 2:
      return words({"fault hold", one, "metadata --message",
                    one_of({"Vote", "VoteReply", "QuorumAppend", "QuorumAppendReply"}), lasting()});
    case 3:
      return lines({words({"fault disk", one, "--slow --delay", time(1ms, 300ms), lasting()}), decision,
                    "sleep " + time(0ms, 50ms),
                    words({"fault", death, one_of({"metadata", "controller"}), lasting()})});
    case 4:
      return lines({words({"fault kill controller", lasting()}), "sleep " + time(0ms, 4ms),
                    words({"fault", death, one, "--for", time(100us, 2ms)}), words({"reset-link", one, other})});
    default:
      if (!is_controller_node(plan_.voters.front())) return lost_disk();
      return lines({"settle", "fault kill " + one, words({"fault start", one, "--wipe"}), "sleep " + time(0ms, 10ms),
                    words({"fault kill controller", lasting()}), "settle"});
  }
}

Move Schedule::interrupted_operation() {
  auto move = lines({"burst " + time(5ms, 40ms), operation() + " &"});
  if (random_.one_in(3)) return move;
  const auto failover = random_.one_in(4)
                            ? words({"fault expire-session controller"})
                            : words({"fault", one_of({"kill", "kill", "isolate"}), "controller", lasting()});
  if (random_.one_in(2)) return lines({move, words({"at decision", time(0ms, 3ms), failover, "&"})});
  return lines({move, "sleep " + time(0ms, 15ms), failover});
}

std::string Schedule::operation() {
  switch (random_.below(10)) {
    case 0:
      return "elect --election-type preferred --all-topic-partitions";
    case 1:
      return words({"prefer", partition(), std::to_string(random_.between(1, plan_.brokers))});
    case 2:
      return words({"fault stop", target(false) == "controller" ? "controller" : broker(), lasting()});
    case 3:
    case 4:
      return plan_.voters.empty() ? znode_edit() : "fault expire-session controller";
    case 5: {
      const auto file = "--reassignment-json-file " + reassignment();
      return lines({words({"reassign --execute --additional", file, "&"}), "sleep " + time(5ms, 40ms),
                    "reassign --cancel " + file});
    }
    default:
      return words({"reassign --execute --additional --reassignment-json-file", reassignment(),
                    one_of({"", "", "", "--throttle 200000"})});
  }
}

// A topic that has copies keeps some, so that a lost disk stays survivable.
std::string Schedule::reassignment() {
  const auto brokers = plan_.brokers;
  auto topics = plan_.topics;
  topics.insert(topics.end(), {plan_.transactional_topic, plan_.volatile_topic, plan_.scratch_topic});
  for (const auto* name : {"__consumer_offsets", "__transaction_state"}) topics.push_back({name, 1, 3});
  const auto& topic = random_.pick(topics);
  std::vector<std::int32_t> replicas(static_cast<std::size_t>(brokers));
  std::iota(replicas.begin(), replicas.end(), 1);
  std::vector<std::string> entries;
  for (auto index = random_.between(0, topic.partitions - 1); index < topic.partitions; ++index) {
    random_.shuffle(replicas);
    const auto count = std::min<std::int64_t>(brokers, random_.between(std::min<std::int16_t>(topic.replicas, 2), 3));
    entries.push_back(fmt::format(R"({{"topic":"{}","partition":{},"replicas":[{}]}})", topic.name, index,
                                  join(std::span(replicas).first(static_cast<std::size_t>(count)), ",")));
  }
  return fmt::format(R"('{{"version":1,"partitions":[{}]}}')", join(entries, ","));
}

std::string Schedule::znode_edit() {
  // Under Kafka's profile an unsafe edit is not put back.
  switch (random_.below(plan_.profile == Profile::fast ? 5 : 3)) {
    case 0:
      return "znode delete /controller";
    case 1:
      return "znode create /admin/reassign_partitions " + reassignment();
    case 2:
      return R"(znode create /admin/preferred_replica_election '{"version":1,"partitions":[{"topic":"orders","partition":0}]}')";
    case 3:
      return "znode set /brokers/topics/orders '{not json'";
    default:
      return fmt::format(R"(znode set /brokers/topics/orders/partitions/0/state )"
                         R"('{{"controller_epoch":1,"leader":{0},"version":1,"leader_epoch":0,"isr":[{0}]}}')",
                         random_.between(1, plan_.brokers));
  }
}

Move Schedule::resize() {
  const auto added = std::to_string(plan_.brokers + ++brokers_added_);
  const auto& topic = plan_.topics.front();
  std::vector<std::string> replicas{added};
  if (topic.replicas > 1) replicas.push_back(std::to_string(random_.between(1, plan_.brokers)));
  const auto file = fmt::format(R"('{{"partitions":[{{"topic":"{}","partition":0,"replicas":[{}]}}]}}')", topic.name,
                                join(replicas, ","));
  return lines({"broker add " + added, "reassign --execute --additional --reassignment-json-file " + file,
                "sleep " + time(0s, 4s), words({"broker drain", added, "--timeout 20s &"}),
                words({"at decision 0s fault kill controller", lasting(), "&"}), "settle", "broker remove " + added});
}

// The follower misses what its leader then commits alone.
Move Schedule::unclean_election() {
  const auto& topic = plan_.volatile_topic.name;
  const auto setting = words({"configs --alter --entity-type topics --entity-name", topic});
  const auto outage = lines(
      {words({"fault kill", "follower:" + topic + "-0", "--for 5s"}), "sleep 4500ms", "burst 40ms", "sleep 100ms",
       words({"fault", one_of({"kill", "isolate"}), "leader:" + topic + "-0", "--for 9s"}), "sleep " + time(1s, 6s)});
  const auto failover = random_.one_in(3) ? words({"\nat decision 0s fault kill controller", lasting(), "&"}) : "";
  if (random_.one_in(2)) {
    return lines({outage, words({"elect --election-type unclean --topic", topic, "--partition 0 &"})}) + failover;
  }
  return lines({outage, setting + " --add-config unclean.leader.election.enable=true &" + failover, "sleep 2s",
                setting + " --delete-config unclean.leader.election.enable &"});
}

std::string Schedule::target(bool at_a_moment) {
  if (at_a_moment && random_.one_in(2)) return "marked";
  switch (random_.below(10)) {
    case 0:
    case 1:
      return "leader:" + partition();
    case 2:
    case 3:
      return "controller";
    case 4:
      return metadata_node();
    case 5:
      return "all";
    case 6:
      return "replicas:" + partition();
    case 7: {
      const auto one = random_.between(1, plan_.brokers);
      const auto other = random_.between(1, plan_.brokers);
      return one == other ? fmt::format("broker:{}", one) : fmt::format("broker:{},{}", one, other);
    }
    default:
      return broker();
  }
}

std::string Schedule::broker() { return fmt::format("broker:{}", random_.between(1, plan_.brokers)); }

std::string Schedule::metadata_node() {
  return node_name(plan_.voters.empty() ? zookeeper_node : random_.pick(plan_.voters));
}

std::string Schedule::partition() {
  const auto& topic = random_.one_in(4) && !plan_.steady ? plan_.transactional_topic : random_.pick(plan_.topics);
  return fmt::format("{}-{}", topic.name, random_.between(0, topic.partitions - 1));
}

std::string Schedule::time(Duration min, Duration max) {
  const auto drawn = random_.between(min, max);
  return drawn < 20ms ? fmt::format("{}.{}ms", drawn / 1ms, drawn % 1ms / 100us) : fmt::format("{}ms", drawn / 1ms);
}

// Some end before anything notices, some as a timeout fires, and some long after.
std::string Schedule::lasting() {
  return "--for " + time(100us, random_.pick(std::array<Duration, 5>{3ms, 100ms, 2s, 5s, 12s}));
}

std::string_view Schedule::one_of(std::initializer_list<std::string_view> choices) {
  return choices.begin()[random_.below(choices.size())];
}

}  // namespace understudy::simulation
