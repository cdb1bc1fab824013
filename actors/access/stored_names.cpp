#include "actors/access/stored_names.hpp"

#include "runtime/text.hpp"

namespace understudy {

std::string stored_name(std::initializer_list<std::string_view> parts) {
  std::vector<std::string> encoded;
  for (const auto part : parts) encoded.push_back(url_encoded(part));
  return join(encoded, "/");
}

std::vector<std::string> parts_of_stored_name(std::string_view name) {
  std::vector<std::string> parts;
  for (const auto encoded : split(name, '/')) {
    auto part = url_decoded(encoded);
    if (!part) return {};
    parts.push_back(std::move(*part));
  }
  return parts;
}

}  // namespace understudy
