#include "protocol/ids.hpp"

namespace understudy {
namespace {

constexpr std::string_view base64_url = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
constexpr std::size_t uuid_text_size = 22;

void shift_in(Uuid& id, std::uint64_t value, unsigned bits) {
  id.high = id.high << bits | id.low >> (64 - bits);
  id.low = id.low << bits | value;
}

}  // namespace

std::string Uuid::text() const {
  std::string text;
  for (Uuid rest = *this; text.size() < uuid_text_size; shift_in(rest, 0, 6)) text += base64_url[rest.high >> 58];
  return text;
}

std::optional<Uuid> Uuid::parse(std::string_view text) {
  if (text.size() != uuid_text_size || text.find_first_not_of(base64_url) != std::string_view::npos)
    return std::nullopt;
  Uuid id;
  for (const char digit : text.substr(0, uuid_text_size - 1)) shift_in(id, base64_url.find(digit), 6);
  shift_in(id, base64_url.find(text.back()) >> 4, 2);
  return id;
}

}  // namespace understudy
