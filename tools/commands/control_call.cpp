#include "tools/commands/control_call.hpp"

#include <algorithm>

#include "actors/cluster/fault.hpp"
#include "tools/control/http.hpp"

namespace understudy {

Task<Json> call_control(CommandContext& context, const char* method, std::string path, std::string body,
                        Duration limit) {
  constexpr int timed_out = 408;
  ControlRequest request{.method = method, .path = std::move(path), .body = std::move(body)};
  const auto response = co_await context.control.call(context.script, std::move(request), limit);
  auto answer = Json::parse(response.body, nullptr, false);
  if (!answer.is_object() || (response.status != 200 && !answer.contains("error"))) {
    throw std::runtime_error("what answered is not understudy's control API; check --control");
  }
  if (response.status == 200 || response.status == timed_out) co_return answer;
  const auto message = printable(answer.value("error", ""));
  if (response.status == 400) throw std::invalid_argument(message);
  throw std::runtime_error(message);
}

std::string cell(const Json& value) {
  if (value.is_null()) return "unknown";
  if (value.is_string()) return printable(value.get_ref<const std::string&>());
  if (!value.is_array()) return value.dump();
  std::vector<std::string> items;
  for (const auto& item : value) items.push_back(cell(item));
  return items.empty() ? "none" : join(items, ",");
}

std::string time_text(const Json& milliseconds) { return fmt::format("{:.3f} ms", milliseconds.get<double>()); }

std::string table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], row[column].size());
    }
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      line += fmt::format("{:<{}}  ", row[column], widths[column]);
    }
    text += fmt::format("{}\n", trim(line));
  }
  return text;
}

std::string fault_text(const Json& fault) {
  return fmt::format("fault {}: {} (fired {})", cell(fault.at("id")), cell(fault.at("text")),
                     times_text(fault.at("fired").get<std::int64_t>()));
}

Task<Endpoint> find_broker(CommandContext& context, NodeId broker) {
  const auto cluster = co_await call_control(context, "GET", "/v1/cluster");
  for (const auto& each : cluster.at("brokers")) {
    if (each.at("id") == raw(broker) && !each.at("address").is_null())
      co_return parse_endpoint(cell(each.at("address")));
  }
  throw std::runtime_error(fmt::format("there is no broker {}", raw(broker)));
}

}  // namespace understudy
