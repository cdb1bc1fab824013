// The client that tools/bench drives every system with: bench_load ACTION [NAME=VALUE]... prints one line of JSON.
#include <iostream>
#include <span>

#include "tools/benchmarks/brokers.hpp"
#include "tools/benchmarks/coordination.hpp"
#include "tools/benchmarks/history.hpp"
#include "tools/benchmarks/latency.hpp"
#include "tools/benchmarks/leadership.hpp"
#include "tools/benchmarks/workloads.hpp"

namespace understudy::bench {
namespace {

class Options {
 public:
  explicit Options(std::span<char*> words) {
    for (const std::string word : words) {
      const auto equals = word.find('=');
      if (equals == std::string::npos) throw std::invalid_argument("'" + word + "' is not NAME=VALUE.");
      unused_[word.substr(0, equals)] = word.substr(equals + 1);
    }
  }

  std::string take(const std::string& name) {
    auto entry = unused_.extract(name);
    if (entry.empty()) throw std::invalid_argument(name + "= is missing.");
    return std::move(entry.mapped());
  }
  [[nodiscard]] const std::map<std::string, std::string>& unused() const { return unused_; }

 private:
  std::map<std::string, std::string> unused_;
};

double seconds(Clock::duration duration) { return std::chrono::duration<double>(duration).count(); }

void say_waiting() { std::cout << "waiting\n" << std::flush; }

std::chrono::milliseconds take_duration(Options& options) {
  return std::chrono::milliseconds(std::stol(options.take("duration_max_ms")));
}

Load take_load(Options& options) {
  return {.connections_per_leader = std::stoul(options.take("connections_per_leader")),
          .batch = {.records = std::stoul(options.take("batch_records")),
                    .record_bytes = std::stoul(options.take("record_bytes")),
                    .codec = static_cast<Compression>(std::stoi(options.take("codec"))),
                    .keyed = std::stoi(options.take("keyed")) != 0},
          .duration_max = take_duration(options),
          .records_max = std::stol(options.take("records_max"))};
}

// Gives the number of records written or read, or of other operations. It moves `start` past any setting up.
std::int64_t perform(const std::string& action, Options& options, Clock::time_point& start) {
  Target target{.topic = options.take("topic")};
  if (action == "probe") {
    // The probe is running before the server is launched, and learns the address once there is one.
    say_waiting();
    std::getline(std::cin, target.bootstrap);
    write_first_record(target);
    return 1;
  }
  target.bootstrap = options.take("bootstrap");
  if (action == "produce") return produce(target, take_load(options));
  if (action == "produce-to-floor") return produce_to_floor(target, take_load(options));
  if (action == "create") {
    const auto partitions = std::stoi(options.take("partitions"));
    create_topic(target, partitions, options.unused());
    return consume(target);
  }
  if (action == "delete") {
    delete_topic(target);
    return 0;
  }
  if (action == "consume") return consume(target);
  if (action == "recount") {
    std::int64_t records = 0;
    retry([&] { records = consume(target); });
    return records;
  }
  if (action == "create-wide") return create_wide_topic(target, std::stoi(options.take("partitions")));
  if (action == "settle") return settle(target);
  if (action == "controller") return raw(controller_id(target));
  if (action == "failover") return write_after_failover(target, NodeId{std::stoi(options.take("broker"))}, say_waiting);
  if (action == "flood") flood_controller(target, say_waiting);
  if (action == "change-leaders") {
    const auto changes = change_leaders(target, take_duration(options));
    start = Clock::now() - changes.total;
    return changes.count;
  }
  if (action == "look-up-times") {
    const auto lookups = look_up_times(target, take_duration(options));
    start = Clock::now() - lookups.total;
    return lookups.count;
  }
  if (action == "compact") {
    compact_below(target, std::stol(options.take("below")));
    return 0;
  }
  if (action == "replicate" || action == "unreplicate") {
    set_replicated(target, action == "replicate");
    return 0;
  }
  if (action == "latency") {
    const auto latencies = measure_latencies(target, std::stol(options.take("rate")), take_duration(options));
    start = Clock::now() - latencies.p99;
    return latencies.records;
  }
  const std::map<std::string, std::int64_t (*)(const Target&, const Crowd&)> crowd_actions{
      {"commit", commit_offsets}, {"transact", run_transactions}, {"rebalance", rebalance}};
  if (const auto found = crowd_actions.find(action); found != crowd_actions.end()) {
    return found->second(target, {std::stoul(options.take("clients")), take_duration(options), start});
  }
  throw std::invalid_argument("There is no action " + action + ".");
}

}  // namespace
}  // namespace understudy::bench

int main(int count, char** words) try {
  using namespace understudy::bench;
  if (count < 2) throw std::invalid_argument("usage: bench_load ACTION topic=NAME [NAME=VALUE]...");
  Options options({words + 2, words + count});
  auto start = Clock::now();
  const auto records = perform(words[1], options, start);
  const auto end = Clock::now();
  std::cout << std::fixed << R"({"records":)" << records << R"(,"elapsed_s":)" << seconds(end - start)
            << R"(,"end_monotonic_s":)" << seconds(end.time_since_epoch()) << "}\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
