#pragma once

#include "tools/control/api.hpp"

namespace understudy {

// GET / and GET /dashboard/FILE.
Task<ControlResponse> get_page_file(Script& script, const ControlRequest& request);

}  // namespace understudy
