#include "tools/simulation/group_workload.hpp"

#include <algorithm>

#include "protocol/kafka/consumer_group.hpp"
#include "protocol/kafka/versioned.hpp"
#include "runtime/text.hpp"
#include "tools/simulation/broken_invariant.hpp"
#include "tools/simulation/group_history.hpp"

namespace understudy::simulation {

namespace {

using client::Client;
using client::GroupClient;
using Partitions = GroupHistory::Partitions;

constexpr Milliseconds session_timeout = 6s;
constexpr Milliseconds classic_rebalance_timeout = 8s;
// Never reached, so that only its session can end a member's claim to its partitions.
constexpr Milliseconds consumer_rebalance_timeout = 1h;
constexpr Duration heartbeat_interval_max = 3s;
constexpr Duration settling_time_max = 60s;
constexpr int heartbeats_between_restarts = 30;

constexpr std::int32_t in_ms(Milliseconds time) { return static_cast<std::int32_t>(time.count()); }

enum class Protocol : std::uint8_t { classic, consumer, mixed };

// What the members of one group share.
struct SharedGroup {
  Stage& stage;
  const WorkloadPartitions& partitions;
  std::string id;
  Protocol protocol;
  GroupHistory history{id};

  [[nodiscard]] std::vector<std::string> topics() const {
    std::vector<std::string> names;
    for (const auto& partition : partitions) {
      if (partition.name.index == 0) names.push_back(partition.name.topic);
    }
    return names;
  }
};

// One application instance, which outlives its memberships.
class Worker {
 public:
  Worker(SharedGroup& shared, int number)
      : shared_(shared),
        stage_(shared.stage),
        number_(number),
        client_(stage_.script, client_options(stage_, fmt::format("{}-{}", shared.id, number))),
        group_(client_, shared.id) {
    if (stage_.random().one_in(3)) instance_id_ = fmt::format("instance-{}", number);
  }
  virtual ~Worker() = default;

  Task<> run() {
    for (const auto& topic : shared_.topics()) co_await client_.await_topic(topic, Instant::max());
    auto& random = stage_.random();
    while (true) {
      const bool is_member = co_await heartbeat();
      if (is_member && !owned.empty()) co_await commit();
      co_await stage_.script.sleep(random.between(10ms, is_member ? heartbeat_interval_max : 400ms));
      if (stage_.stopping || !is_member || !random.one_in(heartbeats_between_restarts)) continue;
      own({});
      const bool crashes = random.one_in(2);
      stage_.events.note(fmt::format("worker {} of {} {}", number_, shared_.id, crashes ? "crashes" : "leaves"));
      if (!crashes) co_await leave();
      forget_membership();
      co_await stage_.script.sleep(random.between(0s, 2 * session_timeout));
    }
  }

  std::string member_id;
  Partitions owned;

 protected:
  // Joins if need be. True if the coordinator says that it is a member, with the partitions in `owned`.
  virtual Task<bool> heartbeat() = 0;
  virtual Task<> leave() = 0;
  // The broker that answered the last heartbeat has now committed a write, so it was no deposed coordinator.
  virtual void confirmed() {}

  void own(Partitions partitions) {
    owned = std::move(partitions);
    shared_.history.keep_only(number_, owned);
  }

  void forget_membership() {
    own({});
    member_id.clear();
    generation_ = 0;
  }

  void expect_one_of(ErrorCode error, std::initializer_list<ErrorCode> allowed, const char* api) const {
    if (error == ErrorCode::none || std::ranges::count(allowed, error) > 0) return;
    throw client::ClientError(fmt::format("{} in group {} got {}", api, shared_.id, error_name(error)));
  }

  SharedGroup& shared_;
  Stage& stage_;
  int number_;
  Client client_;
  GroupClient group_;
  std::optional<std::string> instance_id_;
  std::int32_t generation_ = 0;  // Or the member's epoch.

