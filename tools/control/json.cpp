#include "tools/control/json.hpp"

#include "runtime/text.hpp"

namespace understudy {

std::string json_text(const Json& value) {
  auto text = value.dump(-1, ' ', false, Json::error_handler_t::replace);
  // The library leaves DEL and the C1 controls as they are, unless it is told to escape all but ASCII.
  if (text.find_first_of("\x7f\xc2") == std::string::npos || printable(text) == text) return text;
  return value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

double in_milliseconds(Duration duration) { return static_cast<double>(duration / 1us) / 1000; }

}  // namespace understudy
