#include "protocol/releases.hpp"

#include <algorithm>
#include <charconv>

namespace understudy {
namespace {

struct Row {
  std::string_view protocol_version;
  std::int16_t metadata_version = 0;
  std::string_view news;  // KEY:VERSION for each client API that is new, or has a newer version than in the row above.
};

// clang-format off
constexpr auto rows = std::to_array<Row>({
    {"2.1-IV2", 0, "0:7 1:10 2:4 3:7 8:6 9:5 10:2 11:3 12:2 13:2 14:2 15:2 16:2 17:1 18:2 19:3 20:3 21:1 "
     "22:1 23:2 24:1 25:1 26:1 27:0 28:2 29:1 30:1 31:1 32:2 33:1 34:1 35:1 36:0 37:1 38:1 "
     "39:1 40:1 41:1 42:1"},
    {"2.2-IV1", 0, "2:5 11:4 36:1 43:0"},
    {"2.3-IV1", 0, "1:11 3:8 8:7 11:5 12:3 14:3 15:3 23:3 44:0"},
    {"2.4-IV1", 0, "0:8 3:9 8:8 9:6 10:3 11:6 12:4 13:4 14:4 15:5 16:3 18:3 19:5 20:4 22:2 38:2 42:2 43:2 "
     "44:1 45:0 46:0 47:0"},
    {"2.5-IV0", 0, "9:7 11:7 14:5 22:3 28:3 29:2 30:2 31:2 36:2 37:2 39:2 40:2 41:2"},
    {"2.6-IV0", 0, "16:4 21:2 32:3 35:2 48:0 49:0"},
    {"2.7-IV2", 0, "1:12 19:6 20:5 22:4 24:2 25:2 26:2 37:3 50:0 51:0 57:0"},
    {"2.8-IV1", 0, "0:9 2:6 3:11 19:7 20:6 23:4 24:3 25:3 26:3 27:1 32:4 33:2 34:2 48:1 49:1 60:0 61:0"},
    {"3.0-IV1", 0, "2:7 9:8 10:4 65:0 66:0"},
    {"3.1-IV0", 0, "1:13 3:12"},
    {"3.2-IV0", 0, "11:9 13:5 35:3"},
    {"3.3-IV3", 7, "29:3 30:3 31:3 35:4 38:3 41:3 55:1 57:1 64:0"},
    {"3.4-IV0", 8, },
    {"3.5-IV2", 11, "1:15 2:8"},
    {"3.6-IV2", 14, "24:4"},
    {"3.7-IV4", 19, "0:10 1:16 8:9 9:9 60:1 68:0 74:0"},
    {"3.8-IV0", 20, "0:11 10:5 16:5 22:5 24:5 25:4 26:4 28:4 66:1 69:0 75:0"},
    {"3.9-IV0", 21, "1:17 2:9 10:6 18:4 55:2 80:0 81:0"},
    {"4.0-IV3", 25, "0:12 2:10 3:13 15:6 26:5 28:5 57:2 60:2 68:1 69:1"},
    {"4.1-IV1", 27, "0:13 1:18 45:1 66:2 74:1 76:1 77:1 78:1 79:1 83:0 84:0 85:0 86:0 87:0 90:0 91:0 92:0"},
    {"4.2-IV1", 29, "2:11 8:10 9:10 27:2 78:2 79:2 80:1 85:1 87:1 88:0 89:0 90:1"},
    {"4.3-IV0", 30, "35:5"},
    {"4.4-IV2", 33, "18:5 28:6 42:3 88:1 89:1 93:0 94:0"},
});
// clang-format on

// Removes a number, and the one character after it, from the front of `text`.
std::size_t take_number(std::string_view& text) {
  std::size_t number = 0;
  const auto length = std::from_chars(text.data(), text.data() + text.size(), number).ptr - text.data();
  text.remove_prefix(std::min(text.size(), static_cast<std::size_t>(length) + 1));
  return number;
}

std::array<KafkaRelease, rows.size()> read_rows() {
  std::array<KafkaRelease, rows.size()> releases;
  std::array<std::int8_t, KafkaRelease::api_keys_max> versions{};
  versions.fill(-1);
  for (std::size_t index = 0; const auto& row : rows) {
    for (auto news = row.news; !news.empty();) {
      const auto key = take_number(news);
      versions.at(key) = static_cast<std::int8_t>(take_number(news));
    }
    const auto name = row.protocol_version.substr(0, row.protocol_version.find('-'));
    releases.at(index++) = {name, row.protocol_version, row.metadata_version, versions};
  }
  return releases;
}

}  // namespace

std::span<const KafkaRelease> kafka_releases() {
  static const auto releases = read_rows();
  return releases;
}

std::string kafka_release_names() {
  std::string names;
  for (const auto& release : kafka_releases()) (names += names.empty() ? "" : ", ") += release.name;
  return names;
}

const KafkaRelease* find_kafka_release(std::string_view name) {
  if (const auto dot = name.rfind('.'); dot != name.find('.')) {
    const auto patch = name.substr(dot + 1);
    if (patch.empty() || patch.find_first_not_of("0123456789") != std::string_view::npos) return nullptr;
    name = name.substr(0, dot);
  }
  const auto releases = kafka_releases();
  const auto found = std::ranges::find(releases, name, &KafkaRelease::name);
  return found == releases.end() ? nullptr : &*found;
}

}  // namespace understudy
