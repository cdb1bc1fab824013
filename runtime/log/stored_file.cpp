#include "runtime/log/stored_file.hpp"

#include <algorithm>
#include <array>

#include "protocol/records/crc32c.hpp"
#include "runtime/log/journal.hpp"

namespace understudy {
namespace {

// The version has a checksum of its own, so that damage is never taken for a newer format.
constexpr std::string_view magic = "USTD";
constexpr std::size_t version_at = 4;
constexpr std::size_t version_crc_at = 8;
constexpr std::size_t body_size_at = 12;
constexpr std::size_t body_crc_at = 20;
constexpr std::size_t body_at = 24;

// Throws NewerFormat.
bool version_holds(FileSystem& files, const std::string& path, const Bytes& start) {
  const auto bytes = start.span();
  if (bytes.size() < body_size_at || !start.text().starts_with(magic) ||
      load_number<std::uint32_t>(bytes, version_crc_at) != crc32c(bytes.first(version_crc_at)))
    return false;
  const auto version = load_number<std::uint32_t>(bytes, version_at);
  if (version <= storage_format) return true;
  throw NewerFormat(files.display(path) + " has format " + std::to_string(version) +
                    ", from a newer release; this one reads format " + std::to_string(storage_format));
}

}  // namespace

std::uint64_t write_stored_file(FileSystem& files, const std::string& path, std::initializer_list<ByteSpan> body) {
  std::array<std::uint8_t, body_at> header{};
  std::vector<ByteSpan> parts{header};
  std::uint64_t size = 0;
  std::uint32_t crc = 0;
  for (const auto part : body) {
    parts.push_back(part);
    size += part.size();
    crc = crc32c(part, crc);
  }
  std::ranges::copy(magic, header.begin());
  store_number(header, version_at, storage_format);
  store_number(header, version_crc_at, crc32c(ByteSpan(header).first(version_crc_at)));
  store_number(header, body_size_at, size);
  store_number(header, body_crc_at, crc);

  const auto draft = path + ".new";
  if (files.size(draft)) files.remove(draft);
  files.append(draft, 0, parts);
  files.sync(draft);
  files.rename(draft, path);
  return body_at + size;
}

std::optional<StoredFile> read_stored_file(FileSystem& files, const std::string& path) {
  const auto file_size = files.size(path);
  if (!file_size) return std::nullopt;
  const auto whole = files.read(path, 0, *file_size);
  const auto bytes = whole.span();
  if (!version_holds(files, path, whole) || bytes.size() < body_at) return std::nullopt;
  const auto size = load_number<std::uint64_t>(bytes, body_size_at);
  if (size > bytes.size() - body_at) return std::nullopt;
  auto body = whole.slice(body_at, size);
  if (crc32c(body.span()) != load_number<std::uint32_t>(bytes, body_crc_at)) return std::nullopt;
  return StoredFile{.whole = whole, .body = std::move(body), .body_end = body_at + size};
}

void refuse_newer_format(FileSystem& files, const std::string& path) {
  version_holds(files, path, files.read(path, 0, body_size_at));
}

std::string describe_unreadable(FileSystem& files, const std::string& path) {
  return files.display(path) + (files.size(path) ? " is damaged" : " is missing");
}

}  // namespace understudy
