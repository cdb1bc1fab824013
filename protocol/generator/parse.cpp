#include <algorithm>
#include <array>
#include <charconv>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include "protocol/generator/schema.hpp"

namespace understudy::generator {
namespace {

constexpr auto builtin_types = std::to_array<BuiltinType>({
    {"bool", "bool", "false"},
    {"int8", "std::int8_t", "0"},
    {"int16", "std::int16_t", "0"},
    {"uint16", "std::uint16_t", "0"},
    {"int32", "std::int32_t", "0"},
    {"int64", "std::int64_t", "0"},
    {"float64", "double", "0"},
    {"node", "NodeId", "-1"},
    {"leader_epoch", "LeaderEpoch", "-1"},
    {"error", "ErrorCode", "0"},
    {"uuid", "Uuid", ""},
    {"string", "std::string", "", true},
    {"bytes", "Bytes", "", true},
    {"records", "Records", ""},
    {"record_list", "BytesList", ""},
});

constexpr int import_depth_max = 8;

class Parser {
 public:
  Parser(std::string path, int import_depth) : path_(std::move(path)), file_(path_), import_depth_(import_depth) {}

  Schema parse() {
    if (!file_) fail("cannot read the file");
    const auto name_start = path_.rfind('/') + 1;
    schema_.name = path_.substr(name_start, path_.rfind('.') - name_start);
    while (next_line()) {
      if (words_.size() < 2) fail("expected a keyword and a name");
      if (words_[0] == "import") {
        parse_import(path_.substr(0, name_start));
      } else if (words_[0] == "api") {
        parse_api();
      } else if (words_[0] == "message") {
        parse_outer(parse_heading(Role::standalone));
      } else if (words_[0] == "struct") {
        parse_outer({.role = Role::shared, .name = words_[1]});
      } else {
        fail("expected import, api, message or struct, not " + words_[0]);
      }
    }
    return schema_;
  }

 private:
  [[noreturn]] void fail(const std::string& reason) const {
    throw std::runtime_error(path_ + ":" + std::to_string(line_) + ": error: " + reason);
  }

  // Splits the next line that says anything into words_, taking off a closing "{".
  bool next_line() {
    words_.clear();
    for (std::string text; words_.empty() && std::getline(file_, text); ++line_) {
      std::istringstream stream(text.substr(0, text.find('#')));
      for (std::string word; stream >> word;) words_.push_back(word);
    }
    opens_block_ = words_.size() > 1 && words_.back() == "{";
    if (opens_block_) words_.pop_back();
    return !words_.empty();
  }

  bool next_line_in_block() {
    if (!next_line()) fail("a block is not closed");
    return words_[0] != "}";
  }

  // Removes the word `key=VALUE` from the line.
  std::optional<std::string> take_option(const std::string& key) {
    for (auto word = words_.begin(); word != words_.end(); ++word) {
      if (!word->starts_with(key + "=")) continue;
      auto value = word->substr(key.size() + 1);
      words_.erase(word);
      return value;
    }
    return std::nullopt;
  }

  std::string take_required(const std::string& key) {
    auto value = take_option(key);
    if (!value) fail("missing " + key + "=");
    return *value;
  }

  void expect_words(std::size_t count) const {
    if (words_.size() > count) fail("unexpected " + words_[count]);
  }

  [[nodiscard]] int parse_number(const std::string& text) const {
    std::int16_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || *end != '\0' || number < 0) fail("expected a number, not '" + text + "'");
    return number;
  }

  [[nodiscard]] Versions parse_versions(const std::string& text) const {
    if (text.ends_with('+')) return {parse_number(text.substr(0, text.size() - 1))};
    const auto dash = text.find('-');
    const Versions versions{parse_number(text.substr(0, dash)), parse_number(text.substr(dash + 1))};
    if (versions.first > versions.last) fail("the range " + text + " is empty");
    return versions;
  }

  void parse_import(const std::string& directory) {
    expect_words(2);
    if (import_depth_ == import_depth_max) fail("the imports form a cycle");
    schema_.imports.push_back(words_[1]);
    for (const auto& imported : Parser(directory + words_[1] + ".schema", import_depth_ + 1).parse().structs) {
      if (imported.role == Role::shared) shared_.push_back(imported.name);
    }
  }

