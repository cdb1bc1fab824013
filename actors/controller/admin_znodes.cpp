#include "actors/controller/admin_znodes.hpp"

#include <algorithm>

#include "actors/zookeeper/ops.hpp"
#include "actors/zookeeper/report.hpp"
#include "protocol/malformed.hpp"

namespace understudy {
namespace {

std::string reason_for(const znodes::AdminEntry& entry, const Failure& failure) {
  return fmt::format("{}-{}: {}", entry.topic, entry.partition, failure.message);
}

}  // namespace

AdminZnodes::AdminZnodes(Context& context, ZkStore& store, ActiveController& controller)
    : context_(context), store_(store), controller_(controller) {
  controller_.on_durable([this](std::span<const MetadataRecord> records) { on_durable(records); });
  // In Kafka's order.
  look(reassignments_);
  store_.read({zk::get_children(znodes::topic_deletions)}, [this](const std::vector<ZkResult>& results) {
    for (const auto& name : results.front().children) {
      notice({ZkEventKind::created, znodes::child(znodes::topic_deletions, name)});
    }
  });
  look(elections_);
}

void AdminZnodes::notice(const ZkEvent& event) {
  if (event.kind != ZkEventKind::created) return;
  if (const auto name = znodes::below(znodes::topic_deletions, event.path)) {
    // By its turn, a topic that is being deleted could have made way for a new one.
    if (const auto* topic = store_.find_topic(*name); topic != nullptr && topic->hidden) return;
    if (marked_.empty()) delete_topics();
    marked_.emplace(*name);
  }
  for (auto* list : {&reassignments_, &elections_}) {
    if (event.path != list->path) continue;
    list->is_new = list->due = true;
    look(*list);
  }
}

void AdminZnodes::look(List& list) {
  if (list.busy || !std::exchange(list.due, false)) return;
  list.busy = true;
  store_.read({zk::get_data(list.path)}, [this, &list](const auto& results) { serve(list, results.front()); });
}

void AdminZnodes::serve(List& list, const ZkResult& znode) {
  const bool reassigns = &list == &reassignments_;
  const bool is_new = std::exchange(list.is_new, false);
  if (!znode.ok() || (!reassigns && !is_new)) {
    if (reassigns) moving_topics_.clear();
    list.busy = false;
    return look(list);
  }
  Entries entries;
  try {
    entries = znodes::parse_admin_entries(znode.data, reassigns);
  } catch (const Malformed& error) {
    report_znode(context_, LogLevel::warning, {}, fmt::format("Removed {}: {}", list.path, error.what()));
  }
  const auto version = znode.stat.version;
  if (!is_new) return trim(list, std::move(entries), version);
  controller_.submit(
      Lane::control,
      [this, reassigns, entries](Draft& draft) {
        reassigns ? start_reassignments(draft, entries) : hold_elections(draft, entries);
      },
      [this, &list, version, left = reassigns ? entries : Entries()] { trim(list, left, version); });
}

void AdminZnodes::start_reassignments(Draft& draft, const Entries& entries) {
  taken_.clear();
  moving_topics_.clear();
  std::vector<std::string> skipped;
  for (const auto& entry : entries) {
    taken_.emplace(entry.topic, entry.partition);
    const auto* partition = draft.image().find_visible_partition(entry.topic, entry.partition);
    if (partition != nullptr) moving_topics_.insert(partition->state.id.topic);
    // An earlier controller may have begun it, or finished it.
    if (partition != nullptr && target_replicas(partition->state) == entry.replicas) continue;
    if (const auto failure = decide_reassignment(draft, entry.topic, entry.partition, entry.replicas)) {
      skipped.push_back(reason_for(entry, failure));
    }
  }
  tell_skipped(reassignments_, skipped);
}

void AdminZnodes::hold_elections(Draft& draft, const Entries& entries) {
  std::vector<std::string> skipped;
  for (const auto& entry : entries) {
    const auto failure =
        decide_preferred_election(draft, entry.topic, entry.partition, ElectionTrigger::preferred_znode);
    if (failure && failure.code != ErrorCode::election_not_needed) skipped.push_back(reason_for(entry, failure));
  }
  tell_skipped(elections_, skipped);
}

void AdminZnodes::trim(List& list, Entries entries, std::int32_t version) {
  const auto finish = [this, &list](bool written) {
    // Someone has rewritten it. What they added waits for the next controller, but what has finished must go.
    list.due = list.due || !written;
    list.busy = false;
    look(list);
  };
  const auto finished = std::erase_if(entries, [this](const auto& entry) { return is_finished(entry); });
  // Its version would not tell a new znode from the one that was read.
  if (list.is_new || (finished == 0 && !entries.empty())) return finish(true);
  store_.try_write(entries.empty() ? ZkOp{.kind = ZkOpKind::remove, .path = list.path}
                                   : zk::set_data(list.path, znodes::format_admin_entries(entries), version),
                   [finish, removes = entries.empty()](bool written) { finish(written || removes); });
}

// Also one that was refused, or that a client has cancelled or replaced.
bool AdminZnodes::is_finished(const znodes::AdminEntry& entry) const {
  if (!taken_.contains({entry.topic, entry.partition})) return false;
  const auto* partition = controller_.image().find_visible_partition(entry.topic, entry.partition);
  return partition == nullptr || !partition->state.is_being_reassigned() ||
         target_replicas(partition->state) != entry.replicas;
}

void AdminZnodes::on_durable(std::span<const MetadataRecord> records) {
  const auto may_finish_one = [this](const MetadataRecord& record) {
    if (const auto* deletion = std::get_if<DeleteTopicRecord>(&record)) return moving_topics_.contains(deletion->topic);
    const auto* partition = std::get_if<PartitionRecord>(&record);
    return partition != nullptr && moving_topics_.contains(partition->state.id.topic);
  };
  if (moving_topics_.empty() || std::ranges::none_of(records, may_finish_one)) return;
  reassignments_.due = true;
  look(reassignments_);
}

void AdminZnodes::delete_topics() {
  controller_.submit(Lane::control, [this](Draft& draft) {
    for (const auto& name : std::exchange(marked_, {})) {
      const auto failure = decide_marked_deletion(draft, name);
      if (!failure) continue;
      const auto path = znodes::child(znodes::topic_deletions, name);
      report_znode(context_, LogLevel::warning, name, fmt::format("Removed {}: {}", path, failure.message));
      store_.try_write(zk::remove(path), [](bool /*written*/) {});
    }
  });
}

void AdminZnodes::tell_skipped(const List& list, const std::vector<std::string>& reasons) {
  if (reasons.empty()) return;
  report_znode(context_, LogLevel::warning, {},
               fmt::format("Skipped {} partition(s) of {}: {}", reasons.size(), list.path, join(reasons, " ")));
}

}  // namespace understudy
