// The checksummed, versioned envelope that begins each file that is not a segment or an index.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/disk/file_system.hpp"

namespace understudy {

inline constexpr std::uint32_t storage_format = 1;

// Little-endian numbers.
template <class Number>
void store_number(std::span<std::uint8_t> bytes, std::size_t position, Number number) {
  for (std::size_t index = 0; index < sizeof(Number); ++index)
    bytes[position + index] = static_cast<std::uint8_t>(static_cast<std::uint64_t>(number) >> 8 * index);
}

template <class Number>
[[nodiscard]] Number load_number(ByteSpan bytes, std::size_t position) {
  std::uint64_t number = 0;
  for (std::size_t index = 0; index < sizeof(Number); ++index)
    number |= std::uint64_t{bytes[position + index]} << 8 * index;
  return static_cast<Number>(number);
}

// Replaces the file durably: a crash leaves the old one or the new one. Gives its size.
std::uint64_t write_stored_file(FileSystem& files, const std::string& path, std::initializer_list<ByteSpan> body);

struct StoredFile {
  Bytes whole;
  Bytes body;
  std::size_t body_end = 0;  // Where anything appended since begins.
};

// Gives nothing if the file is missing, cut short or fails a checksum. Throws NewerFormat.
[[nodiscard]] std::optional<StoredFile> read_stored_file(FileSystem& files, const std::string& path);

// Throws NewerFormat if read_stored_file would, and reads only the start of the file.
void refuse_newer_format(FileSystem& files, const std::string& path);

// Says why read_stored_file gave nothing.
[[nodiscard]] std::string describe_unreadable(FileSystem& files, const std::string& path);

}  // namespace understudy
