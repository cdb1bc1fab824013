// The client APIs that brokers forward to the controller. To add one, write its function and a row in forwarded.cpp.
#pragma once

#include "actors/controller/core.hpp"
#include "protocol/kafka/access.hpp"
#include "protocol/kafka/configs.hpp"
#include "protocol/kafka/leadership.hpp"
#include "protocol/kafka/topics.hpp"

namespace understudy {

// As a response's nullable field.
[[nodiscard]] inline std::optional<std::string> message_of(const Failure& failure) {
  return failure.message.empty() ? std::nullopt : std::optional(failure.message);
}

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
[[nodiscard]] kafka::ElectLeadersResponse decide_elect_leaders(Draft& draft, const kafka::ElectLeadersRequest& request,
                                                               std::int16_t version);
[[nodiscard]] kafka::AlterPartitionReassignmentsResponse decide_alter_reassignments(
    Draft& draft, const kafka::AlterPartitionReassignmentsRequest& request, std::int16_t version);
[[nodiscard]] kafka::ListPartitionReassignmentsResponse decide_list_reassignments(
    Draft& draft, const kafka::ListPartitionReassignmentsRequest& request, std::int16_t version);
[[nodiscard]] kafka::CreateAclsResponse decide_create_acls(Draft& draft, const kafka::CreateAclsRequest& request,
                                                           std::int16_t version);
[[nodiscard]] kafka::DeleteAclsResponse decide_delete_acls(Draft& draft, const kafka::DeleteAclsRequest& request,
                                                           std::int16_t version);
[[nodiscard]] kafka::AlterClientQuotasResponse decide_alter_quotas(Draft& draft,
                                                                   const kafka::AlterClientQuotasRequest& request,
                                                                   std::int16_t version);
[[nodiscard]] kafka::AlterUserScramCredentialsResponse decide_alter_credentials(
    Draft& draft, const kafka::AlterUserScramCredentialsRequest& request, std::int16_t version);

// That one resource's settings fit in a znode.
[[nodiscard]] Failure check_settings_size(const Properties& overrides);

}  // namespace understudy
