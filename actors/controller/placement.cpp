#include "actors/controller/placement.hpp"

#include <algorithm>
#include <set>

#include "protocol/invariant.hpp"

namespace understudy {
namespace {

struct Seat {
  std::size_t round = 0;  // The broker's position in its rack.
  std::size_t rack = 0;
  NodeId broker = no_node;

  friend auto operator<=>(const Seat&, const Seat&) = default;
};

// One broker from each rack in turn.
std::vector<Seat> alternate_racks(std::span<const BrokerInfo> brokers) {
  std::map<std::optional<std::string>, std::set<NodeId>> racks;
  for (const auto& broker : brokers) racks[broker.rack].insert(broker.id);
  std::vector<Seat> ring;
  for (std::size_t rack = 0; const auto& [name, members] : racks) {
    for (std::size_t round = 0; const auto broker : members) ring.push_back({round++, rack, broker});
    ++rack;
  }
  std::ranges::sort(ring);
  return ring;
}

}  // namespace

Assignment place_replicas(std::span<const BrokerInfo> brokers, const PlacementSpec& spec) {
  const auto ring = alternate_racks(brokers);
  const auto size = ring.size();
  INVARIANT(spec.replication_factor >= 1 && spec.replication_factor <= size);
  const auto rack_count = static_cast<std::size_t>(std::ranges::count(ring, std::size_t{0}, &Seat::round));

  Assignment assignment(spec.partitions);
  std::vector<std::size_t> racks_used;
  auto shift = spec.shift;
  for (auto partition = spec.first_partition; auto& replicas : assignment) {
    if (partition > 0 && partition % size == 0) ++shift;
    const auto first = (partition++ + spec.start) % size;
    replicas = {ring[first].broker};
    racks_used = {ring[first].rack};
    for (auto step = shift * rack_count; replicas.size() < spec.replication_factor; ++step) {
      const auto& seat = ring[(first + 1 + step % (size - 1)) % size];
      const bool new_rack = std::ranges::count(racks_used, seat.rack) == 0;
      if (std::ranges::count(replicas, seat.broker) > 0 || (!new_rack && racks_used.size() < rack_count)) continue;
      replicas.push_back(seat.broker);
      if (new_rack) racks_used.push_back(seat.rack);
    }
  }
  return assignment;
}

std::size_t position_in_ring(std::span<const BrokerInfo> brokers, NodeId broker) {
  const auto ring = alternate_racks(brokers);
  return static_cast<std::size_t>(std::ranges::find(ring, broker, &Seat::broker) - ring.begin()) % ring.size();
}

}  // namespace understudy
