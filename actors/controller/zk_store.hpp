// The controller's metadata in ZooKeeper, for one term of office: it loads records from Kafka's znodes, and turns new
// ones into conditional writes.
#pragma once

#include <deque>
#include <optional>
#include <set>

#include "actors/controller/active.hpp"
#include "actors/controller/shared_session.hpp"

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

  // Once, before any write.
  void load(Loaded done);
  // Also watches /brokers/ids.
  void read_brokers(BrokersRead done);
  void write(std::span<const MetadataRecord> records, std::function<void()> durable) override;

  // The owner must look at `failure` after each answer, and destroy a store that has one.
  void answer(Tag tag, SessionAnswer& answer);
  [[nodiscard]] const std::optional<Failure>& failure() const { return failure_; }

 private:
  struct StoredTopic {
    std::string name;
    std::vector<bool> has_state;
    TopicRecord znode;  // What its znode holds, once `reassigned_` has been written.
  };

  struct Load;

  void read(std::vector<ZkOp> ops, SessionCalls::Callback done);
  void load_settings(const std::shared_ptr<Load>& load, ResourceType type, std::vector<std::string> names);
  void load_topics(const std::shared_ptr<Load>& load, const std::vector<ZkResult>& listings);
  void load_states(const std::shared_ptr<Load>& load);

  // ZooKeeper holds these only as ephemeral znodes, as a deletion that is not finished, or not at all.
  void add(const BrokerStoppingRecord& /*record*/) {}
  void add(const LiveBrokersRecord& /*record*/) {}
  void add(const ReplicasDeletedRecord& /*record*/) {}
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
  void add_assignments();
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
  std::set<TopicId> reassigned_;  // Each one's znode is written once, however many of its partitions moved.
  std::set<NodeId> handled_brokers_;
  std::set<std::string> config_paths_;  // Of brokers and groups.

  std::size_t reads_under_way_ = 0;
  std::int32_t chain_version_ = 0;
  std::vector<ZkOp> multi_;
  std::size_t multi_bytes_ = 0;
  std::uint64_t multis_sent_ = 0;
  std::uint64_t multis_written_ = 0;
  std::deque<std::pair<std::uint64_t, std::function<void()>>> waiting_;  // Each until that many multis are written.
};

}  // namespace understudy
