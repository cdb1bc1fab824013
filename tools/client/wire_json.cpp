#include "tools/client/wire_json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>

#include "actors/cluster/fault_options.hpp"
#include "protocol/invariant.hpp"
#include "protocol/kafka/values.hpp"
#include "protocol/records/record.hpp"
#include "runtime/text.hpp"

namespace understudy::client {
namespace {

using kafka::FieldLayout;
using kafka::FieldType;

constexpr int json_depth_max = 32;
constexpr std::array<std::string_view, 5> codecs{"none", "gzip", "snappy", "lz4", "zstd"};

// A value that a user gave, with where it is in the request.
struct Given {
  const Json* value = nullptr;  // Null if it was left out.
  std::string path;

  [[noreturn]] void refuse(std::string_view wanted) const {
    throw std::invalid_argument(
        fmt::format("{} must be {}, not {}", path.empty() ? "the request" : path, wanted, quote(json_text(*value))));
  }

  [[nodiscard]] bool is_absent() const { return value == nullptr || value->is_null(); }

  [[nodiscard]] Given member(std::string_view key) const {
    const std::string name(key);
    return {value != nullptr && value->contains(name) ? &value->at(name) : nullptr,
            path.empty() ? name : path + "." + name};
  }

  [[nodiscard]] std::vector<Given> elements() const {
    std::vector<Given> all;
    if (value == nullptr) return all;
    if (!value->is_array()) refuse("a list");
    for (const auto& element : *value) all.push_back({&element, fmt::format("{}[{}]", path, all.size())});
    return all;
  }

  void check_keys(std::span<const std::string_view> keys) const {
    if (value == nullptr) return;
    if (!value->is_object()) refuse("an object");
    for (const auto& [key, ignored] : value->get_ref<const Json::object_t&>()) {
      if (std::ranges::count(keys, key) > 0) continue;
      const auto hint = suggestion(key, keys);
      throw std::invalid_argument(fmt::format("unknown field {}{}", quote(member(key).path),
                                              hint.empty() ? "; the fields there are " + join(keys, ", ") : hint));
    }
  }

  template <class Integer>
  [[nodiscard]] Integer integer(std::int64_t initial) const {
    if (value == nullptr) return static_cast<Integer>(initial);
    if (const auto number = parse_number<Integer>(json_text(*value))) return *number;
    refuse(fmt::format("a whole number from {} to {}", +std::numeric_limits<Integer>::min(),
                       +std::numeric_limits<Integer>::max()));
  }

  [[nodiscard]] bool boolean(bool initial) const {
    if (value != nullptr && !value->is_boolean()) refuse("true or false");
    return value == nullptr ? initial : value->get<bool>();
  }

  [[nodiscard]] double real() const {
    if (value != nullptr && !value->is_number()) refuse("a number");
    return value == nullptr ? 0 : value->get<double>();
  }

  [[nodiscard]] std::string text() const {
    if (value != nullptr && !value->is_string()) refuse("a string");
    return value == nullptr ? "" : value->get<std::string>();
  }

  [[nodiscard]] Uuid uuid() const {
    const auto id = value == nullptr ? Uuid{} : Uuid::parse(text());
    if (!id) refuse("an id of 22 characters");
    return *id;
  }

  [[nodiscard]] std::int16_t error() const {
    if (value == nullptr || !value->is_string()) return integer<std::int16_t>(0);
    // As `error_name` writes a code that it does not know.
    const auto name = text();
    const auto unknown = parse_number<std::int16_t>(name.starts_with("ERROR_") ? name.substr(name.find('_') + 1) : "");
    return unknown ? *unknown : raw(parse_error_code(name));
  }

  [[nodiscard]] Bytes bytes() const {
    if (value == nullptr || !value->is_object()) return Bytes::copy_of(text());
    check_keys(std::to_array<std::string_view>({"hex"}));
    const auto hex = member("hex").text();
    if (hex.size() % 2 != 0 || hex.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos) {
      member("hex").refuse("pairs of hexadecimal digits");
    }
    std::string decoded;
    for (std::size_t at = 0; at < hex.size(); at += 2) {
      decoded += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
    }
    return Bytes::copy_of(decoded);
  }

