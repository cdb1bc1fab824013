#pragma once

#include <string>
#include <string_view>

#include "runtime/reports/event.hpp"
#include "runtime/text.hpp"

namespace understudy {

// Says what came of someone's change to a znode, in the log and as an event. `text` may quote the whole znode.
inline void report_znode(Context& context, LogLevel level, std::string_view topic, std::string_view text) {
  constexpr std::size_t text_size_max = 800;
  const auto shown = text.substr(0, text_size_max);
  context.log(level, "{}", printable(shown));
  report_event(
      context,
      {.kind = EventKind::znode, .topic = std::string(topic.substr(0, text_size_max)), .text = std::string(shown)});
}

}  // namespace understudy
