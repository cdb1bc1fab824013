#include "actors/controller/zk_store.hpp"

#include "actors/controller/znodes.hpp"
#include "actors/zookeeper/ops.hpp"
#include "protocol/malformed.hpp"
#include "protocol/topic_name.hpp"
#include "runtime/settings/dynamic.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

// Far below ZooKeeper's limit of 1 MB, so that no request keeps it from its heartbeats for long.
constexpr std::size_t multi_bytes_max = std::size_t{128} << 10;
constexpr std::size_t reads_per_request_max = 2048;

// Runs `parse` on a znode's data, and names the znode if that fails.
auto parse_znode(const ZkResult& result, const auto& path, const auto& parse) {
  try {
    if (!result.ok()) throw Malformed("it is missing");
    return parse(result.data);
  } catch (const Malformed& error) {
    throw Malformed(fmt::format("ZooKeeper's {} cannot be read: {}", printable(path()), printable(error.what())));
  }
}

NodeId broker_named(const std::string& name) {
  const auto id = parse_number<std::int32_t>(name);
  if (!id || *id < 0) throw Malformed("its name is not a broker's id");
  return NodeId{*id};
}

Properties parse_overrides(ResourceType type, const std::string& data) {
  auto overrides = znodes::parse_config(data);
  if (const auto failure = check_stored_overrides(type, overrides)) throw Malformed(failure.message);
  return overrides;
}

// Each is true if it changed anything.
bool set_moves(std::map<std::int32_t, std::vector<NodeId>>& moves, std::int32_t index, const std::vector<NodeId>& to) {
  return to.empty() ? moves.erase(index) > 0 : std::exchange(moves[index], to) != to;
}

bool set_assignment(TopicRecord& topic, const PartitionState& state) {
  const bool adding = set_moves(topic.adding_replicas, state.id.index, state.adding_replicas);
  const bool removing = set_moves(topic.removing_replicas, state.id.index, state.removing_replicas);
  auto& replicas = topic.assignment.at(static_cast<std::size_t>(state.id.index));
  if (replicas == state.replicas) return adding || removing;
  replicas = state.replicas;
  return true;
}

}  // namespace

struct ZkStore::Load {
  Loaded done;
  std::vector<MetadataRecord> records;
  std::vector<TopicRecord> topics;
  std::vector<std::string> deletions;  // Sorted.
};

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

void ZkStore::load(Loaded done) {
  read({zk::get_children(znodes::topics), zk::get_children(znodes::handled_brokers),
        zk::get_children(znodes::topic_deletions), zk::get_data(znodes::producer_id_block),
        zk::exists(znodes::write_chain), zk::get_children(znodes::broker_configs),
        zk::get_children(znodes::group_configs)},
       [this, load = std::make_shared<Load>(Load{std::move(done)})](std::vector<ZkResult>& results) {
         load->deletions = std::move(results[2].children);
         std::ranges::sort(load->deletions);
         if (!results[3].data.empty()) {
           const auto path = [] { return znodes::producer_id_block; };
           load->records.emplace_back(parse_znode(results[3], path, znodes::parse_producer_ids));
         }
         chain_version_ = results[4].stat.version;
         // Answers come in order, so these two are done before the topics are.
         load_settings(load, ResourceType::broker, std::move(results[5].children));
         load_settings(load, ResourceType::group, std::move(results[6].children));
         load_topics(load, results);
       });
}

void ZkStore::load_settings(const std::shared_ptr<Load>& load, ResourceType type, std::vector<std::string> names) {
  const auto* parent = type == ResourceType::broker ? znodes::broker_configs : znodes::group_configs;
  std::vector<ZkOp> ops;
  ops.reserve(names.size());
  for (const auto& name : names) ops.push_back(zk::get_data(znodes::child(parent, name)));
  read(std::move(ops), [this, load, type, parent, names = std::move(names)](std::vector<ZkResult>& results) {
    for (auto next = results.begin(); const auto& name : names) {
      const auto path = [&] { return znodes::child(parent, name); };
      load->records.emplace_back(parse_znode(*next++, path, [&](const std::string& data) {
        return SettingsRecord{{type, znodes::parse_config_name(name), parse_overrides(type, data)}};
      }));
      config_paths_.insert(path());
    }
  });
}

