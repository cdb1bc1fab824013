// A library for LD_PRELOAD that makes calls on some files fail with EIO.
//
// UNDERSTUDY_FAILING_DISK names a directory. While it holds a symbolic link called `read`, `write` or `sync`, such
// calls fail on each file whose path contains the link's target.
#include <dlfcn.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

bool fails(const char* kind, int descriptor) {
  const char* switches = std::getenv("UNDERSTUDY_FAILING_DISK");
  if (switches == nullptr) return false;
  std::error_code absent;
  const std::string part = std::filesystem::read_symlink(std::filesystem::path(switches) / kind, absent);
  if (absent) return false;
  const std::string path = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), absent);
  return path.find(part) != std::string::npos;
}

template <class Result, class... Rest>
Result call(const char* kind, const char* name, int descriptor, Rest... rest) {
  if (!fails(kind, descriptor)) {
    return reinterpret_cast<Result (*)(int, Rest...)>(::dlsym(RTLD_NEXT, name))(descriptor, rest...);
  }
  errno = EIO;
  return -1;
}

}  // namespace

extern "C" {

ssize_t pread(int descriptor, void* bytes, size_t size, off_t position) {
  return call<ssize_t>("read", "pread", descriptor, bytes, size, position);
}
ssize_t pwritev(int descriptor, const iovec* parts, int count, off_t position) {
  return call<ssize_t>("write", "pwritev", descriptor, parts, count, position);
}
int fsync(int descriptor) { return call<int>("sync", "fsync", descriptor); }
int fdatasync(int descriptor) { return call<int>("sync", "fdatasync", descriptor); }
}
