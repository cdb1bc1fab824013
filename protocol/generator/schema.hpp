// What a schema file says. protocol/schema/README.md describes the language.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace understudy::generator {

inline constexpr int no_last_version = INT16_MAX;

struct Versions {
  int first = 0;
  int last = no_last_version;
};

struct BuiltinType {
  std::string_view name;
  std::string_view cpp_type;
  std::string_view initial_value;  // Empty if the type initialises itself.
  bool may_be_null = false;
};

struct Field {
  std::string name;
  std::string cpp_type;  // Of one element, for an array.
  bool is_array = false;
  Versions versions;
  std::optional<Versions> nullable;
  std::optional<int> tag;
  std::string initial_value;
};

enum class Role : std::uint8_t { part, shared, request, response, standalone };

struct Struct {
  Role role = Role::part;
  std::string name;
  std::vector<Field> fields;
  // Structs defined inside this one at any depth, by their short names. Their C++ names begin with this one's.
  std::vector<std::string> parts;
  // The rest is for requests, responses and standalone messages.
  std::string api_name;
  int api_key = -1;
  Versions versions;
  int first_flexible_version = no_last_version;

  [[nodiscard]] bool is_message() const { return role != Role::part && role != Role::shared; }
};

struct Schema {
  std::string name;
  std::vector<std::string> imports;
  std::vector<Struct> structs;  // Each comes after those that it holds.
};

// Throws std::runtime_error, naming the file and line.
[[nodiscard]] Schema parse_schema(const std::string& path);

[[nodiscard]] std::string emit_header(const Schema& schema);
[[nodiscard]] std::string emit_source(const Schema& schema);
// all.hpp and all.cpp, which list the messages of every schema.
[[nodiscard]] std::string emit_index_header(const std::vector<Schema>& schemas);
[[nodiscard]] std::string emit_index_source(const std::vector<Schema>& schemas);
// The tables behind protocol/kafka/layout.hpp.
[[nodiscard]] std::string emit_layouts(const std::vector<Schema>& schemas);

}  // namespace understudy::generator
