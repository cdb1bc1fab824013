// Expectations about partitions, replicas and records.
#include <algorithm>
#include <map>

#include "actors/cluster/cluster.hpp"
#include "tools/audit/audit.hpp"
#include "tools/client/consumer.hpp"
#include "tools/scenario/expectations.hpp"

namespace understudy::scenario {
namespace {

constexpr std::size_t expected_records_max = 1'000'000;

// N, or MIN..MAX, or MIN.. for no most.
class Range {
 public:
  explicit Range(const std::string& text = "0") : text_(text) {
    const auto dots = text.find("..");
    const auto last = dots == std::string::npos ? text : text.substr(dots + 2);
    const auto min = parse_number<std::int64_t>(text.substr(0, dots));
    const auto max = last.empty() ? INT64_MAX : parse_number<std::int64_t>(last);
    if (!min || !max || *min < 0 || *min > *max) {
      throw std::invalid_argument(quote(text) + " is not a number, or a range such as 1..20 or 1..");
    }
    min_ = *min;
    max_ = *max;
  }

  [[nodiscard]] bool has(std::int64_t number) const { return number >= min_ && number <= max_; }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::int64_t min_ = 0;
  std::int64_t max_ = 0;
};

class ExpectCount final : public Step {
 public:
  using Count = std::int64_t (*)(Audit&);
  ExpectCount(const char* what, Count count) : what_(what), count_(count) {}

  void describe(Options& options) override {
    options.add({"count", "N", "Records", true, false, [this](const std::string& text) { range_ = Range(text); }});
  }

  Task<> run(Stage& stage) override {
    const auto found = count_(stage.audit);
    if (range_.has(found)) co_return;
    throw std::runtime_error(fmt::format("expected {} {} records, but found {}", range_.text(), what_, found));
  }

 private:
  const char* what_;
  Count count_;
  Range range_;
};

class PartitionStep : public Step {
 public:
  void describe(Options& options) override {
    options.add({"partition", "TOPIC-N", "The partition", true, false,
                 [this](const std::string& text) { name_ = parse_partition_name(text); }});
  }

 protected:
  [[nodiscard]] const PartitionStatus& partition_in(const ClusterStatus& status) const {
    if (status.controller == no_node) throw std::runtime_error("no controller is active");
    if (const auto* partition = status.partition(name_)) return *partition;
    throw std::runtime_error("there is no partition " + quote(name_.text()));
  }

  static const BrokerStatus& answering_broker(const ClusterStatus& status, NodeId id) {
    const auto* broker = status.broker(id);
    if (broker == nullptr) throw std::runtime_error(fmt::format("there is no broker {}", raw(id)));
    if (!broker->view) throw std::runtime_error(fmt::format("broker {} does not answer", raw(id)));
    return *broker;
  }

  // --NAME N, to be compared by `compare`.
  void add_number(Options& options, const std::string& name) {
    options.add({"--" + name, "N", "A number or a range", false, false,
                 [this, name](const std::string& text) { numbers_[name] = Range(text); }});
  }

  void compare(const std::string& subject, const std::string& name, std::optional<std::int64_t> found) const {
    const auto wanted = numbers_.find(name);
    if (wanted == numbers_.end() || (found && wanted->second.has(*found))) return;
    refuse(subject, name, wanted->second.text(), found ? std::to_string(*found) : "unknown");
  }

  [[noreturn]] static void refuse(const std::string& subject, const std::string& name, const std::string& wanted,
                                  const std::string& found) {
    throw std::runtime_error(fmt::format("expected {} to have --{} {}, but it is {}", subject, name, wanted, found));
  }

  PartitionName name_;
  std::map<std::string, Range> numbers_;
};

class ExpectPartition final : public PartitionStep {
 public:
  void describe(Options& options) override {
    PartitionStep::describe(options);
    for (const auto* name : {"epoch", "start", "high-watermark", "end"}) add_number(options, name);
    for (const std::string name : {"leader", "isr", "replicas"}) {
      options.add({"--" + name, "ID,...", "Brokers, or none", false, false, [this, name](const std::string& text) {
                     auto& brokers = brokers_[name];
                     if (text == "none") return;
                     for (const auto id : split(text, ',')) brokers.push_back(parse_broker_id(id));
                   }});
    }
  }

