#pragma once

#include "tests/support/cluster_process.hpp"
#include "tests/tools/control/raw_http.hpp"

namespace understudy {

// A running cluster, called by command or by HTTP.
class Control : public testing::Test {
 protected:
  Answer http(const std::string& bytes) { return HttpCall(cluster_.control, bytes).answer(); }

  Json json(const Words& words) {
    const auto result = cluster_.run(words + Words{"--json"});
    EXPECT_EQ(result.status, 0) << result.err;
    return Json::parse(result.out);
  }

  ClusterProcess cluster_{{"--ephemeral", "--topic", "orders", "--topic", "lonely:1:1"}};
};

}  // namespace understudy
