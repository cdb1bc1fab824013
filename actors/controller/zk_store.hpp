// The controller's metadata in ZooKeeper, for one term of office: it loads records from znodes (zk_load.cpp), and turns
// new ones into conditional writes.
#pragma once

#include <deque>
#include <optional>
#include <set>

#include "actors/controller/active.hpp"
#include "actors/controller/shared_session.hpp"
#include "actors/controller/stored_topic.hpp"

namespace understudy {

class ZkStore final : public MetadataStore {
 public:
  struct Failure {
    enum class Kind : std::uint8_t { connection_lost, deposed, conflict, unreadable };
    Kind kind;
    std::string detail;
  };

  using Loaded = std::function<void(const std::vector<MetadataRecord>&)>;
  using BrokersRead = std::function<void(std::vector<BrokerRegistration>)>;

  // `epoch_version` is that of /controller_epoch, which guards every write.
  ZkStore(Context& context, std::uint32_t series, ControllerEpoch epoch, std::int32_t epoch_version);

  // Once, before any write. It sets a recursive watch on each of znodes::editable, which the owner must remove.
  void load(Loaded done);
  // Also watches /brokers/ids.
  void read_brokers(BrokersRead done);
  void write(std::span<const MetadataRecord> records, std::function<void()> durable) override;

  // The owner must look at `failure` after each answer, and destroy a store that has one.
  void answer(Tag tag, SessionAnswer& answer);
  [[nodiscard]] const std::optional<Failure>& failure() const { return failure_; }

  // The rest is for those who follow what others write.

  // Must see each event, in order. After someone else's write, it is false for at least one event on that path.
  [[nodiscard]] bool is_own(const ZkEvent& event);
  // They see every write made so far.
  void read(std::vector<ZkOp> ops, SessionCalls::Callback done);
  // Only losing office makes its failure the store's. Its event is not `is_own`.
  void try_write(ZkOp op, std::function<void(bool written)> done);
  // It goes out with the next write, or with `send_repairs`.
  void repair(ZkOp op);
  void send_repairs() { send_multi(); }
  [[nodiscard]] StoredTopic* find_topic(std::string_view name);
  [[nodiscard]] const std::map<TopicId, StoredTopic>& topics() const { return topics_; }

 private:
  struct Load;

  void load_settings(const std::shared_ptr<Load>& load, ResourceType type, std::vector<std::string> names);
  void load_handled(const std::shared_ptr<Load>& load, std::vector<std::string> names);
  void load_copies(const std::shared_ptr<Load>& load, std::vector<std::string> names);
  void import_topics(const std::shared_ptr<Load>& load, std::vector<std::string> names);
  void load_states(const std::shared_ptr<Load>& load);
  StoredTopic& keep(StoredTopic topic);

  // ZooKeeper holds these only as ephemeral znodes, as a deletion that is not finished, or not at all.
  void add(const BrokerStoppingRecord& /*record*/) {}
  void add(const LiveBrokersRecord& /*record*/) {}
  void add(const ReplicasDeletedRecord& /*record*/) {}
  void add(const ClusterIdRecord& /*record*/) {}
  void add(const RegistrationsHandledRecord& record);
  void add(const TopicRecord& record);
  void add(const PartitionRecord& record);
  void add(const DeleteTopicRecord& record);
  void add(const RemoveTopicRecord& record);
  void add(const ProducerIdsRecord& record);
  void add(const TopicGrownRecord& record);
  void add(const SettingsRecord& record);
  void add(const BrokerForgottenRecord& record);
  void add(const NoOpRecord& record);
  StoredTopic& revise(const TopicId& id);
  void add_assignments();
  void add_pages();
  void make_room();
  void push(ZkOp op);
  template <class... Ops>
  void add_together(Ops... ops);
  void send_multi();
  void on_written(const std::vector<ZkResult>& results);
  void report_durable();

  Context& context_;
  SessionCalls calls_;
  ControllerEpoch epoch_;
  std::int32_t epoch_version_;
  std::optional<Failure> failure_;

  std::map<TopicId, StoredTopic> topics_;
  std::map<std::string, TopicId, std::less<>> topic_ids_;
  std::uint64_t last_revision_ = 0;
  std::set<TopicId> reassigned_;  // Each one's znode is written once, however many of its partitions moved.
  std::set<std::pair<TopicId, std::size_t>> stale_pages_;  // They go in the multi that holds their states.
  std::set<NodeId> handled_brokers_;
  std::set<std::string> config_paths_;  // Of brokers and groups.

  std::size_t reads_under_way_ = 0;
  std::int32_t chain_version_ = 0;
  std::vector<ZkOp> multi_;
  std::size_t multi_bytes_ = 0;
  std::deque<std::size_t> own_events_;  // Hashes of those still to come.
  std::uint64_t multis_sent_ = 0;
  std::uint64_t multis_written_ = 0;
  std::deque<std::pair<std::uint64_t, std::function<void()>>> waiting_;  // Each until that many multis are written.
};

}  // namespace understudy
