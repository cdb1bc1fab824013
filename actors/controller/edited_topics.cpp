#include "actors/controller/edited_topics.hpp"

#include <algorithm>
#include <numeric>

#include "actors/controller/forwarded.hpp"
#include "actors/controller/znodes.hpp"
#include "actors/zookeeper/ops.hpp"
#include "actors/zookeeper/report.hpp"
#include "protocol/malformed.hpp"
#include "runtime/sort_unique.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

// As for a request.
constexpr std::size_t added_partitions_max = 10'000;

// The results for one topic, which those of its states follow.
enum Read : std::uint8_t { topic_znode, topic_config, deletion_mark, partition_list, first_state };

constexpr std::string_view deleted = "it was deleted; to delete a topic, create /admin/delete_topics/TOPIC";

std::optional<std::size_t> partition_in(const std::vector<std::string_view>& names) {
  return names.size() > 2 && names[1] == "partitions" ? parse_number<std::size_t>(names[2]) : std::nullopt;
}

// Throws Malformed.
kafka::CreateTopicsRequest request_for(const std::string& name, const ZkResult& znode, const ZkResult& config) {
  kafka::CreateTopicsRequest::Topic topic{name};
  auto record = znodes::parse_topic(znode.data, name);
  for (std::int32_t index = 0; auto& replicas : record.assignment) {
    topic.assignments.push_back({index++, std::move(replicas)});
  }
  if (config.ok()) {
    for (const auto& [key, value] : znodes::parse_config(config.data)) topic.configs.push_back({key, value});
  }
  return {{std::move(topic)}};
}

}  // namespace

void EditedTopics::start(bool newly_elected, std::function<void()> ready) {
  ready_ = std::move(ready);
  const bool takes = at_once_ || newly_elected;
  store_.read({zk::get_children(znodes::topics), zk::get_children(znodes::topic_configs)}, [this, takes](auto& lists) {
    for (const auto& [id, topic] : store_.topics()) {
      Suspect all{std::vector<std::size_t>(topic.states.size()), true, takes, takes};
      std::iota(all.partitions.begin(), all.partitions.end(), 0);
      suspect(topic.name(), all);
    }
    for (const auto& list : lists) {
      for (const auto& name : list.children) suspect(name, {.repairs = true});
    }
    busy_ = false;
    look();
  });
}

void EditedTopics::notice(std::span<const ZkEvent> events) {
  for (const auto& event : events) note(event);
  look();
}

void EditedTopics::note(const ZkEvent& event) {
  Suspect found{.repairs = at_once_, .takes_assignment = at_once_, .takes_settings = at_once_};
  if (const auto rest = znodes::below(znodes::topics, event.path)) {
    const auto names = split(*rest, '/');
    if (!at_once_ && names.size() > 1) return;
    if (const auto index = partition_in(names)) found.partitions = {*index};
    suspect(names.front(), found);
  } else if (const auto name = znodes::below(znodes::topic_configs, event.path)) {
    // Tools write a new topic's settings before its znode.
    if (store_.find_topic(*name) != nullptr) suspect(*name, found);
  } else if (event.kind == ZkEventKind::created && znodes::below(znodes::config_changes, event.path)) {
    store_.read({zk::get_data(event.path)}, [this](const std::vector<ZkResult>& results) {
      const auto topic = znodes::parse_changed_topic(results.front().data);
      if (store_.find_topic(topic) != nullptr) suspect(topic, {.takes_settings = true});
      look();
    });
  }
}

void EditedTopics::suspect(std::string_view name, const Suspect& more) {
  auto& suspect = suspects_[std::string(name)];
  suspect.partitions.insert(suspect.partitions.end(), more.partitions.begin(), more.partitions.end());
  suspect.repairs = suspect.repairs || more.repairs;
  suspect.takes_assignment = suspect.takes_assignment || more.takes_assignment;
  suspect.takes_settings = suspect.takes_settings || more.takes_settings;
}

