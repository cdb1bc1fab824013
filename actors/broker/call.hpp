#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "actors/broker/broker_state.hpp"
#include "actors/broker/fetch_session.hpp"
#include "protocol/kafka/first_error.hpp"
#include "protocol/kafka/framing.hpp"
#include "runtime/context.hpp"

namespace understudy {

struct CallFaults;

// What the calls of one connection share.
struct Client {
  Context& context;
  std::shared_ptr<BrokerState> broker;
  Endpoint peer;
  std::unique_ptr<FetchSession> fetch_session;
};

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

  template <class Response>
  void respond(const Response& response) {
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

  Client& client_;
  kafka::RequestHeader header_;
  std::uint32_t serial_;
  std::size_t request_bytes_ = 0;
  mutable SharedSettings settings_;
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
