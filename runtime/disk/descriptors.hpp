// How the process's descriptors are shared between stored files and clients' connections.
#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <cstddef>

namespace understudy {

[[nodiscard]] inline rlim_t descriptor_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

// For each node. A 64th of the process's limit, so that 30 nodes leave half of it for sockets.
[[nodiscard]] inline std::size_t open_files_max() { return std::clamp<rlim_t>(descriptor_limit() / 64, 4, 256); }

// A client's socket with one of the highest numbers must be closed. The kernel gives out the lowest that is free, so
// those then stay free for files and the control API, however many clients call.
[[nodiscard]] inline bool is_kept_from_clients(int descriptor) {
  const auto limit = descriptor_limit();
  return static_cast<rlim_t>(descriptor) + std::clamp<rlim_t>(limit / 16, 32, 1024) >= limit;
}

}  // namespace understudy
