// Values to msgpack and back, for anything that lists its UNDERSTUDY_FIELDS. Slow to compile: include it from source
// files only.
#pragma once

#include <msgpack.hpp>
#include <variant>

#include "protocol/bytes.hpp"
#include "protocol/malformed.hpp"

namespace understudy {

namespace packing {

template <class T>
concept HasFields = requires(T value) { value.fields([](auto&...) {}); };
template <class T>
concept Variant = requires { std::variant_size<T>::value; };
template <class T>
concept Optional = requires(T value) { value = std::nullopt; } && requires(T value) { value.has_value(); };
template <class T>
concept Pair = requires(T value) { value.second; };
template <class T>
concept Ticks = requires(T value) { typename T::period; };
template <class T>
concept Map = requires { typename T::mapped_type; };

using Packer = msgpack::packer<msgpack::sbuffer>;

template <class T>
void write(Packer& out, const T& value);
template <class T>
void read(const msgpack::object& in, T& value);

inline void write_all(Packer& out, const auto&... values) {
  out.pack_array(sizeof...(values));
  (write(out, values), ...);
}

inline std::span<const msgpack::object> elements(const msgpack::object& in) {
  if (in.type != msgpack::type::ARRAY) throw msgpack::type_error();
  return {in.via.array.ptr, in.via.array.size};
}

// Fields that the writer did not know keep their defaults.
inline void read_all(const msgpack::object& in, auto&... values) {
  [[maybe_unused]] const auto stored = elements(in);
  [[maybe_unused]] std::size_t next = 0;
  ((next < stored.size() ? read(stored[next++], values) : void()), ...);
}

template <class T>
void write(Packer& out, const T& value) {
  if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    out.pack(value);
  } else if constexpr (std::is_enum_v<T>) {
    out.pack(static_cast<std::int64_t>(value));
  } else if constexpr (std::is_same_v<T, Bytes> || std::is_same_v<T, std::vector<std::uint8_t>>) {
    const auto size = static_cast<std::uint32_t>(value.size());
    out.pack_bin(size);
    if (size > 0) out.pack_bin_body(reinterpret_cast<const char*>(value.data()), size);
  } else if constexpr (HasFields<T>) {
    value.fields([&out](const auto&... fields) { write_all(out, fields...); });
  } else if constexpr (Variant<T>) {
    std::visit([&](const auto& held) { write_all(out, value.index(), held); }, value);
  } else if constexpr (Optional<T>) {
    value ? write(out, *value) : void(out.pack_nil());
  } else if constexpr (Pair<T>) {
    write_all(out, value.first, value.second);
  } else if constexpr (Ticks<T>) {
    out.pack(value.count());
  } else {
    out.pack_array(static_cast<std::uint32_t>(value.size()));
    for (const auto& element : value) write(out, element);
  }
}

template <class T, std::size_t... Index>
void read_variant(const msgpack::object& in, T& value, std::index_sequence<Index...> /*alternatives*/) {
  const auto parts = elements(in);
  if (parts.size() != 2 || parts[0].as<std::size_t>() >= sizeof...(Index)) throw msgpack::type_error();
  ((parts[0].as<std::size_t>() == Index ? read(parts[1], value.template emplace<Index>()) : void()), ...);
}

template <class T>
void read(const msgpack::object& in, T& value) {
  if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
    in.convert(value);
  } else if constexpr (std::is_enum_v<T>) {
    value = static_cast<T>(in.as<std::int64_t>());
  } else if constexpr (std::is_same_v<T, Bytes>) {
    value = Bytes::copy_of(in.as<std::string_view>());
  } else if constexpr (std::is_same_v<T, std::vector<std::uint8_t>>) {
    const auto bytes = as_bytes(in.as<std::string_view>());
    value.assign(bytes.begin(), bytes.end());
  } else if constexpr (HasFields<T>) {
    value.fields([&in](auto&... fields) { read_all(in, fields...); });
  } else if constexpr (Variant<T>) {
    read_variant(in, value, std::make_index_sequence<std::variant_size_v<T>>());
  } else if constexpr (Optional<T>) {
    in.is_nil() ? value.reset() : read(in, value.emplace());
  } else if constexpr (Pair<T>) {
    read_all(in, value.first, value.second);
  } else if constexpr (Ticks<T>) {
    value = T(in.as<typename T::rep>());
  } else {
    value.clear();
    for (const auto& stored : elements(in)) {
      auto element = [] {
        if constexpr (Map<T>) {
          return std::pair<typename T::key_type, typename T::mapped_type>();
        } else {
          return typename T::value_type();
        }
      }();
      read(stored, element);
      value.insert(value.end(), std::move(element));
    }
  }
}

// Parses without copying strings, so the result must not outlive `bytes`.
[[nodiscard]] msgpack::object_handle parse(ByteSpan bytes);

}  // namespace packing

template <class T>
[[nodiscard]] Bytes pack(const T& value) {
  msgpack::sbuffer buffer(256);
  packing::Packer out(buffer);
  packing::write(out, value);
  return Bytes::copy_of(std::string_view(buffer.data(), buffer.size()));
}

// Throws Malformed.
template <class T>
[[nodiscard]] T unpack(ByteSpan bytes) {
  T value{};
  try {
    packing::read(packing::parse(bytes).get(), value);
  } catch (const msgpack::type_error&) {
    throw Malformed("a msgpack value has the wrong type");
  }
  return value;
}

}  // namespace understudy
