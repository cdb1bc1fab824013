// The name of every broker setting in Kafka 3.9 or 4.4, to tell one that means nothing here from a misspelling.
#pragma once

#include <string_view>
#include <vector>

namespace understudy {

[[nodiscard]] std::vector<std::string_view> kafka_broker_setting_names();
[[nodiscard]] bool is_kafka_broker_setting(std::string_view name);

}  // namespace understudy
