#include "runtime/settings/usable_memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace understudy {
namespace {

std::int64_t measure_usable_memory() {
  auto least = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) least = std::min<std::uint64_t>(least, limit.rlim_cur);
  }
  for (const auto* path : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (std::uint64_t limit = 0; std::ifstream(path) >> limit) least = std::min(least, limit);
  }
  return static_cast<std::int64_t>(least);
}

}  // namespace

std::int64_t usable_memory_bytes() {
  static const auto bytes = measure_usable_memory();
  return bytes;
}

}  // namespace understudy
