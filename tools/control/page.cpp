#include "tools/control/page.hpp"

#include <algorithm>

#include "runtime/text.hpp"
#include "tools/dashboard/files.hpp"

namespace understudy {
namespace {

std::string_view content_type_of(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".svg") ? "image/svg+xml" : "text/plain; charset=utf-8";
}

}  // namespace

Task<ControlResponse> get_page_file(Script& /*script*/, const ControlRequest& request) {
  const auto path = request.path.substr(0, request.path.find('?'));
  const auto name = path == "/" ? "index.html" : path.substr(path.rfind('/') + 1);
  const auto files = dashboard_files();
  const auto file = std::ranges::find(files, name, &DashboardFile::name);
  if (file == files.end()) co_return error_response(404, "the dashboard has no " + quote(name) + "; it is at /");
  co_return ControlResponse{.body = std::string(file->text), .content_type = content_type_of(name)};
}

}  // namespace understudy
