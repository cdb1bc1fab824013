#pragma once

#include <sys/types.h>

#include <string>

namespace understudy {

// A small process that removes a directory if this one dies, as by SIGKILL, while the object lives.
class Janitor {
 public:
  // Throws std::system_error.
  explicit Janitor(const std::string& directory);
  Janitor(const Janitor&) = delete;
  Janitor& operator=(const Janitor&) = delete;
  ~Janitor();

 private:
  pid_t process_ = -1;
  int lifeline_ = -1;
};

}  // namespace understudy
