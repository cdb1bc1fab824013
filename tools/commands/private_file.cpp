#include "tools/commands/private_file.hpp"

#include <array>

#include "runtime/disk/disk.hpp"

namespace understudy {

void write_private_file(const std::filesystem::path& path, std::string_view text) {
  const auto folder = make_posix_file_system(path.parent_path(), true);
  const std::string name = path.filename();
  const std::string draft = name + ".new";
  folder->remove(draft);
  folder->append(draft, 0, std::array{as_bytes(text)});
  folder->sync(draft);
  folder->rename(draft, name);
}

}  // namespace understudy