void EditedTopics::look() {
  if (busy_ || (suspects_.empty() && !ready_)) return;
  busy_ = true;
  const auto revision_of = [this](const std::string& name) {
    const auto* topic = store_.find_topic(name);
    return topic == nullptr ? 0 : topic->revision;
  };
  const auto round = std::make_shared<Suspects>(std::exchange(suspects_, {}));
  std::vector<ZkOp> ops;
  for (auto& [name, suspect] : *round) {
    suspect.revision = revision_of(name);
    auto& partitions = suspect.partitions;
    sort_unique(partitions);
    for (const auto* parent : {znodes::topics, znodes::topic_configs, znodes::topic_deletions}) {
      ops.push_back(zk::get_data(znodes::child(parent, name)));
    }
    ops.push_back(zk::get_children(znodes::partitions_of(name)));
    for (const auto index : partitions) ops.push_back(zk::get_data(znodes::state_of(name, index)));
  }
  store_.read(std::move(ops), [this, round, revision_of](const std::vector<ZkResult>& results) {
    for (Results rest = results; const auto& [name, found] : *round) {
      // If the store has written since, the results say nothing about what it holds now.
      found.revision == revision_of(name) ? judge(name, found, rest) : suspect(name, found);
      rest = rest.subspan(first_state + found.partitions.size());
    }
    act();
  });
}

void EditedTopics::judge(const std::string& name, const Suspect& suspect, Results results) {
  const auto& znode = results[topic_znode];
  const auto& config = results[topic_config];
  auto* topic = store_.find_topic(name);
  if (topic == nullptr) {
    if (znode.ok()) return judge_new_topic(name, znode, config);
    if (!config.ok() || !suspect.repairs) return;
    return put_back(name, zk::remove(znodes::child(znodes::topic_configs, name)), "there is no such topic");
  }
  topic->znode_version = znode.stat.version;
  topic->config_version = config.stat.version;
  const auto& record = topic->record;
  if (znode.ok()) {
    judge_assignment(*topic, znode, suspect.takes_assignment);
  } else if (suspect.repairs) {
    put_back(name, zk::create(znodes::child(znodes::topics, name), znodes::format_topic(record)), deleted);
  }
  if (config.ok() && suspect.takes_settings) judge_settings(*topic, config);
  if (!suspect.repairs) return;
  if (!config.ok()) {
    put_back(name,
             zk::create(znodes::child(znodes::topic_configs, name), znodes::format_config(record.topic.overrides)),
             deleted);
  }
  if (topic->hidden && !results[deletion_mark].ok()) {
    put_back(name, zk::create(znodes::child(znodes::topic_deletions, name)), "the deletion has already begun");
  }
  judge_states(*topic, suspect.partitions, results);
}

// The hand-made znodes give way to the controller's own, in one write.
void EditedTopics::judge_new_topic(const std::string& name, const ZkResult& znode, const ZkResult& config) {
  const auto decide = [this, name, znode, config](Draft& draft) {
    if (store_.find_topic(name) != nullptr) return;
    const auto path = znodes::child(znodes::topics, name);
    store_.repair({.kind = ZkOpKind::remove, .path = path, .version = znode.stat.version});
    if (config.ok()) store_.repair(zk::remove(znodes::child(znodes::topic_configs, name)));
    try {
      const auto result = decide_create_topics(draft, request_for(name, znode, config), 0).topics.front();
      if (result.error_code != ErrorCode::none) throw Malformed(result.error_message.value_or(""));
      tell(name, fmt::format("Took {} as a new topic", path), LogLevel::info);
    } catch (const Malformed& error) {
      tell(name, fmt::format("Removed {}: {}", path, error.what()));
    }
  };
  edits_.push_back({decide, [] {}});
}