 private:
  // One partition at a time, so that the others' offsets stay as an earlier coordinator left them.
  Task<> commit() {
    auto& history = shared_.history;
    const auto partition = *std::next(owned.begin(), stage_.random().between(0, std::ssize(owned) - 1));
    const auto since = history.moment();
    const auto offset = history.begin_commit(partition);
    auto request = group_.commit_request({{partition, offset}});
    // Now and then it is a commit that a rebalance has overtaken.
    request.generation = generation_ - (generation_ > 1 && stage_.random().one_in(20) ? 1 : 0);
    request.member_id = member_id;
    request.group_instance_id = instance_id_;
    const auto response = co_await group_.try_call(request);
    if (!response) co_return;
    const auto error = client::group_error(*response);
    expect_one_of(error,
                  {ErrorCode::illegal_generation, ErrorCode::unknown_member_id, ErrorCode::rebalance_in_progress,
                   ErrorCode::stale_member_epoch, ErrorCode::fenced_instance_id},
                  "OffsetCommit");
    if (error != ErrorCode::none) co_return history.refused(offset);
    history.acknowledged(offset);
    confirmed();
    if (stage_.random().one_in(3)) co_await check_offsets(since);
  }

  Task<> check_offsets(GroupHistory::Moment since) {
    const kafka::OffsetFetchRequest request{.groups = {{.group_id = shared_.id}}};
    const auto response = co_await group_.try_call(request);
    if (!response) co_return;
    expect_one_of(client::group_error(*response), {}, "OffsetFetch");
    client::CommittedOffsets offsets;
    for (const auto& topic : response->groups.at(0).topics) {
      for (const auto& partition : topic.partitions)
        offsets[name_of({topic.topic_id, partition.index})] = {partition.offset};
    }
    shared_.history.fetched(offsets, since);
  }

 protected:
  [[nodiscard]] const client::TopicPartition& name_of(const PartitionId& id) const {
    const auto partition = std::ranges::find(shared_.partitions, id, &WorkloadPartition::id);
    if (partition == shared_.partitions.end()) throw client::ClientError(shared_.id + " was given a foreign partition");
    return partition->name;
  }
};

class ClassicWorker final : public Worker {
 public:
  using Worker::Worker;

 private:
  Task<bool> heartbeat() override {
    if (must_join_ || member_id.empty()) co_return co_await join();
    const kafka::HeartbeatRequest request{shared_.id, generation_, member_id, instance_id_};
    const auto response = co_await group_.try_call(request);
    co_return response&& goes_on(response->error_code, "Heartbeat");
  }

  Task<> leave() override {
    const kafka::LeaveGroupRequest request{.group_id = shared_.id, .members = {{member_id, instance_id_}}};
    co_await group_.try_call(request);
  }

  bool goes_on(ErrorCode error, const char* api) {
    expect_one_of(error,
                  {ErrorCode::rebalance_in_progress, ErrorCode::illegal_generation, ErrorCode::unknown_member_id,
                   ErrorCode::fenced_instance_id, ErrorCode::member_id_required},
                  api);
    if (error == ErrorCode::unknown_member_id || error == ErrorCode::fenced_instance_id) forget_membership();
    must_join_ = must_join_ || error != ErrorCode::none;
    return error == ErrorCode::none;
  }

  Task<bool> join() {
    own({});
    must_join_ = true;
    const auto subscription = kafka::encode_prefixed(0, kafka::ConsumerSubscription{shared_.topics()});
    const kafka::JoinGroupRequest request{
        shared_.id, in_ms(session_timeout),     in_ms(classic_rebalance_timeout), member_id, instance_id_,
        "consumer", {{"shuffle", subscription}}};
    const auto joined = co_await group_.try_call(request, classic_rebalance_timeout);
    if (joined && joined->error_code == ErrorCode::member_id_required) member_id = joined->member_id;
    if (!joined || !goes_on(joined->error_code, "JoinGroup")) co_return false;
    member_id = joined->member_id;
    generation_ = joined->generation;

    kafka::SyncGroupRequest sync{shared_.id, generation_, member_id, instance_id_, "consumer", "shuffle"};
    if (!joined->members.empty() && !joined->skip_assignment) sync.assignments = assign(joined->members);
    const auto synced = co_await group_.try_call(sync, classic_rebalance_timeout);
    if (!synced || !goes_on(synced->error_code, "SyncGroup")) co_return false;
    own(client::read_assignment(synced->assignment));
    // A group that changes protocol back may use a departed member's generation again.
    if (shared_.protocol == Protocol::classic) shared_.history.assigned(number_, generation_, owned);
    must_join_ = false;
    co_return true;
  }