  [[nodiscard]] std::optional<Bytes> optional_bytes() const {
    return is_absent() ? std::nullopt : std::optional(bytes());
  }
};

Record make_record(const Given& given, Timestamp now) {
  if (!given.value->is_object()) return {.timestamp = now, .value = given.optional_bytes()};
  given.check_keys(std::to_array<std::string_view>({"key", "value", "timestamp", "headers"}));
  Record record{.timestamp = given.member("timestamp").integer<Timestamp>(now),
                .key = given.member("key").optional_bytes(),
                .value = given.member("value").optional_bytes()};
  for (const auto& header : given.member("headers").elements()) {
    header.check_keys(std::to_array<std::string_view>({"key", "value"}));
    record.headers.push_back({header.member("key").text(), header.member("value").optional_bytes()});
  }
  return record;
}

Bytes make_batch(const Given& given, Timestamp now) {
  BatchOptions options;
  const bool has_header = given.value->is_object();
  if (has_header) {
    given.check_keys(std::to_array<std::string_view>(
        {"records", "producer_id", "producer_epoch", "base_sequence", "transactional", "compression"}));
    const auto compression = given.member("compression");
    const auto* codec = compression.is_absent() ? codecs.begin() : std::ranges::find(codecs, compression.text());
    if (codec == codecs.end()) compression.refuse("one of " + join(codecs, ", "));
    options = {static_cast<Compression>(codec - codecs.begin()),
               given.member("producer_id").integer<ProducerId>(no_producer),
               given.member("producer_epoch").integer<ProducerEpoch>(-1),
               given.member("base_sequence").integer<std::int32_t>(-1), given.member("transactional").boolean(false)};
  }
  std::vector<Record> records;
  for (const auto& record : (has_header ? given.member("records") : given).elements()) {
    records.push_back(make_record(record, now));
  }
  return records.empty() ? Bytes() : build_batch(records, options).bytes;
}

BytesList make_batches(const Given& given, Timestamp now) {
  if (given.is_absent()) return {};
  const auto& value = *given.value;
  if (!value.is_array() || value.empty() || !value.front().contains("records")) return {make_batch(given, now)};
  BytesList batches;
  for (const auto& batch : given.elements()) batches.push_back(make_batch(batch, now));
  return batches;
}

class Encoder {
 public:
  Encoder(kafka::Writer& out, Timestamp now) : out_(out), now_(now) {}

  void write_field(const FieldLayout& field, const Given& given) {
    if (field.nullable.has(out_.version())) {
      if (field.type == FieldType::structure && !field.is_array) {
        out_.integer<std::int8_t>(given.is_absent() ? -1 : 1);
        if (given.is_absent()) return;
      } else if (given.is_absent()) {
        return field.type == FieldType::string && !field.is_array ? out_.null_string() : out_.null_array_or_bytes();
      }
    }
    if (!field.is_array) return write_element(field, given);
    const auto elements = given.elements();
    out_.array_size(elements.size());
    for (const auto& element : elements) write_element(field, element);
  }

 private:
  void write_element(const FieldLayout& field, const Given& given) {
    using kafka::write_value;
    const auto initial = field.initial_value;
    switch (field.type) {
      case FieldType::boolean:
        return write_value(out_, given.boolean(initial != 0));
      case FieldType::int8:
        return write_value(out_, given.integer<std::int8_t>(initial));
      case FieldType::int16:
        return write_value(out_, given.integer<std::int16_t>(initial));
      case FieldType::uint16:
        return write_value(out_, given.integer<std::uint16_t>(initial));
      case FieldType::int32:
        return write_value(out_, given.integer<std::int32_t>(initial));
      case FieldType::int64:
        return write_value(out_, given.integer<std::int64_t>(initial));
      case FieldType::float64:
        return write_value(out_, given.real());
      case FieldType::error:
        return write_value(out_, given.error());
      case FieldType::uuid:
        return write_value(out_, given.uuid());
      case FieldType::string:
        return write_value(out_, given.text());
      case FieldType::bytes:
        return write_value(out_, given.bytes());
      case FieldType::records:
        return write_value(out_, make_batches(given, now_));
      case FieldType::structure:
        return write_structure(field.fields(), given);
    }
  }

  void write_structure(std::span<const FieldLayout> fields, const Given& given) {
    std::vector<std::string_view> names;
    for (const auto& field : fields) names.push_back(field.name);
    given.check_keys(names);
    std::vector<const FieldLayout*> tagged;
    for (const auto& field : fields) {
      const auto member = given.member(field.name);
      if (!field.versions.has(out_.version())) {
        if (member.value == nullptr) continue;
        throw FieldNotInVersion(fmt::format("version {} has no field {}", out_.version(), member.path));
      }
      if (field.tag < 0) write_field(field, member);
      if (field.tag >= 0 && member.value != nullptr) tagged.push_back(&field);
    }
    if (!out_.flexible()) return;
    out_.unsigned_varint(static_cast<std::uint32_t>(tagged.size()));
    for (const auto* field : tagged) {
      const auto start = out_.open_tag(static_cast<std::uint32_t>(field->tag));
      write_field(*field, given.member(field->name));
      out_.close_tag(start);
    }
  }

  kafka::Writer& out_;
  Timestamp now_;
};

Json bytes_json(const std::optional<Bytes>& bytes) {
  if (!bytes) return {};
  const auto text = bytes->text();
  if (std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; })) return text;
  std::string hex;
  for (const auto byte : bytes->span()) hex += fmt::format("{:02x}", byte);
  return Json::object({{"hex", hex}});
}

