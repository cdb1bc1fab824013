// How each C++ type of a generated field is read and written. Generated code adds overloads for its structs.
#pragma once

#include <bit>
#include <string>

#include "protocol/ids.hpp"
#include "protocol/kafka/wire.hpp"

namespace understudy::kafka {

[[noreturn]] void reject_version(const char* message_name, std::int16_t version);
[[noreturn]] void reject_null();

template <class T>
concept Scalar = std::is_arithmetic_v<T> || std::is_enum_v<T>;

template <Scalar T>
void read_value(Reader& in, T& value) {
  if constexpr (std::is_same_v<T, bool>) {
    value = in.integer<std::uint8_t>() != 0;
  } else if constexpr (std::is_same_v<T, double>) {
    value = std::bit_cast<double>(in.integer<std::uint64_t>());
  } else if constexpr (std::is_enum_v<T>) {
    value = T{in.integer<std::underlying_type_t<T>>()};
  } else {
    value = in.integer<T>();
  }
}

template <Scalar T>
void write_value(Writer& out, T value) {
  if constexpr (std::is_same_v<T, bool>) {
    out.integer<std::uint8_t>(value ? 1 : 0);
  } else if constexpr (std::is_same_v<T, double>) {
    out.integer(std::bit_cast<std::uint64_t>(value));
  } else if constexpr (std::is_enum_v<T>) {
    out.integer(raw(value));
  } else {
    out.integer(value);
  }
}

inline void read_value(Reader& in, Uuid& value) {
  value.high = in.integer<std::uint64_t>();
  value.low = in.integer<std::uint64_t>();
}

inline void write_value(Writer& out, const Uuid& value) {
  out.integer(value.high);
  out.integer(value.low);
}

// The types with a length before them. read_unless_null leaves `value` alone, and gives false, for a length of -1.

inline bool read_unless_null(Reader& in, std::string& value) {
  const auto text = in.string();
  if (text) value = *text;
  return text.has_value();
}

inline bool read_unless_null(Reader& in, Bytes& value) {
  auto bytes = in.bytes();
  if (bytes) value = std::move(*bytes);
  return bytes.has_value();
}

template <class T>
bool read_unless_null(Reader& in, std::vector<T>& value) {
  const auto size = in.array_size();
  if (!size) return false;
  value = std::vector<T>(*size);
  for (auto& element : value) read_value(in, element);
  return true;
}

template <class T>
concept HasLength = requires(T value) { value.size(); };

template <HasLength T>
void read_value(Reader& in, T& value) {
  if (!read_unless_null(in, value)) reject_null();
}

inline void write_value(Writer& out, const std::string& value) { out.string(value); }
inline void write_value(Writer& out, const Bytes& value) { out.bytes({&value, 1}); }

template <class T>
void write_value(Writer& out, const std::vector<T>& value) {
  out.array_size(value.size());
  for (const auto& element : value) write_value(out, element);
}

// Null records are read as empty, and never written: librdkafka cannot parse them.

inline void read_records_field(Reader& in, Bytes& value) { read_unless_null(in, value); }

inline void read_value(Reader& in, BytesList& value) {
  Bytes records;
  read_records_field(in, records);
  if (!records.empty()) value.push_back(std::move(records));
}

inline void write_value(Writer& out, const BytesList& value) { out.bytes(value); }

template <class T>
void read_value(Reader& in, std::optional<T>& value, bool may_be_null = true) {
  if (!may_be_null) return read_value(in, value.emplace());
  if constexpr (HasLength<T>) {
    if (!read_unless_null(in, value.emplace())) value.reset();
  } else if (in.integer<std::int8_t>() >= 0) {
    read_value(in, value.emplace());
  }
}

// In a version that has no null, nothing is written as the empty value.
template <class T>
void write_value(Writer& out, const std::optional<T>& value, bool may_be_null = true) {
  if constexpr (!HasLength<T>) {
    if (may_be_null) out.integer<std::int8_t>(value ? 1 : -1);
  }
  if (value) {
    write_value(out, *value);
  } else if (!may_be_null) {
    write_value(out, T{});
  } else if constexpr (std::is_same_v<T, std::string>) {
    out.null_string();
  } else if constexpr (HasLength<T>) {
    out.null_array_or_bytes();
  }
}

}  // namespace understudy::kafka
