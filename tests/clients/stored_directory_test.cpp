// The built program on the data directories in tests/data: whole, damaged, newer, or with options that do not fit.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include "protocol/records/crc32c.hpp"
#include "runtime/log/stored_file.hpp"
#include "runtime/random.hpp"
#include "tests/support/cluster_process.hpp"

namespace understudy {
namespace {

bool has_text(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

// The parameter is the mode.
class StoredDirectory : public testing::TestWithParam<std::string> {
 protected:
  using Path = std::filesystem::path;

  void restore(int format = storage_format) {
    std::filesystem::remove_all(data);
    copy(Path(UNDERSTUDY_SOURCE_DIR) / "tests/data" / ("format-" + std::to_string(format)) / GetParam(), data,
         std::filesystem::copy_options::recursive);
  }

  [[nodiscard]] Words stored_files() const {
    Words paths;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(data)) {
      if (entry.is_regular_file()) paths.push_back(entry.path());
    }
    std::ranges::sort(paths);
    return paths;
  }

  void expect_refusal(const Words& arguments, const Words& words) {
    const auto before = home.contents();
    Process up(Words{UNDERSTUDY_PROGRAM, "up", "--port", "0", "--json"} + options + arguments);
    ASSERT_THROW(up.read_line(), std::runtime_error) << words.front();
    const auto result = up.wait();
    EXPECT_EQ(result.status, 1);
    for (const auto& word : words) EXPECT_PRED2(has_text, result.err, word);
    EXPECT_TRUE(home.contents() == before) << result.err;
  }

  static std::string read_topic(const ClusterProcess& cluster, const std::string& topic, const Words& more = {}) {
    return cluster.run(Words{"consume", "--topic", topic, "--from-beginning", "--exit-at-end"} + more).out;
  }

  static void expect_records(const ClusterProcess& cluster) {
    EXPECT_EQ(read_topic(cluster, "orders"), "a1\na2\na3\na4\n");
    EXPECT_EQ(read_topic(cluster, "payments", {"--isolation-level", "read_committed"}), "paid\n");
    const auto offsets =
        cluster.run({"groups", "--reset-offsets", "--group", "billing", "--all-topics", "--to-current", "--export"});
    EXPECT_PRED2(has_text, offsets.out, "orders,0,2\n");
  }

  void expect_private(bool files_too) const {
    using std::filesystem::perms;
    for (auto entry = std::filesystem::recursive_directory_iterator(data); entry != end(entry); ++entry) {
      if (!files_too && (entry.depth() > 0 || !entry->is_directory())) continue;
      const auto wanted = entry->is_directory() ? perms::owner_all : perms::owner_read | perms::owner_write;
      EXPECT_EQ(entry->status().permissions(), wanted) << entry->path();
    }
  }

  TemporaryDirectory home;
  const std::string data = home / "data";
  const std::string metadata = data + (GetParam() == "kraft" ? "/controller-101/metadata" : "/zookeeper");
  // The committed offset must outlast the years.
  Words options{"--data", data, "--set", "broker:2:log.dirs=/a,/b", "--set", "offsets.retention.minutes=100000000"};
};

TEST_P(StoredDirectory, EveryFormatOpensWhole) {
  for (int format = 1; format <= static_cast<int>(storage_format); ++format) {
    restore(format);
    ClusterProcess cluster(options + Words{"--log-level", "warning"});
    EXPECT_EQ(cluster.run({"wait", "healthy"}).err, "");
    expect_records(cluster);
    EXPECT_EQ(read_topic(cluster, "payments"), "paid\nrefunded\n");
    EXPECT_PRED2(has_text, read_topic(cluster, "__transaction_state", {"--print-key"}), "checkout");
    EXPECT_PRED2(has_text, cluster.run({"status"}).out, "west");
    EXPECT_PRED2(has_text, cluster.run({"topics", "--describe"}).out, "Configs: retention.ms=-1,segment.ms=1\n");
    EXPECT_PRED2(has_text, cluster.run({"configs", "--describe", "--entity-type", "brokers", "--entity-default"}).out,
                 "log.cleaner.backoff.ms=12345");
    EXPECT_EQ(cluster.stop().err, "");
  }
}

TEST_P(StoredDirectory, ANewerFormatInAnyFileIsRefusedUntouched) {
  restore();
  int refused = 0;
  for (const auto& path : stored_files()) {
    const auto original = home.read(path);
    auto text = original;
    const bool is_description = text.starts_with("format ");
    if (is_description) {
      text = fmt::format("format {}\n", storage_format + 1);
      text += fmt::format("crc32c {:08x}\n", crc32c(as_bytes(text)));
    } else if (text.starts_with("USTD")) {
      const std::span bytes(reinterpret_cast<std::uint8_t*>(text.data()), text.size());
      store_number(bytes, 4, storage_format + 1);
      store_number(bytes, 8, crc32c(bytes.first(8)));
    } else {
      continue;
    }
    home.write(path, text);
    expect_refusal({}, {is_description ? data : path, "newer"});
    home.write(path, original);
    ++refused;
  }
  // The description, three log directories with three each, the placement's journal and the metadata's two.
  EXPECT_EQ(refused, 13);
}

TEST_P(StoredDirectory, OptionsThatWouldStrandItAreRefusedUntouched) {
  restore();
  expect_refusal({"--broker", "2"}, {"leaving out broker 1 would strand its replicas"});
  expect_refusal({"--mode", GetParam() == "kraft" ? "zookeeper" : "kraft"}, {"a cluster of `--mode " + GetParam()});
  expect_refusal({"--processes"}, {"holds a cluster of one process"});
}

TEST_P(StoredDirectory, LostMetadataIsNamedAndNotMadeAgain) {
  restore();
  std::filesystem::remove_all(metadata);
  expect_refusal({}, {metadata, "restore it"});
  std::filesystem::create_directory(metadata);
  expect_refusal({}, {metadata, "restore it"});
}

// A broker's file has a replica to heal from, and the others have none. The simulator's test covers every kind of file.
TEST_P(StoredDirectory, AHarmedFileIsHealedOrNamed) {
  Random random(1);
  for (const auto& start : {data + "/understudy.cluster", metadata + "/checkpoint", metadata + "/journal-",
                            data + "/broker-1/journal-", data + "/broker-1/logs/"}) {
    restore();
    const auto paths = stored_files();
    const auto path = *std::ranges::lower_bound(paths, start);
    auto text = home.read(path);
    const auto position = random.below(text.size());
    const bool cuts = random.one_in(2);
    cuts ? text.resize(position) : void(text[position] ^= 0x10);
    home.write(path, text);
    SCOPED_TRACE(fmt::format("{} {} at {}", path, cuts ? "cut" : "flipped", position));
    if (!has_text(path, "/broker-")) {
      const auto result = run_understudy(Words{"up", "--port", "0"} + options);
      EXPECT_EQ(result.status, 1);
      EXPECT_PRED2(has_text, result.err, path);
      EXPECT_TRUE(home.read(path) == text);
      continue;
    }
    const ClusterProcess cluster(options);
    expect_records(cluster);
    EXPECT_EQ(cluster.run({"wait", "healthy"}).err, "");
    EXPECT_EQ(cluster.run({"prefer", "orders-0", "1"}).err, "");
    EXPECT_EQ(read_topic(cluster, "orders"), "a1\na2\na3\na4\n");
  }
}

TEST_P(StoredDirectory, OnlyItsOwnerCanReadItWhateverTheUmask) {
  const auto mask = ::umask(0);
  const auto started = run_understudy(Words{"up", "--detach", "--json", "--port", "0", "--mode", GetParam()} + options);
  const auto control = Words{"--control", ready_field(started.out, "control")};
  EXPECT_EQ(run_understudy(Words{"produce", "--topic", "orders", "--count", "9", "--size", "99999"} + control).status,
            0);
  EXPECT_EQ(run_understudy(Words{"down"} + control).status, 0);
  EXPECT_EQ(std::filesystem::status(data).permissions(), std::filesystem::perms::owner_all);
  expect_private(true);

  restore();
  EXPECT_EQ(ClusterProcess(options).stop().status, 0);
  expect_private(false);
  ::umask(mask);
}

INSTANTIATE_TEST_SUITE_P(Modes, StoredDirectory, testing::Values("zookeeper", "kraft"),
                         [](const auto& mode) { return mode.param; });

class StoredQuorum : public StoredDirectory {};

TEST_P(StoredQuorum, ItStartsOnlyIfMostVotersHaveTheirLogs) {
  const bool combined = GetParam() == "--combined";
  const auto log_of = [&](int voter) {
    const auto name = combined ? fmt::format("broker-{}", voter) : fmt::format("controller-10{}", voter);
    return fmt::format("{}/{}/metadata", GetParam() == "--processes" ? data + '/' + name + ".data" : data, name);
  };
  ClusterProcess(options + Words{"--mode", "kraft", "--topic", "orders", GetParam()}).stop();
  expect_private(true);
  std::filesystem::rename(log_of(1), home / "backup");
  std::filesystem::remove_all(log_of(3));
  expect_refusal({}, {"2 of 3 voters have lost the metadata log", log_of(1), log_of(3)});
  std::filesystem::rename(home / "backup", log_of(1));
  EXPECT_EQ(ClusterProcess(options).run({"wait", "leader", "orders-0"}).err, "");
}

INSTANTIATE_TEST_SUITE_P(Layouts, StoredQuorum, testing::Values("--controllers=3", "--combined", "--processes"));

}  // namespace
}  // namespace understudy
