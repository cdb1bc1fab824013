#include "tools/commands/data_directory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <random>
#include <ranges>

#include "actors/cluster/fault.hpp"
#include "actors/quorum/voter_store.hpp"
#include "protocol/records/crc32c.hpp"
#include "runtime/disk/disk.hpp"
#include "runtime/runtime.hpp"
#include "runtime/text.hpp"
#include "tools/commands/node_folders.hpp"

namespace understudy {
namespace {

constexpr const char* description_file = "understudy.cluster";
constexpr const char* description_draft = "understudy.cluster.new";
constexpr std::size_t description_size_max = 1 << 20;
constexpr std::size_t rack_size_max = 255;
constexpr std::string_view format_prefix = "format ";
constexpr std::string_view format_line = "format 1";
constexpr std::string_view broker_prefix = "broker ";
constexpr std::string_view voter_prefix = "voter ";
constexpr std::string_view node_prefix = "node ";
constexpr std::string_view processes_line = "processes";
constexpr std::int32_t default_broker_count = 3;

// What an interrupted first start, a mounted volume or a repository may leave in a directory that is as good as empty.
constexpr std::array<std::string_view, 5> harmless_names = {description_draft, ".gitignore", ".gitkeep", ".DS_Store",
                                                            "lost+found"};

std::string checksum_line(std::string_view lines) { return fmt::format("crc32c {:08x}\n", crc32c(as_bytes(lines))); }

void write_file(FileSystem& files, const std::string& name, std::string_view text) {
  const std::array parts{as_bytes(text)};
  files.append(name, 0, parts);
}

std::filesystem::path temporary_path() {
  const char* parent = std::getenv("TMPDIR");
  std::random_device random;
  return std::filesystem::path(parent != nullptr && *parent != '\0' ? parent : "/tmp") /
         fmt::format("understudy-{:08x}{:08x}", random(), random());
}

[[noreturn]] void fail(std::string_view action, const std::filesystem::path& path) {
  const auto reason = std::generic_category().message(errno);
  throw std::runtime_error(fmt::format("cannot {} the data directory {}: {}", action, quote(path.string()), reason));
}

}  // namespace

void check_rack(const std::string& rack) {
  if (rack.empty() || rack.size() > rack_size_max || printable(rack) != rack) {
    throw std::invalid_argument(quote(rack) + " cannot be the name of a rack");
  }
}

void add_broker(ClusterShape& shape, std::string_view text) {
  const auto colon = text.find(':');
  const auto id = parse_broker_id(text.substr(0, colon));
  std::optional<std::string> rack;
  if (colon != std::string_view::npos) rack = text.substr(colon + 1);
  if (rack) check_rack(*rack);
  if (!shape.emplace(id, rack).second) throw std::invalid_argument(fmt::format("broker {} is named twice", raw(id)));
}

DataDirectory::DataDirectory(const std::optional<std::string>& path)
    : path_(path ? std::filesystem::path(*path) : temporary_path()), ephemeral_(!path) {
  if (ephemeral_) janitor_.emplace(path_.string());
  if (ephemeral_ || (::access(path_.c_str(), F_OK) != 0 && errno == ENOENT)) return;
  lock();
  try {
    inspect();
  } catch (...) {
    ::close(descriptor_);
    throw;
  }
}

DataDirectory::~DataDirectory() {
  std::error_code ignored;
  if (remove_at_end_) std::filesystem::remove_all(path_, ignored);
  if (descriptor_ >= 0) ::close(descriptor_);
}

void DataDirectory::lock() {
  const int descriptor = ::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) fail("open", path_);
  if (::flock(descriptor, LOCK_EX | LOCK_NB) == 0) {
    descriptor_ = descriptor;
    return;
  }
  const int error = errno;
  ::close(descriptor);
  errno = error;
  if (error != EWOULDBLOCK) fail("lock", path_);
  throw std::runtime_error(fmt::format(
      "the data directory {} is in use by another understudy; use another one, or stop that one with `understudy "
      "down --control URL` (a detached one has its URL in understudy.log there)",
      quote(path_.string())));
}

void DataDirectory::inspect() {
  const auto files = make_posix_file_system(path_, false);
  const auto names = files->list("");
  if (!files->size(description_file)) {
    for (const auto& name : names) {
      if (std::ranges::count(harmless_names, name) > 0) continue;
      throw std::runtime_error(fmt::format(
          "{} is not an understudy data directory: it holds {} but no {}; give --data a new or empty directory",
          quote(path_.string()), quote(name), description_file));
    }
    return;
  }

  read_description();
  if (!description_damaged_) return;
  for (std::string_view name : names) {
    if (name.ends_with(process_data_suffix)) {
      holds_processes_ = true;
      name.remove_suffix(process_data_suffix.size());
    }
    const auto id = parse_number<std::int32_t>(name.substr(name.rfind('-') + 1));
    if (!id) continue;
    const bool is_broker = name == node_directory_name(NodeId{*id});
    if (is_broker) stored_.try_emplace(NodeId{*id});
    const auto node = is_broker ? NodeId{*id} : controller_node(*id);
    if (std::filesystem::is_directory(node_folder(path_, node, holds_processes_) / metadata_folder)) {
      voters_.push_back(node);
    }
  }
  std::ranges::sort(voters_);
}

