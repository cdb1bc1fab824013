// Only bytes past the synced mark may be torn, so a restart has to know the mark. It is recorded twice:
//
// - Each entry states how much of its file had been synced before it was written. This survives a power cut, but says
//   nothing of the last entry, and is lost with the end of a file that is cut short.
// - After each sync, the file's size is appended to a second file, which is never synced. This is exact unless the
//   power failed, and then errs low.
#include "runtime/log/journal.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "protocol/invariant.hpp"
#include "protocol/malformed.hpp"
#include "protocol/records/crc32c.hpp"
#include "runtime/log/stored_file.hpp"

namespace understudy {
namespace {

constexpr const char* checkpoint_name = "checkpoint";
constexpr std::string_view journal_prefix = "journal-";
constexpr std::string_view marks_suffix = ".synced";

// A journal file's envelope holds its generation and the size of the file before it. A checkpoint's holds the
// generation that follows it, then the state.
constexpr std::size_t generation_bytes = 8;
constexpr std::size_t file_header_bytes = 16;

constexpr std::size_t entry_crc_at = 4;
constexpr std::size_t entry_mark_at = 8;
constexpr std::size_t entry_header_crc_at = 16;
constexpr std::size_t entry_header_bytes = 20;

constexpr std::size_t mark_crc_at = 8;
constexpr std::size_t mark_bytes = 12;

class Damage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

std::string journal_name(std::uint64_t generation) { return std::string(journal_prefix) + std::to_string(generation); }

// Of a journal file or of its marks.
std::optional<std::uint64_t> generation_of(std::string_view name) {
  if (!name.starts_with(journal_prefix)) return std::nullopt;
  name.remove_prefix(journal_prefix.size());
  if (name.ends_with(marks_suffix)) name.remove_suffix(marks_suffix.size());
  std::uint64_t generation = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), generation);
  if (error != std::errc() || end != name.data() + name.size()) return std::nullopt;
  return generation;
}

// Tied to a place, so that bytes copied from elsewhere do not pass.
std::uint32_t placed_crc(ByteSpan bytes, std::uint64_t generation, std::uint64_t position) {
  return crc32c(bytes, static_cast<std::uint32_t>(generation * 0x9e3779b1 + position));
}

bool entry_header_holds(ByteSpan file, std::uint64_t generation, std::size_t position) {
  return file.size() - position >= entry_header_bytes &&
         load_number<std::uint32_t>(file, position + entry_header_crc_at) ==
             placed_crc(file.subspan(position, entry_header_crc_at), generation, position);
}

std::optional<Bytes> entry_at(const Bytes& file, std::uint64_t generation, std::size_t position) {
  if (!entry_header_holds(file.span(), generation, position)) return std::nullopt;
  const auto size = load_number<std::uint32_t>(file.span(), position);
  if (size > file.size() - position - entry_header_bytes) return std::nullopt;
  auto entry = file.slice(position + entry_header_bytes, size);
  if (crc32c(entry.span()) != load_number<std::uint32_t>(file.span(), position + entry_crc_at)) return std::nullopt;
  return entry;
}

bool later_entry_saw_it_synced(ByteSpan file, std::uint64_t generation, std::size_t bad_position) {
  for (auto position = bad_position + 1; position + entry_header_bytes <= file.size(); ++position) {
    const auto mark = load_number<std::uint64_t>(file, position + entry_mark_at);
    if (mark > bad_position && mark <= position && entry_header_holds(file, generation, position)) return true;
  }
  return false;
}

std::uint64_t last_mark(FileSystem& files, const std::string& path, std::uint64_t generation) {
  const auto size = files.size(path);
  if (!size) return 0;
  const auto marks = files.read(path, 0, *size);
  for (auto count = marks.size() / mark_bytes; count > 0; --count) {
    const auto position = (count - 1) * mark_bytes;
    const auto mark = marks.span().subspan(position, mark_bytes);
    if (load_number<std::uint32_t>(mark, mark_crc_at) == placed_crc(mark.first(mark_crc_at), generation, position))
      return load_number<std::uint64_t>(mark, 0);
  }
  return 0;
}

void hand_over(const std::function<void(const Bytes&)>& callback, const Bytes& bytes, FileSystem& files,
               const std::string& path) {
  try {
    callback(bytes);
  } catch (const Malformed& error) {
    throw Damage(files.display(path) + " is damaged: " + error.what());
  }
}

// Gives the generation that follows it.
std::uint64_t replay_checkpoint(FileSystem& files, const Journal::Replay& replay) {
  const auto file = read_stored_file(files, checkpoint_name);
  if (!file || file->body.size() < generation_bytes) throw Damage(describe_unreadable(files, checkpoint_name));
  hand_over(replay.checkpoint, file->body.slice(generation_bytes, file->body.size() - generation_bytes), files,
            checkpoint_name);
  return load_number<std::uint64_t>(file->body.span(), 0);
}

void remove_generations_before(FileSystem& files, std::uint64_t first_kept) {
  for (const auto& name : files.list(""))
    if (generation_of(name).value_or(first_kept) < first_kept) files.remove(name);
}

}  // namespace

bool Journal::owns(std::string_view name) { return name == checkpoint_name || generation_of(name); }

std::optional<std::string> Journal::open(FileSystem& files, const Replay& replay) {
  *this = Journal();
  const auto names = files.list("");
  if (std::ranges::none_of(names, owns)) {
    start_file(files, 0);
    writable_ = true;
    return std::nullopt;
  }

  std::uint64_t first = 0;
  try {
    first = replay_all(files, replay, names);
  } catch (const Damage& damage) {
    return damage.what();
  }
  resume(files);
  remove_generations_before(files, first);
  writable_ = true;
  return std::nullopt;
}