  Struct parse_heading(Role role) {
    Struct message{.role = role, .name = words_[1], .versions = parse_versions(take_required("versions"))};
    if (message.versions.last == no_last_version) fail("a message needs a last version");
    if (const auto flexible = take_option("flexible")) message.first_flexible_version = parse_number(*flexible);
    if (role != Role::standalone) message.api_key = parse_number(take_required("key"));
    expect_words(2);
    return message;
  }

  void parse_api() {
    auto message = parse_heading(Role::request);
    message.api_name = message.name;
    for (const auto role : {Role::request, Role::response}) {
      const std::string keyword = role == Role::request ? "request" : "response";
      if (!next_line_in_block() || words_[0] != keyword) fail("expected " + keyword);
      message.role = role;
      message.name = message.api_name + (role == Role::request ? "Request" : "Response");
      parse_outer(message);
    }
    if (next_line_in_block()) fail("expected }");
  }

  void parse_outer(Struct outer) {
    if (!opens_block_) fail("expected {");
    outer.fields = parse_fields(outer);
    if (outer.role == Role::shared) shared_.push_back(outer.name);
    schema_.structs.push_back(outer);
  }

  std::vector<Field> parse_fields(Struct& outer) {
    std::vector<Field> fields;
    int last_tag = -1;
    while (next_line_in_block()) {
      const auto field = parse_field(outer);
      if (field.tag) {
        if (*field.tag <= last_tag) fail("tags must rise within a struct");
        last_tag = *field.tag;
      }
      fields.push_back(field);
    }
    return fields;
  }

  Field parse_field(Struct& outer) {
    Field field;
    const auto initial_value = take_option("default");
    const auto null_versions = take_option("null");
    if (const auto tag = take_option("tag")) field.tag = parse_number(*tag);
    if (words_.size() < 2) fail("a field needs a name and a type");
    expect_words(3);
    field.name = words_[0];
    if (words_.size() == 3) field.versions = parse_versions(words_[2]);

    auto type = words_[1];
    field.is_array = type.starts_with("[]");
    if (field.is_array) type.erase(0, 2);
    if (type.ends_with('?')) {
      type.pop_back();
      field.nullable = null_versions ? parse_versions(*null_versions) : Versions{};
    } else if (null_versions) {
      fail("null= needs a type that ends in ?");
    }

    const auto* builtin = std::ranges::find(builtin_types, type, &BuiltinType::name);
    if (builtin == builtin_types.end()) {
      if (field.nullable && field.tag && !field.is_array) fail("a tagged struct cannot be nullable");
      field.cpp_type = parse_struct_type(outer, type);
    } else {
      if (opens_block_) fail(type + " has no fields");
      if (field.nullable && !field.is_array && !builtin->may_be_null) fail(type + " cannot be nullable");
      field.cpp_type = builtin->cpp_type;
      if (!field.is_array) field.initial_value = builtin->initial_value;
    }
    if (initial_value) {
      if (field.initial_value.empty()) fail("only numbers and booleans take a default");
      field.initial_value = *initial_value;
    }
    return field;
  }

  // Gives the C++ name of the struct that this line defines or refers to.
  std::string parse_struct_type(Struct& outer, const std::string& type) {
    const bool is_part = std::ranges::count(outer.parts, type) > 0;
    if (opens_block_) {
      if (is_part) fail(type + " is defined twice");
      Struct part{.name = outer.name + type, .fields = parse_fields(outer), .versions = outer.versions};
      schema_.structs.push_back(part);
      outer.parts.push_back(type);
      return part.name;
    }
    if (is_part) return outer.name + type;
    if (std::ranges::count(shared_, type) == 0) fail("unknown type " + type);
    return type;
  }

  std::string path_;
  std::ifstream file_;
  int import_depth_;
  int line_ = 0;
  std::vector<std::string> words_;
  bool opens_block_ = false;
  std::vector<std::string> shared_;
  Schema schema_;
};

}  // namespace

Schema parse_schema(const std::string& path) { return Parser(path, 0).parse(); }

}  // namespace understudy::generator
