// The primitive types of Kafka's wire protocol. In a flexible version lengths are varints and structs end in tags.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "protocol/big_endian.hpp"
#include "protocol/bytes.hpp"
#include "protocol/malformed.hpp"

namespace understudy::kafka {

// A decoded element can take a hundred times its size on the wire, so the size of a frame does not bound them enough.
inline constexpr std::size_t decoded_elements_max = 500'000;
inline constexpr std::size_t string_size_max = INT16_MAX;
// Smaller pieces cost less to copy than to gather.
inline constexpr std::size_t spliced_size_min = 512;

// Every read throws Malformed on bad input. Bytes left over at the end are no error, as in Kafka.
class Reader {
 public:
  struct Tag {
    std::uint32_t number = 0;
    const std::uint8_t* outer_end = nullptr;
  };

  explicit Reader(Bytes bytes, std::size_t elements_max = decoded_elements_max);

  void set_version(std::int16_t version, bool flexible) {
    version_ = version;
    flexible_ = flexible;
  }
  [[nodiscard]] std::int16_t version() const { return version_; }
  [[nodiscard]] std::size_t remaining() const { return static_cast<std::size_t>(end_ - next_); }

  template <std::integral Integer>
  Integer integer() {
    return load_big_endian<Integer>(take(sizeof(Integer)));
  }
  std::uint32_t unsigned_varint();

  // These give nothing for null. Strings and bytes refer to the input.
  std::optional<std::string_view> string();
  std::optional<Bytes> bytes();
  std::optional<std::size_t> array_size();

  Bytes rest() { return slice(remaining()); }

  std::uint32_t tag_count() { return flexible_ ? unsigned_varint() : 0; }
  // Reads stay inside a tag's value until it is closed, which skips what is left of it.
  Tag open_tag();
  void close_tag(Tag tag) { next_ = std::exchange(end_, tag.outer_end); }
  void skip_tags();

 private:
  [[noreturn]] static void reject_short_input();

  const std::uint8_t* take(std::size_t size) {
    if (size > remaining()) reject_short_input();
    return std::exchange(next_, next_ + size);
  }
  Bytes slice(std::size_t size);
  template <class Classic>
  std::optional<std::size_t> length();

  Bytes bytes_;
  const std::uint8_t* next_;
  const std::uint8_t* end_;
  std::size_t elements_left_;
  std::int16_t version_ = 0;
  bool flexible_ = false;
};

// Writes into one growing buffer. Large pieces of bytes are not copied: they take their place in the result.
class Writer {
 public:
  void set_version(std::int16_t version, bool flexible) {
    version_ = version;
    flexible_ = flexible;
  }
  [[nodiscard]] std::int16_t version() const { return version_; }
  [[nodiscard]] bool flexible() const { return flexible_; }

  template <std::integral Integer>
  void integer(Integer value) {
    store_big_endian(extend(sizeof(Integer)), value);
  }
  void unsigned_varint(std::uint32_t value);

  // Cuts text above string_size_max, which an error message that quotes a client's own string can be.
  void string(std::string_view text);
  void null_string();
  void bytes(std::span<const Bytes> pieces);
  void array_size(std::size_t size) { length<std::int32_t>(static_cast<std::int32_t>(size)); }
  void null_array_or_bytes() { length<std::int32_t>(-1); }
  // Adds the pieces with no length before them.
  void splice(std::span<const Bytes> pieces);

  // Write the tag's value between these two.
  [[nodiscard]] std::size_t open_tag(std::uint32_t number);
  void close_tag(std::size_t start);

  [[nodiscard]] BytesList finish() &&;

 private:
  struct Splice {
    std::size_t position = 0;
    Bytes piece;
  };

  std::uint8_t* extend(std::size_t size) {
    if (size > buffer_.size() - size_) grow(size);
    return buffer_.writable().data() + std::exchange(size_, size_ + size);
  }
  void grow(std::size_t extra);
  void copy(ByteSpan bytes);

  template <class Classic>
  void length(Classic size) {
    flexible_ ? unsigned_varint(static_cast<std::uint32_t>(size) + 1) : integer(size);
  }

  Bytes buffer_;
  std::size_t size_ = 0;
  std::vector<Splice> splices_;
  int open_tags_ = 0;
  std::int16_t version_ = 0;
  bool flexible_ = false;
};

}  // namespace understudy::kafka
