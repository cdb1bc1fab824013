// Requests to ZooKeeper's port, with the controller watching what they change, and the replies of a real ensemble.
#include "actors/zookeeper/ops.hpp"
#include "protocol/zookeeper/client_wire.hpp"
#include "tests/fuzz/served.hpp"

namespace understudy::fuzz {
namespace {

void read_as_replies(const std::vector<Bytes>& frames, std::uint8_t choice) {
  for (const auto& frame : frames) {
    allowing<Malformed>([&] { std::ignore = zk::decode_greeting(frame); });
    allowing<Malformed>([&] { std::ignore = zk::decode_event(zk::decode_reply(frame)); });
    allowing<Malformed>([&] { std::ignore = zk::decode_multi(zk::decode_reply(frame)); });
    const std::array kinds{ZkOpKind::create, ZkOpKind::exists, ZkOpKind::get_data, ZkOpKind::get_children};
    allowing<Malformed>(
        [&] { std::ignore = zk::decode_result(zk::decode_reply(frame), kinds.at(choice % kinds.size())); });
  }
}

void run_zookeeper(std::string_view input) {
  static auto& served = Served::lasting({{"max.partitions", "40"}});
  const auto choice = take_choice(input);
  auto frames = frames_in(input);
  read_as_replies(frames, choice);
  if (choice < 240) frames.insert(frames.begin(), Bytes::join(zk::encode_greeting({200}, 0)));
  served.cluster();
  served.send({"127.0.0.1", served.spec().zookeeper_port}, frames);
}

Seeds zookeeper_seeds() {
  using enum ZkOpKind;
  const std::vector<ZkOp> ops{
      {create, "/mine", "data"},
      {set_data, "/brokers/topics/orders",
       R"({"version":3,"partitions":{"0":[1],"1":[1]},"adding_replicas":{"0":[1]}})"},
      {set_data, "/brokers/topics/orders/partitions/0/state",
       R"({"controller_epoch":1,"leader":1,"version":1,"leader_epoch":5,"isr":[1]})"},
      {set_data, "/config/topics/orders", R"({"version":1,"config":{"retention.ms":"5"}})"},
      {create, "/config/changes/config_change_1", R"({"version":2,"entity_path":"topics/orders"})"},
      {create, "/brokers/topics/new", R"({"version":1,"partitions":{"0":[1]}})"},
      {create, "/admin/reassign_partitions", R"({"partitions":[{"topic":"orders","partition":0,"replicas":[1]}]})"},
      {create, "/admin/preferred_replica_election", R"({"partitions":[{"topic":"orders","partition":0}]})"},
      {create, "/admin/delete_topics/new"},
      {remove, "/controller"},
      zk::watching(zk::get_data("/mine")),
      zk::get_children("/"),
      zk::watch_subtree("/brokers"),
  };
  Seeds seeds{'\0' + as_frame(zk::encode_multi(1, std::span(ops).first(3))) + as_frame(zk::encode_sync(2)) +
                  as_frame(zk::encode_ping()),
              '\xff' + as_frame(zk::encode_greeting({200}, 0))};
  for (const auto& op : ops) seeds.push_back('\0' + as_frame(zk::encode_operation(1, op)));
  return seeds;
}

}  // namespace

const Target zookeeper{"zookeeper", run_zookeeper, zookeeper_seeds};

}  // namespace understudy::fuzz