  Task<> run(Stage& stage) override {
    const auto status = co_await cluster_status(stage.script);
    const auto& partition = partition_in(status);
    const auto& state = partition.state;
    const auto subject = name_.text();
    compare_brokers("leader", state.leader == no_node ? std::vector<NodeId>() : std::vector(1, state.leader));
    if ((brokers_.contains("leader") || brokers_.contains("isr")) && state.leader != no_node && !partition.leader) {
      throw std::runtime_error(fmt::format("broker {} has not confirmed that it leads {}", raw(state.leader), subject));
    }
    compare_brokers("replicas", state.replicas);
    compare_brokers("isr", state.isr);
    if (brokers_.contains("isr") && partition.leader &&
        !std::ranges::is_permutation(partition.leader->isr, state.isr)) {
      throw std::runtime_error(
          fmt::format("the leader of {} still has the ISR {}", subject, text_of(partition.leader->isr)));
    }
    compare(subject, "epoch", raw(state.leader_epoch));
    const auto of_leader = [&](Offset ReplicaView::* field) {
      return partition.leader ? std::optional(*partition.leader.*field) : std::nullopt;
    };
    compare(subject, "start", of_leader(&ReplicaView::log_start));
    compare(subject, "high-watermark", of_leader(&ReplicaView::high_watermark));
    compare(subject, "end", of_leader(&ReplicaView::log_end));
  }

 private:
  static std::string text_of(const std::vector<NodeId>& brokers) {
    return brokers.empty() ? "none" : join(brokers, ",");
  }

  // Only the order of the replicas means anything.
  void compare_brokers(const std::string& name, const std::vector<NodeId>& found) const {
    const auto wanted = brokers_.find(name);
    if (wanted == brokers_.end()) return;
    if (name == "isr" ? std::ranges::is_permutation(wanted->second, found) : wanted->second == found) return;
    refuse(name_.text(), name, text_of(wanted->second), text_of(found));
  }

  std::map<std::string, std::vector<NodeId>> brokers_;
};

class ExpectReplica final : public PartitionStep {
 public:
  void describe(Options& options) override {
    PartitionStep::describe(options);
    options.add({"broker", "ID", "Whose replica", true, false,
                 [this](const std::string& text) { broker_ = parse_broker_id(text); }});
    for (const auto* name : {"epoch", "start", "high-watermark", "end"}) add_number(options, name);
    options.flag("--leads", leads_, "It believes that it leads");
    options.flag("--absent", absent_, "The broker holds no such replica");
  }

  void check() const override {
    if (absent_ && (leads_ || !numbers_.empty())) throw std::invalid_argument("--absent goes with no other option");
  }

  Task<> run(Stage& stage) override {
    const auto status = co_await cluster_status(stage.script);
    const auto* replica = answering_broker(status, broker_).replica(partition_in(status).state.id);
    const auto subject = fmt::format("{} on broker {}", name_.text(), raw(broker_));
    if (absent_ != (replica == nullptr)) {
      throw std::runtime_error(fmt::format("there is {} replica of {}", absent_ ? "a" : "no", subject));
    }
    if (replica == nullptr) co_return;
    if (leads_ && !replica->leads) throw std::runtime_error(subject + " does not lead");
    compare(subject, "epoch", raw(replica->leader_epoch));
    compare(subject, "start", replica->log_start);
    compare(subject, "high-watermark", replica->high_watermark);
    compare(subject, "end", replica->log_end);
  }

