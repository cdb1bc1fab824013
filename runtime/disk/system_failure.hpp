// What a real disk's errors say. A failure reaches the cluster actor as its message, so the message ends with the
// cause.
#pragma once

#include <string>
#include <string_view>

namespace understudy {

// Such as "cannot write PATH: No space left on device (errno 28)".
[[nodiscard]] std::string describe_system_failure(std::string_view action, const std::string& path, int error);

// Whether `reason` ends with such a description. An injected fault's does not, since healing it restarts its node.
[[nodiscard]] bool is_system_failure(std::string_view reason);

// Whether, besides, its cause can go by itself. A failed sync's cannot: the disk has dropped what it had accepted.
[[nodiscard]] bool may_pass(std::string_view reason);

}  // namespace understudy