void EditedTopics::judge_assignment(StoredTopic& topic, const ZkResult& znode, bool takes_changes) {
  const auto& stored = topic.record;
  if (znode.data == znodes::format_topic(stored)) return;
  const auto name = topic.name();
  const auto id = stored.topic.id;
  // The edit is kept as what it changed, since other partitions may move before its turn.
  std::map<std::size_t, std::vector<NodeId>> changes;
  try {
    auto edited = znodes::parse_topic(znode.data, name);
    const auto before = stored.assignment.size();
    const auto after = edited.assignment.size();
    if (!edited.topic.id.is_zero() && edited.topic.id != id) throw Malformed("a topic's id cannot change");
    if (after < before) throw Malformed("a partition cannot be removed");
    if (after - before > added_partitions_max) throw Malformed("it adds too many partitions at once");
    for (auto index = takes_changes ? 0 : before; index < after; ++index) {
      auto& replicas = edited.assignment[index];
      if (index >= before || replicas != stored.assignment[index]) changes[index] = std::move(replicas);
    }
  } catch (const Malformed& error) {
    if (takes_changes) put_back(name, topic.rewrite_znode(), error.what());
    return;
  }
  if (changes.empty() && !takes_changes) return;

  const auto decide = [this, name, id, changes = std::move(changes)](Draft& draft) {
    const auto* now = draft.image().find_topic(id);
    if (now == nullptr || changes.empty()) return;
    Assignment assignment;
    for (const auto& partition : now->partitions) assignment.push_back(partition.state.replicas);
    assignment.resize(std::max(assignment.size(), changes.rbegin()->first + 1));
    for (const auto& [index, replicas] : changes) assignment[index] = replicas;
    const auto path = znodes::child(znodes::topics, name);
    if (const auto failure = decide_edited_assignment(draft, name, assignment)) {
      tell(name, fmt::format("Put back {}: {}", path, failure.message));
    } else {
      tell(name, fmt::format("Took new replicas for {} partition(s) from {}", changes.size(), path), LogLevel::info);
    }
  };
  const auto done = [this, name, id, version = topic.znode_version] {
    auto* now = store_.find_topic(name);
    if (now != nullptr && now->record.topic.id == id && now->znode_version == version)
      store_.repair(now->rewrite_znode());
  };
  edits_.push_back({decide, done});
}

void EditedTopics::judge_settings(StoredTopic& topic, const ZkResult& config) {
  const auto& info = topic.record.topic;
  if (config.data == znodes::format_config(info.overrides)) return;
  try {
    auto overrides = znodes::parse_config(config.data);
    if (const auto failure = check_topic_overrides(overrides)) throw Malformed(failure.message);
    const auto decide = [this, name = info.name, id = info.id, overrides = std::move(overrides)](Draft& draft) {
      const auto* now = draft.image().find_topic(id);
      if (now == nullptr || now->hidden) return;
      decide_settings(draft, {ResourceType::topic, name, overrides});
      tell(name, "Took new settings from " + znodes::child(znodes::topic_configs, name), LogLevel::info);
    };
    edits_.push_back({decide, [] {}});
  } catch (const Malformed& error) {
    put_back(info.name, topic.rewrite_config(), error.what());
  }
}

void EditedTopics::judge_states(const StoredTopic& topic, const std::vector<std::size_t>& partitions, Results results) {
  const auto& name = topic.name();
  const auto& list = results[partition_list];
  if (!list.ok()) store_.repair(zk::create(znodes::partitions_of(name)));
  std::set<std::string> listed;
  std::size_t count = 0;
  std::string first;
  for (auto next = results.begin() + first_state; const auto index : partitions) {
    const auto& found = *next++;
    if (index >= topic.states.size()) continue;
    const auto& data = topic.states[index].data;
    if (data.empty() || found.data == data) continue;
    if (count++ == 0) {
      listed.insert(list.children.begin(), list.children.end());
      first = fmt::format(
          "{}: {}", znodes::state_of(name, index),
          found.ok() ? "only the controller chooses a leader and an ISR; use `understudy prefer`" : deleted);
    }
    if (!listed.contains(std::to_string(index))) store_.repair(zk::create(znodes::partition_of(name, index)));
    store_.repair({found.ok() ? ZkOpKind::set_data : ZkOpKind::create, znodes::state_of(name, index), data});
  }
  if (count > 0)
    tell(name, fmt::format("Put back {}{}", count > 1 ? fmt::format("{} states, such as ", count) : "", first));
}

void EditedTopics::act() {
  const auto finish = [this] {
    for (const auto& edit : std::exchange(edits_, {})) edit.done();
    store_.send_repairs();
    busy_ = false;
    look();
  };
  store_.send_repairs();
  if (const auto ready = std::exchange(ready_, nullptr)) ready();
  if (edits_.empty()) return finish();
  const auto decide = [this](Draft& draft) {
    for (const auto& edit : edits_) edit.decide(draft);
  };
  controller_.submit(Lane::control, decide, finish);
}

void EditedTopics::put_back(const std::string& name, ZkOp op, std::string_view reason) {
  tell(name, fmt::format("{} {}: {}", op.kind == ZkOpKind::remove ? "Removed" : "Put back", op.path, reason));
  store_.repair(std::move(op));
}

void EditedTopics::tell(const std::string& name, const std::string& text, LogLevel level) {
  report_znode(context_, level, name, text);
}

}  // namespace understudy
