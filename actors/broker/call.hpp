#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "actors/access/acl.hpp"
#include "actors/broker/client.hpp"
#include "protocol/invariant.hpp"
#include "protocol/kafka/first_error.hpp"
#include "protocol/kafka/framing.hpp"
#include "runtime/context.hpp"

namespace understudy {

struct CallFaults;
struct Permissions;
enum class QuotaKind : std::uint8_t;

// One client request, from its arrival to its answer. A handler works through callbacks, none of which runs after the
// call is answered.
class Call {
 public:
  Call(Client& client, kafka::RequestHeader header, std::uint32_t serial)
      : client_(client), header_(std::move(header)), serial_(serial) {}

  [[nodiscard]] Client& client() { return client_; }
  [[nodiscard]] Context& context() { return client_.context; }
  // With the dynamic ones, which stay as the call first saw them.
  [[nodiscard]] const Settings& settings() const {
    if (!settings_) settings_ = view()->settings;
    return *settings_;
  }
  [[nodiscard]] std::shared_ptr<const ClusterView> view() const { return client_.broker->view(); }
  [[nodiscard]] const kafka::RequestHeader& header() const { return header_; }
  [[nodiscard]] std::int16_t version() const { return header_.api_version; }
  // Its place on the connection, from 1.
  [[nodiscard]] std::uint32_t serial() const { return serial_; }
  // Null unless a request fault struck it.
  [[nodiscard]] const CallFaults* faults() const { return faults_.get(); }

  [[nodiscard]] bool may(AclOperation operation, AclResource resource, std::string_view name) const {
    return !client_.session.is_subject_to_acls || acls_allow(operation, resource, name);
  }
  [[nodiscard]] bool may_on_cluster(AclOperation operation) const {
    return may(operation, AclResource::cluster, cluster_resource_name);
  }
  // As the bits of a response's `authorized_operations`.
  [[nodiscard]] std::int32_t allowed_operations(AclResource resource, std::string_view name) const;
  // Null if the client may do everything.
  [[nodiscard]] std::shared_ptr<const Permissions> permissions() const;
  // What `route` then demands of each topic.
  void require_for_topics(AclOperation operation) { topic_operation_ = operation; }
  [[nodiscard]] bool may_route_to(std::string_view topic) const {
    return !topic_operation_ || may(*topic_operation_, AclResource::topic, topic);
  }

  // Counts toward the client's quota. Gives the wait that this earns, of which the response will tell.
  Duration spend(QuotaKind kind, double amount) {
    return client_.broker->has_quotas ? spend_quota(kind, amount) : Duration();
  }
  // The most that the client's quota lets it use at once, if it has one.
  [[nodiscard]] std::optional<double> burst_allowed(QuotaKind kind) const;

  // Makes the handler's state, which lives as long as the call.
  template <class State, class... Args>
  State& keep(Args&&... args) {
    auto state = std::make_shared<State>(std::forward<Args>(args)...);
    state_ = state;
    return *state;
  }

  // A tag whose replies go to `then`. It is given nothing if the actor does not exist.
  template <class Reply, class Then>
  [[nodiscard]] Tag expect(Then then) {
    return expect_any([then = std::move(then)](Message& reply) mutable { then(reply.get_if<Reply>()); });
  }

  [[nodiscard]] Tag expect_any(std::function<void(Message&)> then) {
    callbacks_.push_back(std::move(then));
    return Tag{serial_} << 32 | callbacks_.size();
  }

  template <class Reply, class Then>
  void ask(const Address& to, Message request, Then then) {
    context().send(to, std::move(request), expect<Reply>(std::move(then)));
  }

  void set_timeout(Duration timeout, std::function<void()> then) {
    deadline_ = context().now() + timeout;
    on_timeout_ = std::move(then);
  }

  // Lets the next Produce start before this call is answered.
  void allow_overlap() { overlaps_ = true; }

  // Notes that the answer to a Produce tells of success for this partition.
  void note_success(const PartitionId& partition) { successful_.push_back(partition); }

  // Has `change` edit the response, whoever makes it.
  template <class Response, class Change>
  void amend(Change change) {
    amendments_.emplace_back(
        [change = std::move(change)](void* response) { change(*static_cast<Response*>(response)); });
  }

  template <class Response>
  void respond(Response&& response) {
    INVARIANT(response.api.key == header_.api_key);
    for (const auto& amendment : amendments_) amendment(&response);
    if constexpr (requires { response.throttle_time_ms; })
      response.throttle_time_ms = static_cast<std::int32_t>(throttle_.count());
    respond_with(kafka::encode_response(response, version(), header_.correlation_id), kafka::first_error(response));
  }

  // An empty frame sends nothing. `error` is the first in it.
  void respond_with(BytesList frame, ErrorCode error = ErrorCode::none) {
    error_ = error;
    response_ = std::move(frame);
    answered_ = true;
  }

  // Closes the connection, after the answers to earlier calls.
  void hang_up(std::string reason) {
    hang_up_reason_ = std::move(reason);
    answered_ = true;
  }

 private:
  friend class Connection;

  [[nodiscard]] bool acls_allow(AclOperation operation, AclResource resource, std::string_view name) const;
  Duration spend_quota(QuotaKind kind, double amount);

  Client& client_;
  kafka::RequestHeader header_;
  std::uint32_t serial_;
  std::size_t request_bytes_ = 0;
  mutable SharedSettings settings_;
  mutable std::shared_ptr<const Permissions> permissions_;
  std::optional<AclOperation> topic_operation_;
  std::vector<std::function<void(void*)>> amendments_;
  Milliseconds throttle_{};
  std::shared_ptr<void> charge_;
  std::shared_ptr<void> state_;
  std::deque<std::function<void(Message&)>> callbacks_;
  Instant deadline_ = Instant::max();
  std::function<void()> on_timeout_;
  Instant arrived_at_;
  std::shared_ptr<CallFaults> faults_;
  BytesList response_;
  ErrorCode error_ = ErrorCode::none;
  std::vector<PartitionId> successful_;
  std::string hang_up_reason_;
  bool overlaps_ = false;
  bool answered_ = false;
};

}  // namespace understudy