 private:
  NodeId broker_ = no_node;
  bool leads_ = false;
  bool absent_ = false;
};

// As `expect records` names it. The padding of `produce --size` is left out.
std::string record_text(const Record& record) {
  const auto value = record.value ? trim(record.value->text()) : "null";
  return record.key ? fmt::format("{}={}", record.key->text(), value) : std::string(value);
}

class ExpectRecords final : public PartitionStep {
 public:
  void describe(Options& options) override {
    PartitionStep::describe(options);
    options.add({"records", "VALUE", "Each in order: VALUE, KEY=VALUE, or a run such as m1..10", false, true,
                 [this](const std::string& text) { add_records(text); }});
    options.flag("--committed", committed_, "As a read_committed consumer sees them");
    options.flag("--everywhere", everywhere_, "On every replica, with no more in any of them");
  }

  Task<> run(Stage& stage) override {
    const auto status = co_await cluster_status(stage.script);
    const auto& partition = partition_in(status);
    if (!partition.leader) throw std::runtime_error(name_.text() + " has no leader");
    for (const auto id : partition.state.replicas) {
      if (!everywhere_ && id != partition.state.leader) continue;
      const auto& broker = answering_broker(status, id);
      const auto* replica = broker.replica(partition.state.id);
      const auto subject = fmt::format("{} on broker {}", name_.text(), raw(id));
      if (replica == nullptr) throw std::runtime_error("there is no replica of " + subject);
      if (everywhere_ && replica->log_end != replica->high_watermark) {
        throw std::runtime_error(fmt::format("{} ends at {}, past its high watermark of {}", subject, replica->log_end,
                                             replica->high_watermark));
      }
      client::Client client(stage.script, {.bootstrap = {broker.address}, .client_id = "understudy-expect"});
      const client::TopicPartition wanted{name_.topic, name_.index};
      const auto records =
          co_await read_replica(client, wanted, partition.state.id.topic, replica->log_start, committed_);
      compare_records(subject, records);
    }
  }

 private:
  void add_records(const std::string& text) {
    const auto dots = text.rfind("..");
    const auto digits = text.substr(0, dots).find_last_not_of("0123456789") + 1;
    const auto first = parse_number<std::uint32_t>(text.substr(digits, dots - digits));
    const auto last = dots == std::string::npos ? std::nullopt : parse_number<std::uint32_t>(text.substr(dots + 2));
    if (!first || !last) return expected_.push_back(text);
    if (*last < *first || *last - *first + expected_.size() >= expected_records_max) {
      throw std::invalid_argument(
          fmt::format("{} must rise, to {} records at most", quote(text), expected_records_max));
    }
    for (std::uint64_t number = *first; number <= *last; ++number) {
      expected_.push_back(text.substr(0, digits) + std::to_string(number));
    }
  }

  void compare_records(const std::string& subject, const std::vector<Record>& records) const {
    const auto [found, wanted] = std::ranges::mismatch(records, expected_, {}, record_text);
    if (found == records.end() && wanted == expected_.end()) return;
    throw std::runtime_error(fmt::format(
        "{} has {} records, and {} were expected; after {} that match, it has {} in place of {}", subject,
        records.size(), expected_.size(), found - records.begin(),
        found == records.end() ? "nothing" : fmt::format("{} at offset {}", quote(record_text(*found)), found->offset),
        wanted == expected_.end() ? "nothing" : quote(*wanted)));
  }

  std::vector<std::string> expected_;
  bool committed_ = false;
  bool everywhere_ = false;
};

}  // namespace

std::unique_ptr<Step> expect_lost() {
  return std::make_unique<ExpectCount>("lost", [](Audit& audit) { return audit.report().lost; });
}

std::unique_ptr<Step> expect_duplicated() {
  return std::make_unique<ExpectCount>("duplicated", [](Audit& audit) { return audit.report().duplicated; });
}

std::unique_ptr<Step> expect_records() { return make_step<ExpectRecords>(); }
std::unique_ptr<Step> expect_partition() { return make_step<ExpectPartition>(); }
std::unique_ptr<Step> expect_replica() { return make_step<ExpectReplica>(); }

}  // namespace understudy::scenario
