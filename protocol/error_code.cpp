#include "protocol/error_code.hpp"

#include <algorithm>
#include <cctype>
#include <string_view>

namespace understudy {
namespace {

struct KnownError {
  ErrorCode code;
  std::string_view name;
  bool retriable;
};

constexpr KnownError known_errors[] = {
#define UNDERSTUDY_ROW(name, number, retriable) {ErrorCode::name, #name, retriable},
    UNDERSTUDY_ERROR_CODES(UNDERSTUDY_ROW)
#undef UNDERSTUDY_ROW
};

const KnownError* find_known(ErrorCode code) {
  const auto* found = std::ranges::find(known_errors, code, &KnownError::code);
  return found == std::end(known_errors) ? nullptr : found;
}

}  // namespace

std::string error_name(ErrorCode code) {
  const auto* known = find_known(code);
  if (known == nullptr) return "ERROR_" + std::to_string(static_cast<int>(code));
  std::string name(known->name);
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::toupper(letter); });
  return name;
}

bool is_retriable(ErrorCode code) {
  const auto* known = find_known(code);
  return known != nullptr && known->retriable;
}

}  // namespace understudy
