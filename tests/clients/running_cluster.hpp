#pragma once

#include <gtest/gtest.h>

#include "tests/clients/librdkafka.hpp"
#include "tests/support/cluster_process.hpp"
#include "tools/benchmarks/connection.hpp"

namespace understudy {

// The built program with three brokers and a data directory. The parameter is its number of event loops.
class RunningCluster : public testing::TestWithParam<int> {
 protected:
  static constexpr const char* topic = "orders";

  void SetUp() override { start(); }

  // A crash, or a sanitizer's report, fails the test even when every client got what it wanted.
  void TearDown() override {
    if (cluster_) stop();
  }

  void start(const Words& options = {}) {
    const char* mode = std::getenv("UNDERSTUDY_TEST_MODE");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
    cluster_.emplace(Words{"--data", data(), "--set", "num.network.threads=" + std::to_string(GetParam())} + options +
                     (mode != nullptr ? Words{"--mode", mode} : Words{}));
  }

  void stop(int signal = SIGTERM) {
    const auto result = cluster_->stop(signal);
    cluster_.reset();
    EXPECT_EQ(result.status, signal == SIGKILL ? 128 + SIGKILL : 0) << result.err;
    log_ += result.err;
    if (HasFailure()) std::cerr << std::exchange(log_, {});
  }

  // Runs a command, such as "fault kill broker:1", that must succeed.
  void command(const std::string& line) {
    Words words;
    std::istringstream text(line);
    for (std::string word; text >> word;) words.push_back(word);
    const auto result = cluster_->run(words);
    if (result.status != 0) throw std::runtime_error(line + ": " + result.err + result.out);
  }

  // Broker 1 leads partition 0, and the other two follow.
  void create_topic(const std::string& options = "--replica-assignment 1:2:3") {
    command(std::string("topics --create --topic ") + topic + " " + options);
    command("wait healthy");
  }

  [[nodiscard]] std::string data() const { return directory_ / "data"; }
  [[nodiscard]] const std::string& bootstrap() const { return cluster_->bootstrap; }
  [[nodiscard]] std::string broker(std::size_t id) const { return bench::split_addresses(bootstrap()).at(id - 1); }

 private:
  TemporaryDirectory directory_;
  std::optional<ClusterProcess> cluster_;
  std::string log_;
};

#define WITH_ONE_LOOP_AND_FOUR(suite) \
  INSTANTIATE_TEST_SUITE_P(Loops, suite, testing::Values(1, 4), testing::PrintToStringParamName())

// Records whose values are `prefix` and a number.
inline rdkafka::Records numbered(const std::string& prefix, int count) {
  rdkafka::Records records;
  records.reserve(static_cast<std::size_t>(count));
  for (int number = 0; number < count; ++number) records.push_back({.value = prefix + std::to_string(number)});
  return records;
}

inline rdkafka::Records joined(rdkafka::Records first, const rdkafka::Records& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace understudy