void ZkStore::load_topics(const std::shared_ptr<Load>& load, const std::vector<ZkResult>& listings) {
  const auto& names = listings[0].children;
  const auto& brokers = listings[1].children;
  std::vector<ZkOp> ops;
  for (const auto& name : names) {
    ops.push_back(zk::get_data(znodes::child(znodes::topics, name)));
    ops.push_back(zk::get_data(znodes::child(znodes::topic_configs, name)));
  }
  for (const auto& broker : brokers) ops.push_back(zk::get_data(znodes::child(znodes::handled_brokers, broker)));

  read(std::move(ops), [this, load, names, brokers](std::vector<ZkResult>& results) {
    auto next = results.begin();
    const auto take = [&next](const char* parent, const std::string& name, const auto& parse) {
      const auto path = [&] { return znodes::child(parent, name); };
      return parse_znode(*next++, path, parse);
    };
    for (const auto& name : names) {
      auto record = take(znodes::topics, name, [&](const std::string& data) {
        if (const auto failure = check_topic_name(name)) throw Malformed(failure.message);
        auto parsed = znodes::parse_topic(data, name);
        if (topics_.contains(parsed.topic.id)) throw Malformed("another topic has its id");
        return parsed;
      });
      record.topic.overrides = take(znodes::topic_configs, name,
                                    [](const std::string& data) { return parse_overrides(ResourceType::topic, data); });
      topics_[record.topic.id] = {name, std::vector<bool>(record.assignment.size()), record};
      load->topics.push_back(std::move(record));
    }
    RegistrationsHandledRecord handled;
    for (const auto& name : brokers) {
      const auto parse = [&name](const std::string& data) { return znodes::parse_handled(data, broker_named(name)); };
      handled_brokers_.insert(handled.registrations.emplace_back(take(znodes::handled_brokers, name, parse)).broker);
    }
    load->records.emplace_back(std::move(handled));
    load_states(load);
  });
}

void ZkStore::load_states(const std::shared_ptr<Load>& load) {
  std::vector<ZkOp> ops;
  for (const auto& record : load->topics) {
    for (std::size_t index = 0; index < record.assignment.size(); ++index) {
      ops.push_back(zk::get_data(znodes::state_of(record.topic.name, index)));
    }
  }
  read(std::move(ops), [this, load](std::vector<ZkResult>& results) {
    auto next = results.begin();
    for (const auto& record : load->topics) {
      const auto& info = record.topic;
      auto& stored = topics_.at(info.id);
      load->records.emplace_back(record);
      for (std::size_t index = 0; index < record.assignment.size(); ++index) {
        const auto& result = *next++;
        if (!result.ok()) continue;
        stored.has_state[index] = true;
        const auto path = [&] { return znodes::state_of(info.name, index); };
        load->records.emplace_back(parse_znode(result, path, [&](const std::string& data) {
          auto known = assigned_state(record, index);
          known.partition_epoch = PartitionEpoch{result.stat.version};
          return znodes::parse_state(data, std::move(known));
        }));
      }
      if (std::ranges::binary_search(load->deletions, info.name)) {
        load->records.emplace_back(DeleteTopicRecord{info.id});
      }
    }
    load->done(load->records);
  });
}

