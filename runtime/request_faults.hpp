// Faults that strike clients' requests. Whoever breaks the cluster adds rules, and connections carry them out.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "protocol/error_code.hpp"
#include "protocol/messages/address.hpp"
#include "protocol/messages/message.hpp"
#include "runtime/time.hpp"

namespace understudy {

enum class RequestEffect : std::uint8_t {
  error,          // Answered with `error`, and has no effect.
  delay,          // Takes effect at once, and is answered `delay` late.
  drop_response,  // Takes effect, and then the connection closes with no answer.
  hold_request,   // Waits until the rule is removed, even if its connection closes. Later ones wait behind it.
  hold_response,  // Takes effect at once, and its answer waits until the rule is removed.
};

// What is left empty matches everything.
struct RequestRule {
  std::int64_t id = 0;  // The fault's.
  RequestEffect effect = RequestEffect::error;
  ErrorCode error = ErrorCode::none;
  Duration delay{};

  std::vector<NodeId> brokers;
  std::optional<std::int16_t> api_key;
  std::optional<std::string> topic;
  std::optional<std::int32_t> partition;
  std::optional<std::string> group;
  std::optional<std::string> client_id;
  // Both count matching requests across the cluster: `after` pass unharmed, then `count` are struck.
  std::int64_t after = 0;
  std::optional<std::int64_t> count;  // Without one, drop_response strikes once and the others until removed.

  // `index` is empty where a request names a whole topic.
  [[nodiscard]] bool covers(std::string_view topic_name, std::optional<std::int32_t> index) const {
    return (!topic || *topic == topic_name) && (!partition || partition == index);
  }
};

using SharedRequestRule = std::shared_ptr<const RequestRule>;

// To each connection that waits on a rule, when it is removed.
struct RequestRuleRemoved {
  std::int64_t id = 0;
  bool discard = false;
};

// Safe on any thread.
class RequestFaults {
 public:
  using Post = std::function<void(const Address&, Message)>;

  explicit RequestFaults(Post post = {}) : post_(std::move(post)) {}

  // In force when it returns.
  void add(RequestRule rule);
  // Lets go of what the rule holds or delays; `discard` loses it instead, and closes its connections. Gives `fired`.
  std::int64_t remove(std::int64_t id, bool discard = false);
  // How many requests the rule has struck, or 0 if there is no such rule.
  [[nodiscard]] std::int64_t fired(std::int64_t id) const;

  // The rest is for connections.

  // False once every rule has used up its count.
  [[nodiscard]] bool any() const { return armed_.load(std::memory_order_relaxed) > 0; }

  // The rules that strike one request, oldest first: at most one of each effect. `concerns` says whether the request is
  // about a rule's topic, partition and group, and is asked only if the rule names one.
  [[nodiscard]] std::vector<SharedRequestRule> strike(NodeId broker, std::int16_t api_key, std::string_view client_id,
                                                      const std::function<bool(const RequestRule&)>& concerns);

  // Asks for RequestRuleRemoved, unless the rule has gone already: then this gives it.
  [[nodiscard]] std::optional<RequestRuleRemoved> watch(const SharedRequestRule& rule, const Address& connection);
  void unwatch(const SharedRequestRule& rule, const Address& connection);

 private:
  struct Entry;

  Post post_;
  mutable std::mutex mutex_;
  std::map<std::int64_t, std::shared_ptr<Entry>> entries_;
  std::atomic<std::size_t> armed_ = 0;
};

}  // namespace understudy
