#pragma once

#include "actors/zookeeper/client.hpp"
#include "runtime/settings/settings.hpp"

namespace understudy {

// A session with a real ZooKeeper ensemble, of 3.6 or later. It moves from server to server as they fail, and makes the
// chroot if that is missing. Takes the actor's timer with this id.
[[nodiscard]] std::unique_ptr<ZkSession> make_ensemble_client(Context& context, ZkSession::Listener& listener,
                                                              const Ensemble& ensemble, Milliseconds session_timeout,
                                                              std::uint32_t timer_id);

}  // namespace understudy
