#include "protocol/kafka/wire.hpp"

#include <algorithm>
#include <string>

#include "protocol/kafka/values.hpp"

namespace understudy::kafka {

void reject_version(const char* message_name, std::int16_t version) {
  throw Malformed(std::string(message_name) + " has no version " + std::to_string(version));
}

void reject_null() { throw Malformed("a field that cannot be null is null"); }

Reader::Reader(Bytes bytes, std::size_t elements_max)
    : bytes_(std::move(bytes)), next_(bytes_.data()), end_(next_ + bytes_.size()), elements_left_(elements_max) {}

void Reader::reject_short_input() { throw Malformed("the message ends in the middle of a field"); }

std::uint32_t Reader::unsigned_varint() {
  std::uint32_t value = 0;
  for (unsigned shift = 0; shift < 32; shift += 7) {
    const std::uint32_t byte = *take(1);
    value |= (byte & 0x7FU) << shift;
    if (byte < 0x80U) return value;
  }
  throw Malformed("a varint is longer than five bytes");
}

template <class Classic>
std::optional<std::size_t> Reader::length() {
  const auto length = flexible_ ? std::int64_t{unsigned_varint()} - 1 : std::int64_t{integer<Classic>()};
  if (length < 0) return std::nullopt;
  if (static_cast<std::size_t>(length) > remaining()) {
    throw Malformed("a length of " + std::to_string(length) + " is above the " + std::to_string(remaining()) +
                    " bytes that are left");
  }
  return length;
}

std::optional<std::string_view> Reader::string() {
  const auto size = length<std::int16_t>();
  if (!size) return std::nullopt;
  if (*size > string_size_max) throw Malformed("a string is longer than 32767 bytes");
  return as_text({take(*size), *size});
}

Bytes Reader::slice(std::size_t size) {
  const auto position = static_cast<std::size_t>(take(size) - bytes_.data());
  return size == 0 ? Bytes() : bytes_.slice(position, size);
}

std::optional<Bytes> Reader::bytes() {
  const auto size = length<std::int32_t>();
  if (!size) return std::nullopt;
  return slice(*size);
}

std::optional<std::size_t> Reader::array_size() {
  const auto size = length<std::int32_t>();
  if (size.value_or(0) > elements_left_) throw Malformed("the message has too many array elements");
  elements_left_ -= size.value_or(0);
  return size;
}

Reader::Tag Reader::open_tag() {
  const auto number = unsigned_varint();
  const auto size = unsigned_varint();
  if (size > remaining()) reject_short_input();
  return {number, std::exchange(end_, next_ + size)};
}

void Reader::skip_tags() {
  for (auto count = tag_count(); count > 0; --count) close_tag(open_tag());
}

void Writer::grow(std::size_t extra) {
  constexpr std::size_t first_capacity = 256;
  auto larger = Bytes::uninitialised(std::max({first_capacity, 2 * buffer_.size(), size_ + extra}));
  std::copy_n(buffer_.data(), size_, larger.writable().data());
  buffer_ = std::move(larger);
}

void Writer::copy(ByteSpan bytes) { std::copy_n(bytes.data(), bytes.size(), extend(bytes.size())); }

void Writer::unsigned_varint(std::uint32_t value) {
  for (; value >= 0x80U; value >>= 7U) *extend(1) = static_cast<std::uint8_t>(value | 0x80U);
  *extend(1) = static_cast<std::uint8_t>(value);
}

void Writer::string(std::string_view text) {
  auto size = std::min(text.size(), string_size_max);
  // A cut must not fall inside a UTF-8 character.
  while (size > 0 && size < text.size() && (static_cast<std::uint8_t>(text[size]) & 0xC0U) == 0x80U) --size;
  length(static_cast<std::int16_t>(size));
  copy(as_bytes(text).first(size));
}

void Writer::null_string() { length<std::int16_t>(-1); }

void Writer::bytes(std::span<const Bytes> pieces) {
  array_size(total_size(pieces));
  splice(pieces);
}

void Writer::splice(std::span<const Bytes> pieces) {
  for (const auto& piece : pieces) {
    if (piece.size() < spliced_size_min || open_tags_ > 0) {
      copy(piece.span());
    } else {
      splices_.push_back({size_, piece});
    }
  }
}

std::size_t Writer::open_tag(std::uint32_t number) {
  unsigned_varint(number);
  ++open_tags_;
  return size_;
}

// The value's size goes before it but is known only now, so it is written after and rotated into place.
void Writer::close_tag(std::size_t start) {
  --open_tags_;
  const auto end = size_;
  unsigned_varint(static_cast<std::uint32_t>(end - start));
  auto* data = buffer_.writable().data();
  std::rotate(data + start, data + end, data + size_);
}

BytesList Writer::finish() && {
  BytesList pieces;
  pieces.reserve(2 * splices_.size() + 1);
  std::size_t taken = 0;
  const auto take_up_to = [&](std::size_t position) {
    if (position > taken) pieces.push_back(buffer_.slice(taken, position - taken));
    taken = position;
  };
  for (auto& splice : splices_) {
    take_up_to(splice.position);
    pieces.push_back(std::move(splice.piece));
  }
  take_up_to(size_);
  return pieces;
}

}  // namespace understudy::kafka
