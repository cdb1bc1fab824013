#include <map>
#include <sstream>
#include <stdexcept>

#include "protocol/generator/schema.hpp"

namespace understudy::generator {
namespace {

constexpr std::string_view banner = "// Generated from protocol/schema. Do not edit.\n";
constexpr std::string_view open_namespace = "\nnamespace understudy::kafka {\n";
constexpr std::string_view close_namespace = "\n}  // namespace understudy::kafka\n";

std::string include(const std::string& name) { return "#include \"protocol/kafka/" + name + ".hpp\"\n"; }

// Records are Bytes to their users, and differ only in how null is read.
bool is_records(const Field& field) { return field.cpp_type == "Records"; }

std::string declared_type(const Field& field) {
  if (is_records(field)) return "Bytes";
  const auto type = field.is_array ? "std::vector<" + field.cpp_type + ">" : field.cpp_type;
  return field.nullable ? "std::optional<" + type + ">" : type;
}

std::string both(const std::string& left, const std::string& right) {
  return left.empty() || right.empty() ? left + right : left + " && " + right;
}

// Empty if `versions` covers all that the struct is ever used in.
std::string version_test(Versions versions, const Struct& owner) {
  return both(versions.first > owner.versions.first ? "version >= " + std::to_string(versions.first) : "",
              versions.last < owner.versions.last ? "version <= " + std::to_string(versions.last) : "");
}

std::string guard(const std::string& test) { return test.empty() ? "" : "if (" + test + ") "; }

// The arguments of read_value or write_value that follow the stream.
std::string arguments(const Field& field, const Struct& owner) {
  const auto null_test = field.nullable ? version_test(*field.nullable, owner) : "";
  return "value." + field.name + (null_test.empty() ? "" : ", " + null_test);
}

std::string read_call(const Field& field, const Struct& owner) {
  return (is_records(field) ? "read_records_field(in, " : "read_value(in, ") + arguments(field, owner) + ");\n";
}

std::string write_call(const Field& field, const Struct& owner) {
  return "write_value(out, " + arguments(field, owner) + ");\n";
}

std::string api_info(const Struct& message) {
  std::ostringstream out;
  out << "{" << message.api_key << ", \"" << message.api_name << "\", " << message.versions.first << ", "
      << message.versions.last << ", " << message.first_flexible_version << "}";
  return out.str();
}

std::string read_signature(const Struct& type) { return "void read_value(Reader& in, " + type.name + "& value)"; }

std::string write_signature(const Struct& type) {
  return "void write_value(Writer& out, const " + type.name + "& value)";
}

std::string decode_signature(const Struct& type) {
  return "void decode(Reader& in, " + type.name + "& message, std::int16_t version)";
}

std::string encode_signature(const Struct& type) {
  return "void encode(Writer& out, const " + type.name + "& message, std::int16_t version)";
}

void emit_struct(std::ostream& out, const Struct& type) {
  if (type.role == Role::request) out << "\nstruct " << type.api_name << "Response;\n";
  out << "\nstruct " << type.name << " {\n";
  if (type.role == Role::standalone) {
    out << "  static constexpr const char* message_name = \"" << type.name << "\";\n"
        << "  static constexpr std::int16_t min_version = " << type.versions.first << ";\n"
        << "  static constexpr std::int16_t max_version = " << type.versions.last << ";\n";
  } else if (type.is_message()) {
    out << "  static constexpr ApiInfo api" << api_info(type) << ";\n";
  }
  if (type.role == Role::request) out << "  using Response = " << type.api_name << "Response;\n";
  for (const auto& part : type.parts) out << "  using " << part << " = " << type.name << part << ";\n";
  std::string names;
  for (const auto& field : type.fields) {
    out << "  " << declared_type(field) << " " << field.name
        << (field.initial_value.empty() ? "" : "{" + field.initial_value + "}") << ";\n";
    names += (names.empty() ? "" : ", ") + field.name;
  }
  out << "  UNDERSTUDY_FIELDS(" << names << ")\n"
      << "  static constexpr const char* field_names = \"" << names << "\";\n"
      << "  bool operator==(const " << type.name << "&) const = default;\n};\n";
  if (type.role == Role::shared) out << read_signature(type) << ";\n" << write_signature(type) << ";\n";
  if (type.is_message()) out << decode_signature(type) << ";\n" << encode_signature(type) << ";\n";
}

void emit_opening(std::ostream& out, const Struct& type, const std::string& signature, std::string_view stream) {
  out << "\n" << (type.role == Role::shared ? "" : "static ") << signature << " {\n";
  out << "  [[maybe_unused]] const auto version = " << stream << ".version();\n";
  if (type.fields.empty()) out << "  static_cast<void>(value);\n";
}

void emit_reader(std::ostream& out, const Struct& type) {
  emit_opening(out, type, read_signature(type), "in");
  std::string tagged;
  for (const auto& field : type.fields) {
    const auto test = version_test(field.versions, type);
    if (field.tag) {
      tagged += "    " + guard(both("tag.number == " + std::to_string(*field.tag), test)) + read_call(field, type);
    } else {
      out << "  " << guard(test) << read_call(field, type);
    }
  }
  if (tagged.empty()) {
    out << "  in.skip_tags();\n}\n";
  } else {
    out << "  for (auto count = in.tag_count(); count > 0; --count) {\n    const auto tag = in.open_tag();\n"
        << tagged << "    in.close_tag(tag);\n  }\n}\n";
  }
}

void emit_writer(std::ostream& out, const Struct& type) {
  emit_opening(out, type, write_signature(type), "out");
  std::ostringstream tests;
  std::ostringstream tagged;
  std::string count = "0U";
  for (const auto& field : type.fields) {
    const auto test = version_test(field.versions, type);
    if (!field.tag) {
      out << "  " << guard(test) << write_call(field, type);
      continue;
    }
    const auto present = "has_" + field.name;
    const auto differs = "value." + field.name + " != " + declared_type(field) + "{" + field.initial_value + "}";
    tests << "  const bool " << present << " = " << both(test, differs) << ";\n";
    count += " + " + present;
    tagged << "  if (" << present << ") {\n    const auto start = out.open_tag(" << *field.tag << ");\n    "
           << write_call(field, type) << "    out.close_tag(start);\n  }\n";
  }
  out << "  if (!out.flexible()) return;\n"
      << tests.str() << "  out.unsigned_varint(" << count << ");\n"
      << tagged.str() << "}\n";
}

void emit_entry_points(std::ostream& out, const Struct& type) {
  const auto known =
      "version >= " + std::to_string(type.versions.first) + " && version <= " + std::to_string(type.versions.last);
  const auto set_version = ".set_version(version, version >= " + std::to_string(type.first_flexible_version) + ");\n";
  out << "\n"
      << decode_signature(type) << " {\n  if (!(" << known << ")) reject_version(\"" << type.name << "\", version);\n"
      << "  in" << set_version << "  read_value(in, message);\n}\n\n"
      << encode_signature(type) << " {\n  INVARIANT(" << known << ");\n"
      << "  out" << set_version << "  write_value(out, message);\n}\n";
}

std::string names_with_role(const std::vector<Schema>& schemas, Role role) {
  std::string names;
  for (const auto& schema : schemas) {
    for (const auto& type : schema.structs) {
      if (type.role == role) names += (names.empty() ? "\n    " : ",\n    ") + type.name;
    }
  }
  return names;
}

}  // namespace

std::string emit_header(const Schema& schema) {
  std::ostringstream out;
  out << banner << "#pragma once\n\n" << include("api");
  for (const auto& name : schema.imports) out << include(name);
  out << open_namespace;
  for (const auto& type : schema.structs) emit_struct(out, type);
  out << close_namespace;
  return out.str();
}

std::string emit_source(const Schema& schema) {
  std::ostringstream out;
  out << banner << include(schema.name) << "\n#include \"protocol/invariant.hpp\"\n"
      << include("values") << open_namespace;
  for (const auto& type : schema.structs) {
    emit_reader(out, type);
    emit_writer(out, type);
    if (type.is_message()) emit_entry_points(out, type);
  }
  out << close_namespace;
  return out.str();
}

std::string emit_index_header(const std::vector<Schema>& schemas) {
  std::ostringstream out;
  out << banner << "#pragma once\n\n";
  for (const auto& schema : schemas) out << include(schema.name);
  out << open_namespace << "\ntemplate <class... Message>\nstruct MessageTypes {};\n\n"
      << "using AllRequests = MessageTypes<" << names_with_role(schemas, Role::request) << ">;\n"
      << "using AllStandaloneMessages = MessageTypes<" << names_with_role(schemas, Role::standalone) << ">;\n"
      << close_namespace;
  return out.str();
}

std::string emit_index_source(const std::vector<Schema>& schemas) {
  std::map<int, std::string> apis;
  for (const auto& schema : schemas) {
    for (const auto& type : schema.structs) {
      if (type.role == Role::request && !apis.emplace(type.api_key, api_info(type)).second) {
        throw std::runtime_error(schema.name + ".schema: error: the key of " + type.api_name + " is taken");
      }
    }
  }
  std::ostringstream out;
  out << banner << include("api") << open_namespace
      << "\nstd::span<const ApiInfo> known_apis() {\n  static constexpr ApiInfo apis[] = {\n";
  for (const auto& [key, info] : apis) out << "      " << info << ",\n";
  out << "  };\n  return apis;\n}\n" << close_namespace;
  return out.str();
}

}  // namespace understudy::generator
