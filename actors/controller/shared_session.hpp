// How the controller candidate uses the ZooKeeper session that its node's registrar owns. Sharing one session means
// that a broker's registration and its hold on /controller end together.
#pragma once

#include <functional>
#include <map>

#include "actors/zookeeper/client.hpp"

namespace understudy {

// The registrar also answers a tagged ZkRequest with a SessionAnswer.

// The broker is registered, and the connection is new: no watch is left, and no earlier request can still run.
struct SessionReady {
  ZkSessionId session = no_zk_session;
};

struct SessionEnded {};

struct WatchesFired {
  std::vector<ZkEvent> events;
};

struct SessionAnswer {
  ZkOutcome outcome;
};

// Requests that wait for their answers. Destroying it forgets them.
class SessionCalls {
 public:
  using Callback = std::function<void(std::vector<ZkResult>&)>;

  // Each SessionCalls of an actor needs its own `series`. `lost` is called for a request whose outcome is unknown.
  SessionCalls(Context& context, std::uint32_t series, std::function<void()> lost)
      : context_(context), last_tag_(Tag{series} << 32), lost_(std::move(lost)) {}

  void call(ZkRequest request, Callback done) {
    waiting_.emplace(++last_tag_, std::move(done));
    context_.send(context_.local(Role::registrar), std::move(request), last_tag_);
  }

  // Does nothing for a request that is not one of these.
  void answer(Tag tag, SessionAnswer& answer) {
    if (const auto call = waiting_.extract(tag)) answer.outcome ? call.mapped()(*answer.outcome) : lost_();
  }

 private:
  Context& context_;
  Tag last_tag_;
  std::function<void()> lost_;
  std::map<Tag, Callback> waiting_;
};

}  // namespace understudy