std::optional<std::string> Journal::read(FileSystem& files, const Replay& replay) {
  try {
    if (const auto names = files.list(""); std::ranges::any_of(names, owns)) Journal().replay_all(files, replay, names);
  } catch (const Damage& damage) {
    return damage.what();
  }
  return std::nullopt;
}

std::uint64_t Journal::replay_all(FileSystem& files, const Replay& replay, const std::vector<std::string>& names) {
  std::uint64_t last = 0;
  for (const auto& name : names) last = std::max(last, generation_of(name).value_or(0));
  // Only a checkpoint removes the first file.
  const bool has_checkpoint = files.size(checkpoint_name) || (last > 0 && !files.size(journal_name(0)));
  const auto first = has_checkpoint ? replay_checkpoint(files, replay) : 0;
  for (auto generation = first; generation <= std::max(first, last); ++generation) {
    select_file(generation);
    replay_file(files, replay, generation > first);
  }
  return first;
}

void Journal::replay_file(FileSystem& files, const Replay& replay, bool follows_another) {
  const auto damaged_at = [&](const std::string& path) {
    const auto* problem = files.size(path) == size_ ? " is cut short at byte " : " is damaged at byte ";
    return Damage(files.display(path) + problem + std::to_string(size_) + ", below its synced mark");
  };
  const auto file = read_stored_file(files, path_);
  if (!file || file->body.size() != file_header_bytes ||
      load_number<std::uint64_t>(file->body.span(), 0) != generation_)
    throw Damage(describe_unreadable(files, path_));
  if (follows_another && load_number<std::uint64_t>(file->body.span(), generation_bytes) != size_)
    throw damaged_at(journal_name(generation_ - 1));

  size_ = file->body_end;
  while (const auto entry = entry_at(file->whole, generation_, size_)) {
    hand_over(replay.entry, *entry, files, path_);
    size_ += entry_header_bytes + entry->size();
  }
  bytes_since_checkpoint_ += size_ - file->body_end;
  synced_size_ = std::max<std::uint64_t>(file->body_end, last_mark(files, marks_path_, generation_));
  if (size_ < synced_size_ || later_entry_saw_it_synced(file->whole.span(), generation_, size_))
    throw damaged_at(path_);
}

void Journal::resume(FileSystem& files) {
  if (files.size(path_) > size_) {
    files.truncate(path_, size_);
  } else {
    files.sync(path_);
  }
  files.sync_directory("");
  marks_size_ = files.size(marks_path_).value_or(0);
  if (const auto torn = marks_size_ % mark_bytes; torn > 0) {
    marks_size_ -= torn;
    files.truncate(marks_path_, marks_size_);
  }
  if (synced_size_ < size_) write_mark(files);
}

void Journal::select_file(std::uint64_t generation) {
  generation_ = generation;
  path_ = journal_name(generation);
  marks_path_ = path_ + std::string(marks_suffix);
}

void Journal::start_file(FileSystem& files, std::uint64_t generation) {
  std::array<std::uint8_t, file_header_bytes> header{};
  store_number(header, 0, generation);
  store_number(header, generation_bytes, size_);
  select_file(generation);
  size_ = synced_size_ = write_stored_file(files, path_, {header});
  marks_size_ = 0;
}

void Journal::begin_write(FileSystem& files) {
  if (!writable_) throw IoError("the journal in " + files.display("") + " cannot be written after an earlier failure");
  writable_ = false;
}

void Journal::write_mark(FileSystem& files) {
  synced_size_ = size_;
  std::array<std::uint8_t, mark_bytes> mark{};
  store_number(mark, 0, synced_size_);
  const ByteSpan part(mark);
  store_number(mark, mark_crc_at, placed_crc(part.first(mark_crc_at), generation_, marks_size_));
  files.append(marks_path_, marks_size_, {&part, 1});
  marks_size_ += mark_bytes;
}

void Journal::append(FileSystem& files, std::span<const ByteSpan> parts, bool sync) {
  begin_write(files);
  std::uint64_t size = 0;
  std::uint32_t crc = 0;
  for (const auto part : parts) {
    size += part.size();
    crc = crc32c(part, crc);
  }
  INVARIANT(size <= UINT32_MAX);
  std::array<std::uint8_t, entry_header_bytes> header{};
  store_number(header, 0, static_cast<std::uint32_t>(size));
  store_number(header, entry_crc_at, crc);
  store_number(header, entry_mark_at, synced_size_);
  store_number(header, entry_header_crc_at,
               placed_crc(ByteSpan(header).first(entry_header_crc_at), generation_, size_));

  gathered_.assign(1, header);
  gathered_.insert(gathered_.end(), parts.begin(), parts.end());
  files.append(path_, size_, gathered_);
  size_ += entry_header_bytes + size;
  bytes_since_checkpoint_ += entry_header_bytes + size;
  if (sync) {
    files.sync(path_);
    write_mark(files);
  }
  writable_ = true;
}

std::uint64_t Journal::bytes_since_checkpoint() const { return bytes_since_checkpoint_; }

std::uint64_t Journal::roll(FileSystem& files) {
  begin_write(files);
  if (synced_size_ < size_) files.sync(path_);
  start_file(files, generation_ + 1);
  bytes_since_checkpoint_ = 0;
  writable_ = true;
  return generation_;
}

void Journal::write_checkpoint(FileSystem& files, std::uint64_t generation, ByteSpan state) {
  std::array<std::uint8_t, generation_bytes> header{};
  store_number(header, 0, generation);
  write_stored_file(files, checkpoint_name, {header, state});
  remove_generations_before(files, generation);
}

}  // namespace understudy
