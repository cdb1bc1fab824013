// A copy has a line for the topic's znode, one for its settings, and a third once it is being deleted. A page has a
// line for each partition: its partition epoch, a space, and its state znode.
#include "actors/controller/stored_topic.hpp"

#include <algorithm>
#include <utility>

#include "actors/controller/image.hpp"
#include "actors/controller/znodes.hpp"
#include "actors/zookeeper/ops.hpp"
#include "protocol/malformed.hpp"
#include "protocol/topic_name.hpp"
#include "runtime/settings/dynamic.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

// True if it changed anything.
bool set_moves(std::map<std::int32_t, std::vector<NodeId>>& moves, std::int32_t index, const std::vector<NodeId>& to) {
  return to.empty() ? moves.erase(index) > 0 : std::exchange(moves[index], to) != to;
}

}  // namespace

void StoredTopic::fit() {
  states.resize(record.assignment.size());
  has_page.resize((states.size() + states_per_page - 1) / states_per_page);
}

bool StoredTopic::set_assignment(const PartitionState& state) {
  const bool adding = set_moves(record.adding_replicas, state.id.index, state.adding_replicas);
  const bool removing = set_moves(record.removing_replicas, state.id.index, state.removing_replicas);
  auto& replicas = record.assignment.at(static_cast<std::size_t>(state.id.index));
  if (replicas == state.replicas) return adding || removing;
  replicas = state.replicas;
  return true;
}

ZkOp StoredTopic::rewrite_znode() {
  return zk::set_data(znodes::child(znodes::topics, name()), znodes::format_topic(record), znode_version++);
}

ZkOp StoredTopic::rewrite_config() {
  return zk::set_data(znodes::child(znodes::topic_configs, name()), znodes::format_config(record.topic.overrides),
                      config_version++);
}

ZkOp StoredTopic::write_copy(ZkOpKind kind) const {
  return {kind, znodes::child(znodes::topic_copies, name()),
          znodes::format_topic(record) + '\n' + znodes::format_config(record.topic.overrides) +
              (hidden ? "\ndeleted" : "")};
}

ZkOp StoredTopic::write_page(std::size_t page) {
  ZkOp op{has_page[page] ? ZkOpKind::set_data : ZkOpKind::create, page_path(page)};
  has_page[page] = true;
  const auto first = page * states_per_page;
  for (const auto& state : std::span(states).subspan(first, std::min(states_per_page, states.size() - first))) {
    op.data.append(std::to_string(raw(state.epoch))).append(" ").append(state.data).append("\n");
  }
  return op;
}

std::string StoredTopic::page_path(std::size_t page) const {
  return znodes::child(znodes::child(znodes::topic_copies, name()), std::to_string(page));
}

StoredTopic StoredTopic::parse_copy(std::string_view data, std::string name) {
  if (const auto failure = check_topic_name(name)) throw Malformed(failure.message);
  const auto lines = split(data, '\n');
  if (lines.size() < 2) throw Malformed("it has no settings");
  StoredTopic topic{znodes::parse_topic(lines[0], std::move(name)), lines.size() > 2};
  auto& info = topic.record.topic;
  if (info.id.is_zero()) throw Malformed("it has no topic_id");
  info.overrides = znodes::parse_config(lines[1]);
  if (const auto failure = check_stored_overrides(ResourceType::topic, info.overrides))
    throw Malformed(failure.message);
  topic.fit();
  return topic;
}

void StoredTopic::parse_page(std::string_view data, std::size_t page) {
  has_page[page] = true;
  for (auto index = page * states_per_page; const auto line : split(trim(data), '\n')) {
    const auto space = std::min(line.find(' '), line.size());
    const auto epoch = parse_number<std::int32_t>(line.substr(0, space));
    if (!epoch || index >= states.size()) throw Malformed("a line is not the state of one of its partitions");
    states[index++] = {std::string(trim(line.substr(space))), PartitionEpoch{*epoch}};
  }
}

void StoredTopic::add_records_to(std::vector<MetadataRecord>& records) const {
  records.emplace_back(record);
  for (std::size_t index = 0; index < states.size(); ++index) {
    if (states[index].data.empty()) continue;
    auto known = assigned_state(record, index);
    known.partition_epoch = states[index].epoch;
    records.emplace_back(znodes::parse_state(states[index].data, std::move(known)));
  }
  if (hidden) records.emplace_back(DeleteTopicRecord{record.topic.id});
}

}  // namespace understudy
