// Each file of a stopped cluster is harmed in turn. The cluster must never serve a wrong batch, or lose one silently.
#include <set>

#include "runtime/disk/file_system.hpp"
#include "tests/actors/broker/operated_cluster.hpp"

namespace understudy {
namespace {

// Three brokers hold `shared`, and broker 1 alone holds `single`. Even seeds have two log directories.
class StoppedCluster : public OperatedCluster {
 public:
  using Batches = std::map<Offset, std::string>;
  static constexpr int batch_count = 45;

  StoppedCluster(Mode mode, int seed)
      : OperatedCluster(
            3, {{"log.dirs", seed % 2 == 0 ? "a,b" : "a"}, {"metadata.log.max.record.bytes.between.snapshots", "200"}},
            static_cast<std::uint64_t>(seed), {},
            {.large_synced_append_bytes = 500,
             .write_behind_bytes = 300,
             .kept_buffer_bytes = 100,
             .index_interval_bytes = 1,
             .replay_bytes = 40'000},
            nullptr, Profile::fast, mode),
        metadata_node(mode == Mode::kraft ? controller_node(101) : zookeeper_node) {
    for (const std::string topic : {"single", "shared"}) {
      create_topic(topic, {topic == "single" ? std::vector{1} : std::vector{1, 2, 3}});
      for (int index = 0; index < batch_count; ++index) {
        produce(1, topic, batch_of({std::to_string(index) + std::string(index % 7 == 0 ? 500 : 10, '.')}));
      }
      written[topic] = served(1, topic);
    }
    inject(FaultKind::kill, "metadata");
    inject(FaultKind::kill, "all");
    pass(1s);
  }

  std::vector<std::pair<NodeId, std::string>> stored_files() {
    std::vector<std::pair<NodeId, std::string>> found{{NodeId{1}, ""}, {metadata_node, ""}};
    for (std::size_t index = 0; index < found.size(); ++index) {
      const auto [node, path] = found[index];
      for (const auto& name : runtime().files(node).list(path)) {
        found.emplace_back(node, std::filesystem::path(path) / name);
      }
    }
    std::erase_if(found, [this](const auto& file) { return !runtime().files(file.first).size(file.second); });
    return found;
  }

  // Starts from the back, so that reads use the index, and go on past a bad batch.
  Batches served(int broker, const std::string& topic) {
    Batches batches;
    for (Offset offset = batch_count - 1; offset >= 0; offset -= 11) {
      for (const auto& batch : split_batches(Bytes::join(fetch(broker, topic, offset).records))) {
        const auto [known, is_new] = batches.emplace(batch.header.base_offset, batch.bytes.text());
        EXPECT_TRUE(known->second == batch.bytes.text());
      }
    }
    return batches;
  }

  const NodeId metadata_node;
  std::map<std::string, Batches> written;
};

class StoredDamage : public testing::TestWithParam<std::tuple<Mode, int>> {
 protected:
  // Says what it did.
  std::string harm(FileSystem& files, const std::string& path) {
    auto bytes = Bytes::copy_of(files.read(path, 0, files.size(path).value()).span());
    const auto position = random.below(bytes.size());
    const bool cuts = random.one_in(3);
    bytes.writable()[position] ^= 1U << random.below(8);
    files.remove(path);
    files.append(path, 0, std::array{bytes.span().first(cuts ? position : bytes.size())});
    return files.display(path) + (cuts ? " cut at " : " flipped at ") + std::to_string(position);
  }

  static void expect_healed_or_named(StoppedCluster& cluster, NodeId node, const std::string& name) {
    cluster.run([](Script& script) -> Task<> { co_await heal(script); });
    cluster.pass(3s);
    if (const auto status = *cluster.status().node(node); status.state == NodeState::failed) {
      EXPECT_EQ(node, cluster.metadata_node);
      EXPECT_NE(status.failure.find(name), std::string::npos) << status.failure;
      if (node == zookeeper_node) return;
    }
    for (const auto& [topic, written] : cluster.written) {
      ASSERT_EQ(written.size(), StoppedCluster::batch_count);
      const auto first = cluster.served(1, topic);
      EXPECT_TRUE(std::ranges::includes(written, first)) << topic << " has a wrong batch";
      EXPECT_TRUE(first == written || cluster.has_event(name)) << topic << " lost a batch, and no event names the file";
    }
    cluster.wait({.kind = Condition::Kind::isr, .partition = {"shared", 0}});
    cluster.pass(1s);
    for (const int broker : {1, 2, 3}) EXPECT_TRUE(cluster.served(broker, "shared") == cluster.written["shared"]);
  }

  const Mode mode = std::get<0>(GetParam());
  const int seed = std::get<1>(GetParam());
  Random random{static_cast<std::uint64_t>(2 * seed + raw(mode))};
};

TEST_P(StoredDamage, AnyFileIsHealedFromAReplicaOrNamed) {
  std::string harmed;
  for (const auto& [node, path] : StoppedCluster(mode, seed).stored_files()) {
    StoppedCluster cluster(mode, seed);
    auto& files = cluster.runtime().files(node);
    SCOPED_TRACE(harm(files, path));
    expect_healed_or_named(cluster, node, files.display(path));
    harmed += files.display(path) + ' ';
  }
  for (const auto* kind : {"identity ", "checkpoint ", "journal-", ".synced ", ".log ", ".index ",
                           seed % 2 == 0 ? "placement/journal-" : "broker-1/identity ",
                           mode == Mode::kraft ? "metadata/checkpoint " : "zookeeper/journal-"}) {
    EXPECT_NE(harmed.find(kind), std::string::npos) << kind << " is not among " << harmed;
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, StoredDamage,
                         testing::Combine(testing::Values(Mode::zookeeper, Mode::kraft), testing::Range(1, 7)));

}  // namespace
}  // namespace understudy
