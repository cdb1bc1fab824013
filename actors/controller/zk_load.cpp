// How a ZkStore reads the metadata. Answers come in the order of the reads, so the last read's callback ends the load.
#include <algorithm>

#include "actors/controller/zk_store.hpp"
#include "actors/controller/znodes.hpp"
#include "actors/zookeeper/ops.hpp"
#include "protocol/malformed.hpp"
#include "runtime/settings/dynamic.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

// Runs `parse`, and names the znode if that fails.
auto parse_znode(std::string_view parent, std::string_view name, const auto& parse) {
  try {
    return parse();
  } catch (const Malformed& error) {
    const auto path = name.empty() ? std::string(parent) : znodes::child(parent, name);
    throw Malformed(fmt::format("ZooKeeper's {} cannot be read: {}", printable(path), printable(error.what())));
  }
}

NodeId broker_named(const std::string& name) {
  const auto id = parse_number<std::int32_t>(name);
  if (!id || *id < 0) throw Malformed("its name is not a broker's id");
  return NodeId{*id};
}

std::vector<ZkOp> reads_of(const char* parent, const std::vector<std::string>& names) {
  std::vector<ZkOp> ops;
  ops.reserve(names.size());
  for (const auto& name : names) ops.push_back(zk::get_data(znodes::child(parent, name)));
  return ops;
}

}  // namespace

struct ZkStore::Load {
  Loaded done;
  std::vector<MetadataRecord> records;
  std::set<TopicId> imported;
};

void ZkStore::load(Loaded done) {
  auto ops = znodes::create_skeleton();
  for (const auto* root : znodes::editable) ops.push_back(zk::watch_subtree(root));
  read(std::move(ops), [](const auto& /*results*/) {});
  read({zk::get_data(znodes::producer_id_block), zk::exists(znodes::write_chain),
        zk::get_children(znodes::broker_configs), zk::get_children(znodes::group_configs),
        zk::get_children(znodes::handled_brokers), zk::get_children(znodes::topic_copies),
        zk::get_children(znodes::topics), zk::get_children(znodes::access)},
       [this, load = std::make_shared<Load>(Load{std::move(done)})](std::vector<ZkResult>& results) {
         if (const auto& block = results[0].data; !block.empty()) {
           load->records.emplace_back(
               parse_znode(znodes::producer_id_block, {}, [&block] { return znodes::parse_producer_ids(block); }));
         }
         chain_version_ = results[1].stat.version;
         load_settings(load, ResourceType::broker, std::move(results[2].children));
         load_settings(load, ResourceType::group, std::move(results[3].children));
         load_settings(load, ResourceType::access, std::move(results[7].children));
         load_handled(load, std::move(results[4].children));
         auto& copied = results[5].children;
         std::ranges::sort(copied);
         auto& others = results[6].children;
         std::erase_if(others, [&copied](const std::string& name) { return std::ranges::binary_search(copied, name); });
         import_topics(load, std::move(others));
         load_copies(load, std::move(copied));
       });
}

void ZkStore::load_settings(const std::shared_ptr<Load>& load, ResourceType type, std::vector<std::string> names) {
  const auto* parent = znodes::configs_of(type);
  auto ops = reads_of(parent, names);
  read(std::move(ops), [this, load, type, parent, names = std::move(names)](std::vector<ZkResult>& results) {
    for (auto next = results.begin(); const auto& name : names) {
      load->records.emplace_back(parse_znode(parent, name, [&] {
        auto overrides = znodes::parse_config(next++->data);
        if (const auto failure = check_stored_overrides(type, overrides)) throw Malformed(failure.message);
        return SettingsRecord{{type, znodes::parse_config_name(name), std::move(overrides)}};
      }));
      config_paths_.insert(znodes::child(parent, name));
    }
  });
}

void ZkStore::load_handled(const std::shared_ptr<Load>& load, std::vector<std::string> names) {
  auto ops = reads_of(znodes::handled_brokers, names);
  read(std::move(ops), [this, load, names = std::move(names)](std::vector<ZkResult>& results) {
    RegistrationsHandledRecord handled;
    for (auto next = results.begin(); const auto& name : names) {
      handled.registrations.push_back(parse_znode(
          znodes::handled_brokers, name, [&] { return znodes::parse_handled(next++->data, broker_named(name)); }));
      handled_brokers_.insert(handled.registrations.back().broker);
    }
    load->records.emplace_back(std::move(handled));
  });
}

// A topic that has partitions but no copy was stored by a controller that kept none. One with neither is hand-made.
void ZkStore::import_topics(const std::shared_ptr<Load>& load, std::vector<std::string> names) {
  std::vector<ZkOp> ops;
  for (const auto& name : names) {
    for (const auto* parent : {znodes::topics, znodes::topic_configs, znodes::topic_deletions}) {
      ops.push_back(zk::get_data(znodes::child(parent, name)));
    }
  }
  read(std::move(ops), [this, load, names = std::move(names)](std::vector<ZkResult>& results) {
    for (auto next = results.begin(); const auto& name : names) {
      const auto& znode = *next++;
      const auto& config = *next++;
      const bool marked = next++->ok();
      if (znode.stat.child_count == 0) continue;
      parse_znode(znodes::topics, name, [&] {
        auto& topic = keep(StoredTopic::parse_copy(znode.data + '\n' + config.data, name));
        topic.hidden = marked;
        load->imported.insert(topic.record.topic.id);
      });
    }
  });
}

void ZkStore::load_copies(const std::shared_ptr<Load>& load, std::vector<std::string> names) {
  auto ops = reads_of(znodes::topic_copies, names);
  read(std::move(ops), [this, load, names = std::move(names)](std::vector<ZkResult>& results) {
    for (auto next = results.begin(); const auto& name : names) {
      parse_znode(znodes::topic_copies, name, [&] { keep(StoredTopic::parse_copy(next++->data, name)); });
    }
    load_states(load);
  });
}

void ZkStore::load_states(const std::shared_ptr<Load>& load) {
  std::vector<ZkOp> ops;
  for (const auto& [id, topic] : topics_) {
    const bool imported = load->imported.contains(id);
    for (std::size_t index = 0; index < (imported ? topic.states.size() : topic.has_page.size()); ++index) {
      ops.push_back(zk::get_data(imported ? znodes::state_of(topic.name(), index) : topic.page_path(index)));
    }
  }
  read(std::move(ops), [this, load](std::vector<ZkResult>& results) {
    for (auto next = results.begin(); auto& entry : topics_) {
      auto& topic = entry.second;
      const bool imported = load->imported.contains(entry.first);
      parse_znode(imported ? znodes::topics : znodes::topic_copies, topic.name(), [&] {
        for (std::size_t index = 0; index < (imported ? topic.states.size() : topic.has_page.size()); ++index, ++next) {
          if (imported) topic.states[index] = {std::move(next->data), PartitionEpoch{next->stat.version}};
          if (!imported && next->ok()) topic.parse_page(next->data, index);
        }
        topic.add_records_to(load->records);
      });
      if (!imported) continue;
      make_room();
      push(topic.write_copy(ZkOpKind::create));
      for (std::size_t page = 0; page < topic.has_page.size(); ++page) push(topic.write_page(page));
    }
    send_multi();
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

}  // namespace understudy
