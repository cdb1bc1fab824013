#pragma once

#include <string_view>

namespace understudy {

struct ZkOp;

// Says why a client of ZooKeeper's port may not make this change, or nothing. It stands in for the ACLs of a secured
// ensemble, and covers the znodes whose damage no controller could undo.
[[nodiscard]] std::string_view guard_znodes(const ZkOp& op);

}  // namespace understudy
