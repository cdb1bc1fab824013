// What `expect` takes besides the conditions of `wait`.
#pragma once

#include "tools/scenario/step.hpp"

namespace understudy::scenario {

// About the last command.
[[nodiscard]] std::unique_ptr<Step> expect_error();
[[nodiscard]] std::unique_ptr<Step> expect_output();
[[nodiscard]] std::unique_ptr<Step> expect_field();

// About the cluster.
[[nodiscard]] std::unique_ptr<Step> expect_lost();
[[nodiscard]] std::unique_ptr<Step> expect_duplicated();
[[nodiscard]] std::unique_ptr<Step> expect_records();
[[nodiscard]] std::unique_ptr<Step> expect_partition();
[[nodiscard]] std::unique_ptr<Step> expect_replica();

}  // namespace understudy::scenario
