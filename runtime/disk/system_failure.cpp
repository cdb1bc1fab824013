#include "runtime/disk/system_failure.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <system_error>

namespace understudy {
namespace {

constexpr std::string_view errno_opening = " (errno ";
constexpr std::array passing_errors = {ENOSPC, EDQUOT, EFBIG, EIO, EROFS, EMFILE, ENFILE, ENOMEM};

// 0 if it has none.
int errno_in(std::string_view reason) {
  const auto opening = reason.rfind(errno_opening);
  if (opening == std::string_view::npos) return 0;
  reason.remove_prefix(opening + errno_opening.size());
  int error = 0;
  const char* end = std::from_chars(reason.data(), reason.data() + reason.size(), error).ptr;
  return reason.substr(static_cast<std::size_t>(end - reason.data())) == ")" ? error : 0;
}

}  // namespace

std::string describe_system_failure(std::string_view action, const std::string& path, int error) {
  return "cannot " + std::string(action) + ' ' + path + ": " + std::generic_category().message(error) +
         std::string(errno_opening) + std::to_string(error) + ')';
}

bool is_system_failure(std::string_view reason) { return errno_in(reason) != 0; }

bool may_pass(std::string_view reason) {
  return std::ranges::count(passing_errors, errno_in(reason)) > 0 &&
         reason.find("cannot sync ") == std::string_view::npos;
}

}  // namespace understudy