Json batch_json(const Batch& batch) {
  const auto& header = batch.header;
  Json result{{"base_offset", header.base_offset},     {"leader_epoch", raw(header.leader_epoch)},
              {"producer_id", header.producer_id},     {"producer_epoch", header.producer_epoch},
              {"base_sequence", header.base_sequence}, {"transactional", header.is_transactional()}};
  if (const auto marker = read_marker(batch)) result["marker"] = marker->committed ? "commit" : "abort";
  auto& records = result["records"] = Json::array();
  if (header.is_control()) return result;
  for (const auto& record : read_records(batch)) {
    records.push_back({{"offset", record.offset},
                       {"timestamp", record.timestamp},
                       {"key", bytes_json(record.key)},
                       {"value", bytes_json(record.value)}});
    for (const auto& extra : record.headers) {
      records.back()["headers"].push_back({{"key", extra.key}, {"value", bytes_json(extra.value)}});
    }
  }
  return result;
}

template <class T>
T read(kafka::Reader& in) {
  T value{};
  kafka::read_value(in, value);
  return value;
}

Json read_structure(kafka::Reader& in, std::span<const FieldLayout> fields);

Json read_element(kafka::Reader& in, const FieldLayout& field) {
  switch (field.type) {
    case FieldType::boolean:
      return read<bool>(in);
    case FieldType::int8:
      return read<std::int8_t>(in);
    case FieldType::int16:
      return read<std::int16_t>(in);
    case FieldType::uint16:
      return read<std::uint16_t>(in);
    case FieldType::int32:
      return read<std::int32_t>(in);
    case FieldType::int64:
      return read<std::int64_t>(in);
    case FieldType::float64:
      return read<double>(in);
    case FieldType::error:
      return error_name(read<ErrorCode>(in));
    case FieldType::uuid:
      return read<Uuid>(in).text();
    case FieldType::bytes:
      return bytes_json(in.bytes());
    case FieldType::string: {
      const auto text = in.string();
      return text ? Json(*text) : Json();
    }
    case FieldType::records: {
      auto batches = Json::array();
      for (const auto& batch : split_batches(in.bytes().value_or(Bytes()))) batches.push_back(batch_json(batch));
      return batches;
    }
    case FieldType::structure:
      break;
  }
  if (!field.is_array && field.nullable.has(in.version()) && in.integer<std::int8_t>() < 0) return {};
  return read_structure(in, field.fields());
}

Json read_field(kafka::Reader& in, const FieldLayout& field) {
  if (!field.is_array) return read_element(in, field);
  const auto size = in.array_size();
  if (!size) return {};
  auto elements = Json::array();
  while (elements.size() < *size) elements.push_back(read_element(in, field));
  return elements;
}

Json read_structure(kafka::Reader& in, std::span<const FieldLayout> fields) {
  auto object = Json::object();
  for (const auto& field : fields) {
    if (field.tag < 0 && field.versions.has(in.version())) object[std::string(field.name)] = read_field(in, field);
  }
  for (auto count = in.tag_count(); count > 0; --count) {
    const auto tag = in.open_tag();
    for (const auto& field : fields) {
      if (std::cmp_equal(field.tag, tag.number) && field.versions.has(in.version())) {
        object[std::string(field.name)] = read_field(in, field);
      }
    }
    in.close_tag(tag);
  }
  return object;
}

}  // namespace

const kafka::ApiLayout& layout_of(const kafka::ApiInfo& api) {
  const auto layouts = kafka::api_layouts();
  const auto layout = std::ranges::find(layouts, api.key, &kafka::ApiLayout::key);
  INVARIANT(layout != layouts.end());
  return *layout;
}

Bytes encode_json(const kafka::ApiInfo& api, const FieldLayout& message, std::int16_t version, const Json& body,
                  Timestamp now) {
  kafka::Writer out;
  out.set_version(version, api.is_flexible(version));
  Encoder(out, now).write_field(message, {&body, ""});
  return Bytes::join(std::move(out).finish());
}

Json decode_json(const kafka::ApiInfo& api, const FieldLayout& message, std::int16_t version, kafka::Reader& in) {
  in.set_version(version, api.is_flexible(version));
  return read_structure(in, message.fields());
}

Json parse_json(const std::string& text) {
  try {
    return Json::parse(text, [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
      if (depth > json_depth_max) throw std::invalid_argument("the JSON is nested too deeply");
      return true;
    });
  } catch (const Json::exception& error) {
    const std::string_view reason = error.what();
    throw std::invalid_argument("the JSON is not valid: " + printable(reason.substr(reason.find("] ") + 2)));
  }
}

}  // namespace understudy::client
