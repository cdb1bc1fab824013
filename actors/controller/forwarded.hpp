// The client APIs that brokers forward to the controller. To add one, write its function and a row in forwarded.cpp.
#pragma once

#include "actors/controller/core.hpp"
#include "protocol/kafka/configs.hpp"
#include "protocol/kafka/topics.hpp"

namespace understudy {

[[nodiscard]] kafka::CreateTopicsResponse decide_create_topics(Draft& draft, const kafka::CreateTopicsRequest& request,
                                                               std::int16_t version);
[[nodiscard]] kafka::DeleteTopicsResponse decide_delete_topics(Draft& draft, const kafka::DeleteTopicsRequest& request,
                                                               std::int16_t version);
[[nodiscard]] kafka::CreatePartitionsResponse decide_create_partitions(Draft& draft,
                                                                       const kafka::CreatePartitionsRequest& request,
                                                                       std::int16_t version);
[[nodiscard]] kafka::AlterConfigsResponse decide_alter_configs(Draft& draft, const kafka::AlterConfigsRequest& request,
                                                               std::int16_t version);
[[nodiscard]] kafka::IncrementalAlterConfigsResponse decide_incremental_alter_configs(
    Draft& draft, const kafka::IncrementalAlterConfigsRequest& request, std::int16_t version);

}  // namespace understudy