  // At random, so that two assignments in one generation would clash.
  std::vector<kafka::SyncGroupRequest::Assignment> assign(
      const std::vector<kafka::JoinGroupResponse::Member>& members) {
    std::map<std::string, kafka::ConsumerAssignment> shares;
    for (const auto& partition : shared_.partitions) {
      shares[stage_.random().pick(members).member_id].topics.push_back({partition.name.topic, {partition.name.index}});
    }
    std::vector<kafka::SyncGroupRequest::Assignment> assignments;
    assignments.reserve(shares.size());
    for (const auto& [id, share] : shares) assignments.push_back({id, kafka::encode_prefixed(0, share)});
    return assignments;
  }

  bool must_join_ = true;
};

class ConsumerWorker final : public Worker {
 public:
  using Worker::Worker;

 private:
  Task<bool> heartbeat() override {
    if (member_id.empty()) member_id = stage_.random().uuid().text();
    auto request = next_request();
    const auto sent_at = stage_.script.now();
    const auto response = co_await group_.try_call(request);
    is_in_doubt_ = !response || response->error_code != ErrorCode::none;
    if (!response) co_return false;
    const bool was_downgraded =
        shared_.protocol == Protocol::mixed && response->error_code == ErrorCode::group_id_not_found;
    expect_one_of(was_downgraded ? ErrorCode::none : response->error_code,
                  {ErrorCode::fenced_member_epoch, ErrorCode::unknown_member_id, ErrorCode::unreleased_instance_id,
                   ErrorCode::fenced_instance_id},
                  "ConsumerGroupHeartbeat");
    if (is_in_doubt_) {
      own({});
      generation_ = 0;
      co_return false;
    }
    heard_at_ = sent_at;
    generation_ = response->member_epoch;
    reported_ = owned;
    if (response->assignment) {
      Partitions assigned;
      for (const auto& topic : response->assignment->topics) {
        for (const auto index : topic.partitions) assigned.insert(name_of({topic.topic_id, index}));
      }
      // A real consumer takes time to finish with a partition, and goes on using it meanwhile.
      if (!std::ranges::includes(assigned, owned)) co_await stage_.script.sleep(stage_.random().between(0s, 2s));
      own(std::move(assigned));
    }
    co_return true;
  }

  [[nodiscard]] kafka::ConsumerGroupHeartbeatRequest next_request() {
    kafka::ConsumerGroupHeartbeatRequest request{shared_.id, member_id, generation_, instance_id_};
    const bool is_full = is_in_doubt_ || generation_ == 0;
    if (is_full || owned != reported_) {
      request.owned_partitions.emplace();
      for (const auto& partition : owned) {
        request.owned_partitions->push_back({client_.topic(partition.topic).id, {partition.index}});
      }
    }
    if (!is_full) return request;
    request.rebalance_timeout_ms = in_ms(consumer_rebalance_timeout);
    request.server_assignor = assignor_;
    if (uses_regex_) {
      request.subscribed_topic_regex = understudy::join(shared_.topics(), "|");
    } else {
      request.subscribed_topic_names = shared_.topics();
    }
    return request;
  }

  Task<> leave() override {
    const kafka::ConsumerGroupHeartbeatRequest request{shared_.id, member_id, instance_id_ ? -2 : -1, instance_id_};
    co_await group_.try_call(request);
  }

