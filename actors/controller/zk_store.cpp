#include "actors/controller/zk_store.hpp"

#include <algorithm>

#include "actors/controller/znodes.hpp"
#include "actors/zookeeper/ops.hpp"
#include "protocol/malformed.hpp"

namespace understudy {
namespace {

// Far below ZooKeeper's limit of 1 MB, so that no request keeps it from its heartbeats for long.
constexpr std::size_t multi_bytes_max = std::size_t{128} << 10;
constexpr std::size_t reads_per_request_max = 2048;

std::size_t hash_of(ZkEventKind kind, const std::string& path) { return std::hash<std::string>()(path) + raw(kind); }

ZkEventKind event_of(ZkOpKind write) {
  if (write == ZkOpKind::set_data) return ZkEventKind::data_changed;
  return write == ZkOpKind::create ? ZkEventKind::created : ZkEventKind::deleted;
}

}  // namespace

ZkStore::ZkStore(Context& context, std::uint32_t series, ControllerEpoch epoch, std::int32_t epoch_version)
    : context_(context),
      calls_(context, series, [this] { failure_ = {Failure::Kind::connection_lost}; }),
      epoch_(epoch),
      epoch_version_(epoch_version) {}

void ZkStore::answer(Tag tag, SessionAnswer& answer) {
  try {
    calls_.answer(tag, answer);
  } catch (const Malformed& error) {
    failure_ = {Failure::Kind::unreadable, error.what()};
  }
}

bool ZkStore::is_own(const ZkEvent& event) {
  if (own_events_.empty() || own_events_.front() != hash_of(event.kind, event.path)) return false;
  own_events_.pop_front();
  return true;
}

void ZkStore::read(std::vector<ZkOp> ops, SessionCalls::Callback done) {
  const auto all = std::make_shared<std::vector<ZkResult>>();
  // Even an empty read waits its turn, unless nothing is ahead of it.
  if (ops.empty() && reads_under_way_ == 0) return done(*all);
  const auto finish = std::make_shared<SessionCalls::Callback>(std::move(done));
  ++reads_under_way_;
  std::span rest(ops);
  do {
    const auto part = rest.first(std::min(rest.size(), reads_per_request_max));
    rest = rest.subspan(part.size());
    calls_.call({{std::move_iterator(part.begin()), std::move_iterator(part.end())}},
                [this, all, finish, last = rest.empty()](std::vector<ZkResult>& results) {
                  std::ranges::move(results, std::back_inserter(*all));
                  if (!last) return;
                  --reads_under_way_;
                  (*finish)(*all);
                });
  } while (!rest.empty());
}

void ZkStore::try_write(ZkOp op, std::function<void(bool written)> done) {
  calls_.call({{zk::check(znodes::controller_epoch, epoch_version_), std::move(op)}, true},
              [this, done = std::move(done)](const std::vector<ZkResult>& results) {
                if (results.front().ok()) return done(results.back().ok());
                failure_ = {Failure::Kind::deposed};
              });
}

void ZkStore::repair(ZkOp op) { add_together(std::move(op)); }

StoredTopic* ZkStore::find_topic(std::string_view name) {
  const auto id = topic_ids_.find(name);
  return id == topic_ids_.end() ? nullptr : &topics_.at(id->second);
}

StoredTopic& ZkStore::keep(StoredTopic topic) {
  const auto id = topic.record.topic.id;
  if (topics_.contains(id)) throw Malformed("another topic has its id");
  topic_ids_[topic.name()] = id;
  topics_[id] = std::move(topic);
  return revise(id);
}

StoredTopic& ZkStore::revise(const TopicId& id) {
  auto& topic = topics_.at(id);
  topic.revision = ++last_revision_;
  return topic;
}

void ZkStore::write(std::span<const MetadataRecord> records, std::function<void()> durable) {
  for (const auto& record : records) {
    if (!std::holds_alternative<PartitionRecord>(record)) add_assignments();
    std::visit([this](const auto& held) { add(held); }, record);
  }
  add_assignments();
  send_multi();
  waiting_.emplace_back(multis_sent_, std::move(durable));
  report_durable();
}

// What is pushed after this shares a multi, until the next call.
void ZkStore::make_room() {
  if (multi_bytes_ >= multi_bytes_max) send_multi();
  if (!multi_.empty()) return;
  multi_.push_back(zk::check(znodes::controller_epoch, epoch_version_));
  // Multis are pipelined, so without the chain one could succeed after an earlier one failed.
  multi_.push_back(zk::set_data(znodes::write_chain, {}, chain_version_++));
}

void ZkStore::push(ZkOp op) {
  if (znodes::is_editable(op.path)) own_events_.push_back(hash_of(event_of(op.kind), op.path));
  multi_bytes_ += op.path.size() + op.data.size();
  multi_.push_back(std::move(op));
}

template <class... Ops>
void ZkStore::add_together(Ops... ops) {
  make_room();
  (push(std::move(ops)), ...);
}

void ZkStore::add_assignments() {
  for (const auto& id : std::exchange(reassigned_, {})) {
    auto& topic = revise(id);
    add_together(topic.rewrite_znode(), topic.write_copy());
  }
}

void ZkStore::add_pages() {
  for (const auto& [id, page] : std::exchange(stale_pages_, {})) push(topics_.at(id).write_page(page));
}

void ZkStore::add(const RegistrationsHandledRecord& record) {
  for (const auto& handled : record.registrations) {
    const auto kind = handled_brokers_.insert(handled.broker).second ? ZkOpKind::create : ZkOpKind::set_data;
    add_together(ZkOp{kind, znodes::child(znodes::handled_brokers, handled.broker), znodes::format_handled(handled)});
  }
}

void ZkStore::add(const BrokerForgottenRecord& record) {
  handled_brokers_.erase(record.broker);
  add_together(zk::remove(znodes::child(znodes::handled_brokers, record.broker)));
}

// Every multi starts with this check, and one that holds nothing else costs ZooKeeper no write.
void ZkStore::add(const NoOpRecord& /*record*/) {
  if (!multi_.empty()) return;
  multi_.push_back(zk::check(znodes::controller_epoch, epoch_version_));
  send_multi();
}

void ZkStore::add(const TopicRecord& record) {
  const auto& name = record.topic.name;
  auto& topic = keep({record});
  topic.fit();
  add_together(zk::create(znodes::child(znodes::topic_configs, name), znodes::format_config(record.topic.overrides)),
               zk::create(znodes::child(znodes::topics, name), znodes::format_topic(record)),
               zk::create(znodes::partitions_of(name)), topic.write_copy(ZkOpKind::create));
}

void ZkStore::add(const TopicGrownRecord& record) {
  auto& topic = topics_.at(record.topic);
  topic.record.assignment = record.assignment;
  topic.fit();
  reassigned_.insert(record.topic);
  add_assignments();
}

void ZkStore::add(const SettingsRecord& record) {
  const auto& [type, name, overrides] = record.resource;
  if (type == ResourceType::topic) {
    auto& topic = revise(topic_ids_.at(name));
    topic.record.topic.overrides = overrides;
    return add_together(topic.rewrite_config(), topic.write_copy());
  }
  auto path = znodes::config_of(type, name);
  if (overrides.empty()) {
    if (config_paths_.erase(path) > 0) add_together(zk::remove(std::move(path)));
    return;
  }
  const auto kind = config_paths_.insert(path).second ? ZkOpKind::create : ZkOpKind::set_data;
  add_together(ZkOp{kind, std::move(path), znodes::format_config(overrides)});
}

// No version is checked: the epoch and the chain fence other controllers, and anyone else's state is to be overwritten.
void ZkStore::add(const PartitionRecord& record) {
  make_room();
  const auto& id = record.state.id;
  auto& topic = revise(id.topic);
  const auto index = static_cast<std::size_t>(id.index);
  auto& state = topic.states.at(index);
  const bool is_new = state.data.empty();
  state = {znodes::format_state(record, epoch_), record.state.partition_epoch};
  if (is_new) push(zk::create(znodes::partition_of(topic.name(), index)));
  push({is_new ? ZkOpKind::create : ZkOpKind::set_data, znodes::state_of(topic.name(), index), state.data});
  if (stale_pages_.emplace(id.topic, index / StoredTopic::states_per_page).second) {
    multi_bytes_ += state.data.size() * std::min(topic.states.size(), StoredTopic::states_per_page);
  }
  if (topic.set_assignment(record.state)) reassigned_.insert(id.topic);
}

void ZkStore::add(const DeleteTopicRecord& record) {
  auto& topic = revise(record.topic);
  topic.hidden = true;
  add_together(topic.write_copy());
  if (!record.marked) push(zk::create(znodes::child(znodes::topic_deletions, topic.name())));
}

// The copy goes last, so a topic that is half removed stays hidden.
void ZkStore::add(const RemoveTopicRecord& record) {
  add_pages();
  const auto topic = std::move(topics_.extract(record.topic).mapped());
  const auto& name = topic.name();
  topic_ids_.erase(name);
  for (std::size_t index = 0; index < topic.states.size(); ++index) {
    const auto page = index / StoredTopic::states_per_page;
    if (index % StoredTopic::states_per_page == 0 && topic.has_page[page])
      add_together(zk::remove(topic.page_path(page)));
    if (topic.states[index].data.empty()) continue;
    push(zk::remove(znodes::state_of(name, index)));
    push(zk::remove(znodes::partition_of(name, index)));
  }
  add_together(zk::remove(znodes::partitions_of(name)), zk::remove(znodes::child(znodes::topics, name)),
               zk::remove(znodes::child(znodes::topic_configs, name)),
               zk::remove(znodes::child(znodes::topic_deletions, name)),
               zk::remove(znodes::child(znodes::topic_copies, name)));
}

void ZkStore::add(const ProducerIdsRecord& record) {
  add_together(zk::set_data(znodes::producer_id_block, znodes::format_producer_ids(record)));
}

void ZkStore::send_multi() {
  if (multi_.empty()) return;
  add_pages();
  ++multis_sent_;
  multi_bytes_ = 0;
  calls_.call({std::exchange(multi_, {}), true}, [this](const auto& results) { on_written(results); });
}

void ZkStore::on_written(const std::vector<ZkResult>& results) {
  const auto failed = std::ranges::find_if_not(results, &ZkResult::ok);
  if (failed == results.end()) {
    ++multis_written_;
    return report_durable();
  }
  failure_ = {failed == results.begin() ? Failure::Kind::deposed : Failure::Kind::conflict,
              fmt::format("ZooKeeper refused a write with error {}", int{raw(failed->error)})};
}

void ZkStore::report_durable() {
  while (!waiting_.empty() && waiting_.front().first <= multis_written_) {
    const auto durable = std::move(waiting_.front().second);
    waiting_.pop_front();
    durable();
  }
}

}  // namespace understudy
