#include "runtime/request_faults.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "protocol/invariant.hpp"

namespace understudy {

// Connections keep a rule alive, so one that asks after its removal still learns how it ended.
struct RequestFaults::Entry : RequestRule {
  explicit Entry(RequestRule rule) : RequestRule(std::move(rule)) {}

  [[nodiscard]] bool is_spent() const { return count && fired >= *count; }

  [[nodiscard]] bool selects(NodeId broker, std::int16_t key, std::string_view client) const {
    return !is_spent() && (brokers.empty() || std::ranges::count(brokers, broker) > 0) &&
           (!api_key || *api_key == key) && (!client_id || *client_id == client);
  }

  std::int64_t matched = 0;
  std::int64_t fired = 0;
  std::optional<RequestRuleRemoved> removal;
  std::set<Address> watchers;
};

void RequestFaults::add(RequestRule rule) {
  if (rule.effect == RequestEffect::drop_response && !rule.count) rule.count = 1;
  const auto entry = std::make_shared<Entry>(std::move(rule));
  const std::lock_guard lock(mutex_);
  const bool added = entries_.emplace(entry->id, entry).second;
  INVARIANT(added);
  if (!entry->is_spent()) ++armed_;
}

std::int64_t RequestFaults::remove(std::int64_t id, bool discard) {
  std::unique_lock lock(mutex_);
  const auto node = entries_.extract(id);
  if (node.empty()) return 0;
  auto& entry = *node.mapped();
  if (!entry.is_spent()) --armed_;
  const RequestRuleRemoved removal{id, discard};
  entry.removal = removal;
  const auto watchers = std::exchange(entry.watchers, {});
  const auto fired = entry.fired;
  lock.unlock();
  for (const auto& watcher : watchers) post_(watcher, removal);
  return fired;
}

std::int64_t RequestFaults::fired(std::int64_t id) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(id);
  return found == entries_.end() ? 0 : found->second->fired;
}

std::vector<SharedRequestRule> RequestFaults::strike(NodeId broker, std::int16_t api_key, std::string_view client_id,
                                                     const std::function<bool(const RequestRule&)>& concerns) {
  std::vector<SharedRequestRule> struck;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, entry] : entries_) {
    if (!entry->selects(broker, api_key, client_id)) continue;
    if ((entry->topic || entry->partition || entry->group) && !concerns(*entry)) continue;
    if (++entry->matched <= entry->after) continue;
    if (std::ranges::count(struck, entry->effect, &RequestRule::effect) > 0) continue;
    ++entry->fired;
    if (entry->is_spent()) --armed_;
    struck.push_back(entry);
  }
  return struck;
}

std::optional<RequestRuleRemoved> RequestFaults::watch(const SharedRequestRule& rule, const Address& connection) {
  const std::lock_guard lock(mutex_);
  if (const auto& removal = static_cast<const Entry&>(*rule).removal) return removal;
  entries_.at(rule->id)->watchers.insert(connection);
  return std::nullopt;
}

void RequestFaults::unwatch(const SharedRequestRule& rule, const Address& connection) {
  const std::lock_guard lock(mutex_);
  if (const auto found = entries_.find(rule->id); found != entries_.end()) found->second->watchers.erase(connection);
}

}  // namespace understudy
