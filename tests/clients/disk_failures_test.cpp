// The built program on a disk that really fails.
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <list>

#include "tests/clients/running_cluster.hpp"

namespace understudy {
namespace {

using RdKafka::ERR_NO_ERROR;

// A connection to a loopback port that sends nothing.
class IdleConnection {
 public:
  explicit IdleConnection(const std::string& address) {
    const auto port = static_cast<std::uint16_t>(std::stoi(address.substr(address.rfind(':') + 1)));
    const sockaddr_in peer{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(::connect(socket_, reinterpret_cast<const sockaddr*>(&peer), sizeof peer), 0);
  }
  IdleConnection(const IdleConnection&) = delete;
  IdleConnection& operator=(const IdleConnection&) = delete;
  ~IdleConnection() { ::close(socket_); }

  [[nodiscard]] bool gets_closed() const {
    pollfd event{socket_, POLLRDHUP, 0};
    return ::poll(&event, 1, 60'000) == 1;
  }

 private:
  int socket_ = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
};

// The parameter is the mode. Broker 1 leads every partition at first.
class DiskFailures : public testing::TestWithParam<std::string> {
 protected:
  // So many that an election outgrows the last page of the metadata's journal, which a full disk still lets it fill.
  static constexpr int partitions = 30;

  void start(const Words& options = {}) {
    const ProcessOptions preloaded{{"LD_PRELOAD=" FAILING_DISK_LIBRARY, "ASAN_OPTIONS=verify_asan_link_order=0",
                                    "UNDERSTUDY_FAILING_DISK=" + home.path().string()}};
    cluster.emplace(Words{"--mode", GetParam(), "--data", data} + options, preloaded);
    std::string assignment = "1:2:3";
    for (int index = 1; index < partitions; ++index) assignment += ",1:2:3";
    command({"topics", "--create", "--topic", "orders", "--replica-assignment", assignment});
    command({"wait", "healthy"});
    producer.emplace(cluster->bootstrap, "orders", rdkafka::Config{{"enable.idempotence", "true"}});
    ASSERT_EQ(producer->write(before), ERR_NO_ERROR);
  }

  void TearDown() override {
    producer.reset();
    if (!cluster) return;
    const auto result = cluster->stop();
    EXPECT_EQ(result.status, 0);
    if (HasFailure()) std::cerr << result.err;
  }

  void command(const Words& words) {
    const auto result = cluster->run(words);
    if (result.status != 0) throw std::runtime_error(words.front() + ": " + result.err + result.out);
  }

  void fail_calls(const std::string& kind, const std::string& path_part) {
    std::filesystem::create_symlink(path_part, home / kind);
  }
  void mend_calls(const std::string& kind) { std::filesystem::remove(home / kind); }

  // Gives the soft limit that the process had.
  rlim_t set_limit(decltype(RLIMIT_NOFILE) resource, rlim_t soft) {
    rlimit limit{};
    EXPECT_EQ(::prlimit(cluster->process.pid(), resource, nullptr, &limit), 0);
    const auto old = std::exchange(limit.rlim_cur, soft);
    EXPECT_EQ(::prlimit(cluster->process.pid(), resource, &limit, nullptr), 0);
    return old;
  }

  void expect_logged(const std::string& text) {
    ASSERT_NE(cluster->process.read_errors_until(text).find(text), std::string::npos) << text;
  }

  // While every node's disk fails.
  void expect_outage(const std::string& cause) {
    producer->send(large);
    expect_logged("broker:1 stopped: cannot");
    expect_logged(GetParam() == "kraft" ? "the metadata log cannot be used" : "ZooKeeper cannot use its storage");
    expect_logged(cause);
    producer->give_up();
    producer->settle();
    EXPECT_NE(producer->deliveries().back().error, ERR_NO_ERROR);
    producer.reset();
  }

  // Reads from broker 1 alone. The large record may be there, once, if it was not acknowledged.
  void expect_service(bool large_was_acknowledged = false) {
    command({"wait", "healthy"});
    const auto after = numbered("after ", 5);
    ASSERT_EQ(rdkafka::Producer(cluster->bootstrap, "orders").write(after), ERR_NO_ERROR);
    command({"prefer", "orders-0", "1"});
    command({"wait", "healthy"});
    const auto records = rdkafka::Consumer(cluster->bootstrap, "orders").read();
    const bool has_large = large_was_acknowledged || records.size() > before.size() + after.size();
    EXPECT_TRUE(records == joined(has_large ? joined(before, {large}) : before, after));
  }

  const rdkafka::Records before = numbered("before ", 5);
  const rdkafka::Record large{.value = std::string(300'000, 'x')};
  const Words two_directories{"--set", "broker:1:log.dirs=/one,/two"};
  TemporaryDirectory home;
  std::string data = home / "data";
  std::optional<Process> mount;
  std::optional<ClusterProcess> cluster;
  std::optional<rdkafka::Producer> producer;
};

TEST_P(DiskFailures, AFullDiskStopsWritesUntilThereIsSpace) {
  if (run_process({"unshare", "-Urm", "mount", "-t", "tmpfs", "tmpfs", home.path()}).status != 0) {
    GTEST_SKIP() << "a tmpfs cannot be mounted in a user namespace here";
  }
  const auto* script = R"(mount -t tmpfs -o size=8m tmpfs "$0" && echo mounted && exec cat)";
  mount.emplace(Words{"unshare", "-Urm", "sh", "-c", script, home.path()}).read_line();
  const auto volume = "/proc/" + std::to_string(mount->pid()) + "/root" + home.path().string();
  data = volume + "/data";
  start();
  ASSERT_FALSE(std::ofstream(volume + "/ballast") << std::string(9 << 20, '.'));
  expect_outage("No space left on device");
  std::filesystem::remove(volume + "/ballast");
  expect_service();
}

TEST_P(DiskFailures, AFileSizeLimitStopsWritesUntilItIsRaised) {
  start();
  const auto old = set_limit(RLIMIT_FSIZE, 1000);
  expect_outage("File too large");
  set_limit(RLIMIT_FSIZE, old);
  expect_service();
}

TEST_P(DiskFailures, HavingNoDescriptorsStopsWritesUntilThereAreSome) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizers need descriptors of their own";
#endif
  start();
  const auto old = set_limit(RLIMIT_NOFILE, 3);
  expect_outage("Too many open files");
  set_limit(RLIMIT_NOFILE, old);
  expect_service();
}

TEST_P(DiskFailures, WriteErrorsStopWritesUntilTheyEnd) {
  start();
  fail_calls("write", "/data/");
  expect_outage("Input/output error");
  mend_calls("write");
  expect_service();
}

TEST_P(DiskFailures, AfterFailedSyncsNodesWaitToBeStarted) {
  start();
  fail_calls("sync", "/data/");
  expect_outage("`understudy heal` starts it again");
  mend_calls("sync");
  const auto obstacle = cluster->run({"wait", "healthy", "--timeout", "300ms"}).err;
  EXPECT_NE(obstacle.find("cannot sync"), std::string::npos) << obstacle;
  command({"fault", "start", "broker:1"});
  command({"heal"});
  expect_service();
}

INSTANTIATE_TEST_SUITE_P(Modes, DiskFailures, testing::Values("zookeeper", "kraft"),
                         [](const auto& mode) { return mode.param; });

// The mode plays no part in these.
class BrokerDiskFailures : public DiskFailures {};

TEST_P(BrokerDiskFailures, ANodeWithAProcessOfItsOwnOutlivesWriteErrorsToo) {
  start({"--processes"});
  fail_calls("write", "/data/");
  expect_outage("Input/output error");
  mend_calls("write");
  expect_service();
}

TEST_P(BrokerDiskFailures, ABrokerThatCannotReadKeepsItsFilesAndKeepsTrying) {
  start();
  fail_calls("read", "/broker-1/");
  command({"fault", "kill", "broker:1"});
  command({"heal"});
  expect_logged("broker:1 stopped: cannot read");
  mend_calls("read");
  expect_service();
  EXPECT_FALSE(std::filesystem::exists(data + "/broker-1/damaged-1.journal-0"));
}

TEST_P(BrokerDiskFailures, AKilledNodeStaysDownThoughItsDiskWorksAgain) {
  start();
  fail_calls("write", "/broker-1/");
  ASSERT_EQ(producer->write({large}), ERR_NO_ERROR);
  expect_logged("broker:1 stopped: cannot write");
  command({"fault", "kill", "broker:1"});
  mend_calls("write");
  EXPECT_EQ(cluster->run({"wait", "isr", "orders-0", "--size", "3", "--timeout", "400ms"}).status, 1);
  command({"heal"});
  expect_service(true);
}

TEST_P(BrokerDiskFailures, OneDirectoryOfSeveralComesBackOnceItTakesWrites) {
  start(two_directories);
  fail_calls("write", "/dir-one/");
  ASSERT_EQ(producer->write({large}), ERR_NO_ERROR);
  expect_logged("Log directory /one is offline");
  // The broker is not restarted in vain.
  EXPECT_EQ(cluster->run({"wait", "leader", "orders-1", "--not", "1", "--timeout", "500ms"}).status, 1);
  mend_calls("write");
  expect_service(true);
}

TEST_P(BrokerDiskFailures, OneDirectoryOfSeveralComesBackFromAFailedSyncWithAHeal) {
  start(two_directories);
  fail_calls("sync", "/dir-one/");
  ASSERT_EQ(producer->write({large}), ERR_NO_ERROR);
  expect_logged("Log directory /one is offline");
  mend_calls("sync");
  command({"wait", "leader", "orders-0", "--not", "1"});
  command({"heal"});
  expect_service(true);
}

TEST_P(BrokerDiskFailures, ConnectionsNeverTakeTheDescriptorsThatFilesNeed) {
  start();
  set_limit(RLIMIT_NOFILE, 100);
  std::list<IdleConnection> crowd;
  for (int count = 0; count < 120; ++count) crowd.emplace_back(bench::split_addresses(cluster->bootstrap).front());
  ASSERT_TRUE(crowd.back().gets_closed());
  // Each makes a file on each broker, and together they are more than can be open.
  for (int index = 1; index < partitions; ++index) producer->send({.value = std::string(70'000, 'y')}, index);
  producer->settle();
  for (const auto& delivery : producer->deliveries()) EXPECT_EQ(delivery.error, ERR_NO_ERROR);
  const auto failures = cluster->run({"events", "--kind", "disk", "--json"});
  EXPECT_EQ(failures.status, 0);
  EXPECT_EQ(failures.out.find("offline"), std::string::npos) << failures.out;
  crowd.clear();
  expect_service();
}

INSTANTIATE_TEST_SUITE_P(OneMode, BrokerDiskFailures, testing::Values("kraft"));

}  // namespace
}  // namespace understudy