  void confirmed() override { shared_.history.claim(number_, owned, stage_.script.now(), heard_at_ + session_timeout); }

  bool uses_regex_ = stage_.random().one_in(3);
  std::string assignor_ = stage_.random().one_in(3) ? "range" : "uniform";
  bool is_in_doubt_ = false;  // It may have missed an answer.
  Partitions reported_;
  Instant heard_at_;
};

// Why the group has not settled. Empty if it has.
std::string unsettled(const std::optional<client::GroupDescription>& group,
                      const std::vector<std::unique_ptr<Worker>>& workers, std::size_t partition_count) {
  if (!group || group->state != "Stable") return group ? "it is " + group->state : "it does not exist";
  if (group->members.size() != workers.size()) return fmt::format("it has {} members", group->members.size());
  Partitions all;
  std::size_t owned_count = 0;
  for (const auto& worker : workers) {
    const auto member = std::ranges::find(group->members, worker->member_id, &client::GroupMember::id);
    if (member == group->members.end() || member->assigned != worker->owned) return "a worker disagrees with it";
    all.insert(worker->owned.begin(), worker->owned.end());
    owned_count += worker->owned.size();
  }
  return all.size() == partition_count && owned_count == partition_count ? "" : "a partition has no single owner";
}

std::unique_ptr<Worker> make_worker(SharedGroup& shared, int number) {
  const bool is_classic = shared.protocol == Protocol::mixed ? number != 1 : shared.protocol == Protocol::classic;
  if (is_classic) return std::make_unique<ClassicWorker>(shared, number);
  return std::make_unique<ConsumerWorker>(shared, number);
}

Task<> run_group(Stage& stage, const WorkloadPartitions& partitions, std::string id, Protocol protocol) {
  SharedGroup shared{stage, partitions, std::move(id), protocol};
  std::vector<std::unique_ptr<Worker>> workers;
  TaskGroup running(stage.script);
  for (auto left = stage.random().between(2, 3); left > 0; --left) {
    workers.push_back(make_worker(shared, static_cast<int>(left)));
    running.start_unjoined(workers.back()->run());
  }
  while (!stage.stopping) co_await stage.stirred.wait();

  Client client(stage.script, client_options(stage, shared.id + "-checker"));
  GroupClient group(client, shared.id);
  const auto deadline = stage.script.now() + settling_time_max;
  while (true) {
    const auto description = co_await group.describe(deadline);
    auto obstacle = unsettled(description, workers, partitions.size());
    if (obstacle.empty() && shared.history.acknowledged_count() == 0) obstacle = "it has committed nothing";
    if (obstacle.empty()) break;
    if (stage.script.now() >= deadline) {
      throw BrokenInvariant("progress", fmt::format("group {} did not settle: {}", shared.id, obstacle));
    }
    co_await stage.script.sleep(500ms);
  }
  const auto since = shared.history.moment();
  const auto offsets = co_await group.committed_offsets(deadline + settling_time_max);
  shared.history.fetched(offsets, since);
}

}  // namespace

void plan_groups(Plan& plan, Random& random) {
  plan.settings["offsets.topic.num.partitions"] = std::to_string(random.between(1, 3));
  plan.settings["offsets.topic.replication.factor"] = std::to_string(std::min(plan.brokers, 3));
  plan.settings["group.consumer.session.timeout.ms"] = std::to_string(session_timeout.count());
}

void start_group_workloads(Stage& stage, const WorkloadPartitions& partitions, TaskGroup& tasks) {
  tasks.start_unjoined(run_group(stage, partitions, "classic-group", Protocol::classic));
  tasks.start_unjoined(run_group(stage, partitions, "consumer-group", Protocol::consumer));
  // It changes protocol each time its one member of the consumer protocol comes or goes.
  if (stage.random().one_in(3)) tasks.start_unjoined(run_group(stage, partitions, "mixed-group", Protocol::mixed));
}

}  // namespace understudy::simulation
