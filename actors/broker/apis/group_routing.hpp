// What the handlers of the group APIs share.
#pragma once

#include "actors/broker/apis/coordinators.hpp"
#include "actors/broker/apis/routing.hpp"
#include "actors/group/messages.hpp"

namespace understudy {

template <class Request>
[[nodiscard]] FromClient<Request> from_client(Call& call, Request request) {
  // Java writes an address with a slash before it, and Kafka's tools show it so.
  return {std::move(request), call.version(), call.header().client_id, "/" + call.client().peer.host,
          call.permissions()};
}

[[nodiscard]] inline Address group_address(Call& call, std::string_view group_id) {
  return coordinator_address(call, Role::group_coordinator, group_id);
}

// Answers the call with the coordinator's response, or with one that holds only an error code.
template <class Request>
void relay_to_group(Call& call, FromClient<Request> message) {
  using Response = typename Request::Response;
  const auto& group_id = message.request.group_id;
  if (group_id.empty()) return call.respond(Response{.error_code = ErrorCode::invalid_group_id});
  const auto coordinator = group_address(call, group_id);
  ask_coordinator<Response>(call, coordinator, std::move(message), [&call](ErrorCode error, Response* response) {
    call.respond(response != nullptr ? *response : Response{.error_code = error});
  });
}

// Tells the observer of the offsets that `response` says were stored.
void report_commit(Call& call, const kafka::OffsetCommitRequest& request, const kafka::OffsetCommitResponse& response);

// A response with an entry in `groups` for each group asked about, which that group's coordinator fills in.
template <class Response>
class GroupResults {
 public:
  using Result = typename Response::Group;

  // `finish` runs when every entry is there.
  explicit GroupResults(Call& call, std::function<void(Response&)> finish) : call_(call), finish_(std::move(finish)) {}

  void add(const std::string& group_id, ErrorCode error) {
    auto& result = response_.groups.emplace_back();
    result.group_id = group_id;
    result.error_code = error;
  }

  void ask(const std::string& group_id, Message request) {
    repeats_.count(group_id);
    const auto position = response_.groups.size();
    add(group_id, ErrorCode::none);
    ++missing_;
    ask_coordinator<Result>(call_, group_address(call_, group_id), std::move(request),
                            [this, position](ErrorCode error, Result* result) {
                              response_.groups[position].error_code = error;
                              if (result != nullptr) response_.groups[position] = std::move(*result);
                              asked_all();
                            });
  }

  void asked_all() {
    if (--missing_ > 0) return;
    finish_(response_);
    call_.respond(response_);
  }

 private:
  Call& call_;
  std::function<void(Response&)> finish_;
  Response response_;
  Repeats<std::string> repeats_;
  std::size_t missing_ = 1;
};

}  // namespace understudy