void DataDirectory::read_description() {
  const auto bytes = make_posix_file_system(path_, false)->read(description_file, 0, description_size_max);
  const auto body = bytes.text().substr(0, bytes.text().rfind("crc32c "));
  description_damaged_ = !body.starts_with(format_prefix) || bytes.text().substr(body.size()) != checksum_line(body);
  if (description_damaged_) return;
  const auto lines = split(body, '\n');
  if (lines.front() != format_line) {
    throw std::runtime_error(fmt::format("the data directory {} is in {}, which needs a newer understudy",
                                         quote(path_.string()), printable(lines.front())));
  }
  for (const auto line : lines) {
    if (line.starts_with(broker_prefix)) add_broker(stored_, line.substr(broker_prefix.size()));
    holds_processes_ = holds_processes_ || line == processes_line;
    if (line.starts_with(node_prefix)) node_identity_ = line.substr(node_prefix.size());
    if (line.starts_with(voter_prefix)) voters_.push_back(parse_node_name(line.substr(voter_prefix.size())));
  }
}

ClusterShape new_shape(ClusterShape named, std::optional<std::int32_t> count) {
  if (!named.empty()) return named;
  for (std::int32_t id = 1; id <= count.value_or(default_broker_count); ++id) named.try_emplace(NodeId{id});
  return named;
}

ClusterShape DataDirectory::choose_shape(ClusterShape named, std::optional<std::int32_t> count) const {
  if (!node_identity_.empty()) {
    throw std::runtime_error(fmt::format("{} belongs to {}; start it with `understudy node`, or use another --data",
                                         quote(path_.string()), printable(node_identity_)));
  }
  if (named.empty() && !count && description_damaged_) {
    throw std::runtime_error(quote((path_ / description_file).string()) +
                             " is damaged; name the cluster's brokers with --brokers or --broker to write it again");
  }
  if (named.empty() && !stored_.empty() && (!count || *count == std::ssize(stored_))) return stored_;
  named = new_shape(std::move(named), count);
  for (const auto& [id, rack] : stored_) {
    const auto broker = named.find(id);
    if (broker == named.end()) {
      throw std::runtime_error(fmt::format(
          "{} holds a cluster of brokers {}, and leaving out broker {} would strand its replicas; run `up` without "
          "--brokers or --broker, or use another --data",
          quote(path_.string()), join(std::views::keys(stored_), ", "), raw(id)));
    }
    if (!broker->second) broker->second = rack;
  }
  return named;
}

std::optional<std::vector<NodeId>> DataDirectory::stored_voters() const {
  return stored_.empty() ? std::nullopt : std::optional(voters_);
}

void DataDirectory::take_over() {
  const auto files = make_posix_file_system(path_, true);
  if (descriptor_ < 0) {
    files->make_directory("");
    lock();
    inspect();
    if (!stored_.empty() || !node_identity_.empty())
      throw std::runtime_error("another understudy has just used " + quote(path_.string()));
  }
  if (::access(path_.c_str(), W_OK) != 0) fail("write to", path_);
  make_folders_private(path_);
  if (!files->size(".gitignore")) write_file(*files, ".gitignore", "*\n");
}

void DataDirectory::claim_for_node(const std::string& identity) {
  if (description_damaged_) {
    throw std::runtime_error(
        fmt::format("{} is damaged, so the directory's owner is unknown; delete {} to copy the node's data afresh",
                    quote((path_ / description_file).string()), quote(path_.string())));
  }
  if (!stored_.empty() || (!node_identity_.empty() && node_identity_ != identity)) {
    throw std::runtime_error(
        fmt::format("{} belongs to {}, and this is {}; check the configuration, or use another data.dir, or delete "
                    "this one if its node never joined a cluster",
                    quote(path_.string()), stored_.empty() ? printable(node_identity_) : "a cluster of `understudy up`",
                    printable(identity)));
  }
  if (!node_identity_.empty()) check_stored_node(path_);
  take_over();
  if (std::exchange(node_identity_, identity).empty()) write_description({});
}

void DataDirectory::claim(const ClusterShape& shape, std::vector<NodeId> voters, bool processes) {
  if (!stored_.empty() && processes != holds_processes_) {
    throw std::runtime_error(quote(path_.string()) +
                             " holds a cluster of one process; leave out --processes, or use another --data");
  }
  if (ephemeral_) {
    if (::mkdir(path_.c_str(), 0700) != 0) fail("create", path_);
    remove_at_end_ = true;
    return;
  }
  if (!stored_.empty()) check_stored_cluster(path_, voters_, holds_processes_);
  take_over();
  voters_ = std::move(voters);
  holds_processes_ = processes;
  if (shape != stored_ || description_damaged_) write_description(shape);
}

void DataDirectory::reshape(const ClusterShape& shape) {
  if (ephemeral_ || shape == stored_) return;
  const auto before = stored_;
  write_description(shape);
  for (const auto& [id, rack] : before) {
    std::error_code not_empty;
    if (!shape.contains(id)) std::filesystem::remove(path_ / node_directory_name(id), not_empty);
  }
}

std::string DataDirectory::description_text(const ClusterShape& shape) const {
  auto lines = fmt::format("{}\n", format_line);
  for (const auto& [id, rack] : shape) {
    lines += fmt::format("{}{}{}\n", broker_prefix, raw(id), rack ? ":" + *rack : "");
  }
  for (const auto voter : voters_) lines += fmt::format("{}{}\n", voter_prefix, node_name(voter));
  if (holds_processes_) lines += fmt::format("{}\n", processes_line);
  if (!node_identity_.empty()) lines += fmt::format("{}{}\n", node_prefix, node_identity_);
  return lines + checksum_line(lines);
}

void DataDirectory::write_description(const ClusterShape& shape) {
  const auto files = make_posix_file_system(path_, true);
  files->remove(description_draft);
  write_file(*files, description_draft, description_text(shape));
  files->sync(description_draft);
  files->rename(description_draft, description_file);
  stored_ = shape;
}

}  // namespace understudy