void ZkStore::read_brokers(BrokersRead done) {
  calls_.call({{zk::watching(zk::get_children(znodes::broker_ids))}}, [this, done = std::move(done)](auto& listing) {
    const auto& names = listing.front().children;
    std::vector<ZkOp> ops;
    ops.reserve(names.size());
    for (const auto& name : names) ops.push_back(zk::get_data(znodes::child(znodes::broker_ids, name)));
    // Even an empty request goes out, so that a later list never overtakes an earlier one.
    calls_.call({std::move(ops)}, [this, done, names](std::vector<ZkResult>& results) {
      std::vector<BrokerRegistration> brokers;
      for (std::size_t index = 0; index < names.size(); ++index) {
        const auto& result = results[index];
        if (!result.ok()) continue;
        try {
          brokers.push_back(
              znodes::parse_broker(result.data, broker_named(names[index]), BrokerEpoch{result.stat.czxid}));
        } catch (const Malformed& error) {
          context_.log(LogLevel::warning, "Ignoring {}/{}: {}", znodes::broker_ids, printable(names[index]),
                       printable(error.what()));
        }
      }
      done(std::move(brokers));
    });
  });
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

// The operations of one call share a multi.
template <class... Ops>
void ZkStore::add_together(Ops... ops) {
  if (multi_bytes_ >= multi_bytes_max) send_multi();
  if (multi_.empty()) {
    multi_.push_back(zk::check(znodes::controller_epoch, epoch_version_));
    // Multis are pipelined, so without the chain one could succeed after an earlier one failed.
    multi_.push_back(zk::set_data(znodes::write_chain, {}, chain_version_++));
  }
  multi_bytes_ += ((ops.path.size() + ops.data.size()) + ...);
  (multi_.push_back(std::move(ops)), ...);
}

void ZkStore::add(const RegistrationsHandledRecord& record) {
  for (const auto& handled : record.registrations) {
    const auto kind = handled_brokers_.insert(handled.broker).second ? ZkOpKind::create : ZkOpKind::set_data;
    add_together(ZkOp{kind, znodes::child(znodes::handled_brokers, handled.broker), znodes::format_handled(handled)});
  }
}

void ZkStore::add(const TopicRecord& record) {
  const auto& name = record.topic.name;
  topics_[record.topic.id] = {name, std::vector<bool>(record.assignment.size()), record};
  add_together(zk::create(znodes::child(znodes::topic_configs, name), znodes::format_config(record.topic.overrides)),
               zk::create(znodes::child(znodes::topics, name), znodes::format_topic(record)),
               zk::create(znodes::partitions_of(name)));
}

void ZkStore::add(const TopicGrownRecord& record) {
  auto& topic = topics_.at(record.topic);
  topic.has_state.resize(record.assignment.size());
  topic.znode.assignment = record.assignment;
  reassigned_.insert(record.topic);
  add_assignments();
}

void ZkStore::add_assignments() {
  for (const auto& id : std::exchange(reassigned_, {})) {
    const auto& topic = topics_.at(id);
    add_together(zk::set_data(znodes::child(znodes::topics, topic.name), znodes::format_topic(topic.znode)));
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

void ZkStore::add(const SettingsRecord& record) {
  const auto& [type, name, overrides] = record.resource;
  auto path = znodes::config_of(type, name);
  if (type != ResourceType::topic && overrides.empty()) {
    if (config_paths_.erase(path) > 0) add_together(zk::remove(std::move(path)));
    return;
  }
  const bool is_new = type != ResourceType::topic && config_paths_.insert(path).second;
  add_together(ZkOp{is_new ? ZkOpKind::create : ZkOpKind::set_data, std::move(path), znodes::format_config(overrides)});
}

void ZkStore::add(const PartitionRecord& record) {
  auto& topic = topics_.at(record.state.id.topic);
  const auto index = static_cast<std::size_t>(record.state.id.index);
  auto path = znodes::state_of(topic.name, index);
  auto data = znodes::format_state(record, epoch_);
  if (set_assignment(topic.znode, record.state)) reassigned_.insert(record.state.id.topic);
  if (topic.has_state[index]) {
    return add_together(zk::set_data(std::move(path), std::move(data), raw(record.state.partition_epoch) - 1));
  }
  topic.has_state[index] = true;
  add_together(zk::create(znodes::partition_of(topic.name, index)), zk::create(std::move(path), std::move(data)));
}

void ZkStore::add(const DeleteTopicRecord& record) {
  if (record.marked) return;
  add_together(zk::create(znodes::child(znodes::topic_deletions, topics_.at(record.topic).name)));
}

// The mark under /admin goes last, so a topic that is half removed stays hidden.
void ZkStore::add(const RemoveTopicRecord& record) {
  const auto topic = std::move(topics_.extract(record.topic).mapped());
  for (std::size_t index = 0; index < topic.has_state.size(); ++index) {
    if (!topic.has_state[index]) continue;
    add_together(zk::remove(znodes::state_of(topic.name, index)), zk::remove(znodes::partition_of(topic.name, index)));
  }
  add_together(zk::remove(znodes::partitions_of(topic.name)), zk::remove(znodes::child(znodes::topics, topic.name)),
               zk::remove(znodes::child(znodes::topic_configs, topic.name)),
               zk::remove(znodes::child(znodes::topic_deletions, topic.name)));
}

void ZkStore::add(const ProducerIdsRecord& record) {
  add_together(zk::set_data(znodes::producer_id_block, znodes::format_producer_ids(record)));
}

void ZkStore::send_multi() {
  if (multi_.empty()) return;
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
