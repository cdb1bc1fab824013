#include <map>
#include <set>
#include <sstream>

#include "protocol/generator/schema.hpp"

namespace understudy::generator {
namespace {

// Empty for a struct.
std::string field_type(const std::string& cpp_type) {
  static const std::map<std::string, std::string> types{
      {"bool", "boolean"},       {"std::int8_t", "int8"},   {"std::int16_t", "int16"}, {"std::uint16_t", "uint16"},
      {"std::int32_t", "int32"}, {"std::int64_t", "int64"}, {"double", "float64"},     {"NodeId", "int32"},
      {"LeaderEpoch", "int32"},  {"ErrorCode", "error"},    {"Uuid", "uuid"},          {"std::string", "string"},
      {"Bytes", "bytes"},        {"Records", "records"},    {"BytesList", "records"}};
  const auto type = types.find(cpp_type);
  return type == types.end() ? "" : type->second;
}

std::string range(const std::optional<Versions>& versions) {
  return versions ? "{" + std::to_string(versions->first) + ", " + std::to_string(versions->last) + "}" : "{}";
}

std::string fields_of(const std::string& name) { return name + "_fields.data(), " + name + "_fields.size()"; }

class LayoutEmitter {
 public:
  explicit LayoutEmitter(const std::vector<Schema>& schemas) {
    for (const auto& schema : schemas) {
      for (const auto& type : schema.structs) structs_[type.name] = &type;
    }
  }

  std::string emit() {
    out_ << "// Generated from protocol/schema. Do not edit.\n#include <array>\n\n"
         << "#include \"protocol/kafka/layout.hpp\"\n\nnamespace understudy::kafka {\n";
    std::ostringstream apis;
    for (const auto& [name, type] : structs_) {
      if (type->role != Role::request) continue;
      apis << "      {" << type->api_key;
      for (const auto& message : {name, type->api_name + "Response"}) {
        emit_fields(message);
        apis << ", {\"" << message << "\", FieldType::structure, false, " << range(type->versions) << ", {}, -1, 0, "
             << fields_of(message) << "}";
      }
      apis << "},\n";
    }
    out_ << "\nstd::span<const ApiLayout> api_layouts() {\n  static constexpr ApiLayout layouts[] = {\n"
         << apis.str() << "  };\n  return layouts;\n}\n\n}  // namespace understudy::kafka\n";
    return out_.str();
  }

 private:
  void emit_fields(const std::string& name) {
    if (!emitted_.insert(name).second) return;
    const auto& fields = structs_.at(name)->fields;
    std::ostringstream rows;
    for (const auto& field : fields) {
      const auto type = field_type(field.cpp_type);
      if (type.empty()) emit_fields(field.cpp_type);
      rows << "    {\"" << field.name << "\", FieldType::" << (type.empty() ? "structure" : type) << ", "
           << (field.is_array ? "true" : "false") << ", " << range(field.versions) << ", " << range(field.nullable)
           << ", " << field.tag.value_or(-1) << ", " << (field.initial_value.empty() ? "0" : field.initial_value)
           << (type.empty() ? ", " + fields_of(field.cpp_type) : "") << "},\n";
    }
    out_ << "\nconstexpr std::array<FieldLayout, " << fields.size() << "> " << name << "_fields"
         << (fields.empty() ? "{}" : "{{\n" + rows.str() + "}}") << ";\n";
  }

  std::map<std::string, const Struct*> structs_;
  std::set<std::string> emitted_;
  std::ostringstream out_;
};

}  // namespace

std::string emit_layouts(const std::vector<Schema>& schemas) { return LayoutEmitter(schemas).emit(); }

}  // namespace understudy::generator
