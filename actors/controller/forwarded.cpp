#include "actors/controller/forwarded.hpp"

#include <array>

#include "protocol/kafka/framing.hpp"
#include "protocol/malformed.hpp"

namespace understudy {
namespace {

struct ForwardedApi {
  const kafka::ApiInfo* api;
  Bytes (*serve)(Draft&, const ForwardedRequest&);
};

template <class Request, auto Decide>
constexpr ForwardedApi row{&Request::api, [](Draft& draft, const ForwardedRequest& forwarded) {
                             const auto version = forwarded.api_version;
                             const auto request = kafka::decode_body<Request>(forwarded.body, version);
                             return kafka::encode_body(Decide(draft, request, version), version);
                           }};

constexpr std::array forwarded_apis{
    row<kafka::CreateTopicsRequest, decide_create_topics>,
    row<kafka::DeleteTopicsRequest, decide_delete_topics>,
    row<kafka::AlterConfigsRequest, decide_alter_configs>,
    row<kafka::CreatePartitionsRequest, decide_create_partitions>,
    row<kafka::IncrementalAlterConfigsRequest, decide_incremental_alter_configs>,
    row<kafka::ElectLeadersRequest, decide_elect_leaders>,
    row<kafka::AlterPartitionReassignmentsRequest, decide_alter_reassignments>,
    row<kafka::ListPartitionReassignmentsRequest, decide_list_reassignments>,
    row<kafka::CreateAclsRequest, decide_create_acls>,
    row<kafka::DeleteAclsRequest, decide_delete_acls>,
    row<kafka::AlterClientQuotasRequest, decide_alter_quotas>,
    row<kafka::AlterUserScramCredentialsRequest, decide_alter_credentials>,
};

}  // namespace

Lane lane_of(const ForwardedRequest& request) {
  return request.api_key == kafka::ElectLeadersRequest::api.key ? Lane::control : Lane::data;
}

ForwardedResponse decide_forwarded(Draft& draft, const ForwardedRequest& request) {
  for (const auto& [api, serve] : forwarded_apis) {
    if (api->key != request.api_key || !api->has_version(request.api_version)) continue;
    try {
      return {.body = serve(draft, request)};
    } catch (const Malformed&) {
      return {ErrorCode::invalid_request};
    }
  }
  return {ErrorCode::unsupported_version};
}

}  // namespace understudy
