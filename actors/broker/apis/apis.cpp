// ApiVersions (key 18), and dispatch.
// A version that is too new is answered in version 0, with the range that is served.
#include "actors/broker/apis/apis.hpp"

#include <algorithm>
#include <cctype>

#include "actors/broker/apis/served_apis.hpp"
#include "actors/broker/authorization.hpp"
#include "actors/broker/refusal.hpp"
#include "actors/transaction/transaction.hpp"
#include "protocol/kafka/cluster.hpp"
#include "protocol/releases.hpp"

namespace understudy {
namespace {

using kafka::ApiVersionsRequest;
using kafka::ApiVersionsResponse;

void serve_api_versions(Call& call, ApiVersionsRequest request);
constexpr Api api_versions_api = api_of<ApiVersionsRequest, serve_api_versions>();

// By key.
constexpr const Api* served_apis[] = {
    &produce_api,
    &fetch_api,
    &list_offsets_api,
    &metadata_api,
    &offset_commit_api,
    &offset_fetch_api,
    &find_coordinator_api,
    &join_group_api,
    &heartbeat_api,
    &leave_group_api,
    &sync_group_api,
    &describe_groups_api,
    &list_groups_api,
    &sasl_handshake_api,
    &api_versions_api,
    &create_topics_api,
    &delete_topics_api,
    &delete_records_api,
    &init_producer_id_api,
    &offset_for_leader_epoch_api,
    &add_partitions_to_txn_api,
    &add_offsets_to_txn_api,
    &end_txn_api,
    &write_txn_markers_api,
    &txn_offset_commit_api,
    &describe_acls_api,
    &create_acls_api,
    &delete_acls_api,
    &describe_configs_api,
    &alter_configs_api,
    &alter_replica_log_dirs_api,
    &describe_log_dirs_api,
    &sasl_authenticate_api,
    &create_partitions_api,
    &delete_groups_api,
    &elect_leaders_api,
    &incremental_alter_configs_api,
    &alter_partition_reassignments_api,
    &list_partition_reassignments_api,
    &offset_delete_api,
    &describe_client_quotas_api,
    &alter_client_quotas_api,
    &describe_credentials_api,
    &alter_credentials_api,
    &describe_quorum_api,
    &describe_cluster_api,
    &describe_producers_api,
    &describe_transactions_api,
    &list_transactions_api,
    &consumer_group_heartbeat_api,
    &consumer_group_describe_api,
    &describe_topic_partitions_api,
};

const KafkaRelease& release_of(Call& call) { return *call.client().broker->settings().release; }

// Below the API's first version if the release that this cluster stands in for lacks it, or its mode does.
std::int16_t max_version(Call& call, const kafka::ApiInfo& api) {
  if (api.key == describe_quorum_api.info.key && call.client().broker->settings().mode != Mode::kraft) return -1;
  return std::min(api.max_version, release_of(call).max_version(api.key));
}

bool is_served(Call& call, const kafka::ApiInfo& api) { return max_version(call, api) >= api.min_version; }

ApiVersionsResponse::ApiVersion advertise(Call& call, const kafka::ApiInfo& api) {
  // Like Kafka 4, from 0 although 0 to 2 are refused: librdkafka would not compress otherwise (KAFKA-18659).
  return {api.key, api.key == produce_api.info.key ? std::int16_t{0} : api.min_version, max_version(call, api)};
}

void advertise_features(ApiVersionsResponse& response, std::int16_t version, const KafkaRelease& release) {
  const auto add = [&](const char* name, std::int16_t oldest, std::int16_t level) {
    // Older clients cannot read a supported range that starts at 0 (KAFKA-17011).
    if (version >= 4 || oldest > 0) response.supported_features.push_back({name, oldest, level});
    response.finalized_features.push_back({name, level, level});
    response.finalized_features_epoch = 0;
  };
  // Tools read a cluster's release from this.
  constexpr std::int16_t oldest_metadata_version = 7;
  if (release.metadata_version > 0) add("metadata.version", oldest_metadata_version, release.metadata_version);
  if (!release.is_kafka_4()) return;
  add("group.version", 0, 1);  // The consumer protocol (KIP-848).
  // Clients that see this stop adding partitions to their transactions by themselves (KIP-890).
  add("transaction.version", 0, epoch_bumping_version);
}

bool is_software_name(std::string_view text) {
  const auto plain = [](unsigned char letter) { return std::isalnum(letter) != 0; };
  return !text.empty() && plain(text.front()) && plain(text.back()) &&
         std::ranges::all_of(text, [&](char letter) { return plain(letter) || letter == '-' || letter == '.'; });
}

ErrorCode check(Call& call, const ApiVersionsRequest& request) {
  if (call.version() >= 3 &&
      !(is_software_name(request.client_software_name) && is_software_name(request.client_software_version))) {
    return ErrorCode::invalid_request;
  }
  // KIP-1242: a client may say which broker it means to reach.
  if (request.cluster_id.has_value() != (request.node_id != no_node)) return ErrorCode::invalid_request;
  if (request.cluster_id &&
      (request.cluster_id != call.view()->cluster_id || request.node_id != call.context().node())) {
    return ErrorCode::rebootstrap_required;
  }
  return ErrorCode::none;
}

void serve_api_versions(Call& call, ApiVersionsRequest request) {
  ApiVersionsResponse response{.error_code = check(call, request)};
  if (response.error_code == ErrorCode::none) {
    for (const auto* api : served_apis) {
      if (is_served(call, api->info)) response.api_keys.push_back(advertise(call, api->info));
    }
    advertise_features(response, call.version(), release_of(call));
  }
  call.respond(response);
}

}  // namespace

std::vector<const kafka::ApiInfo*> served_api_infos() {
  std::vector<const kafka::ApiInfo*> infos;
  for (const auto* api : served_apis) infos.push_back(&api->info);
  return infos;
}

void serve(Call& call, Bytes body) {
  const auto key = call.header().api_key;
  const auto* found = std::ranges::find(served_apis, key, [](const Api* api) { return api->info.key; });
  if (found == std::end(served_apis)) return call.hang_up(fmt::format("API key {} is not served", key));
  const auto& api = **found;
  if (call.version() < api.info.min_version || call.version() > max_version(call, api.info)) {
    if (&api != &api_versions_api) {
      return call.hang_up(fmt::format("{} is not served in version {}", api.info.name, call.version()));
    }
    const ApiVersionsResponse refusal{.error_code = ErrorCode::unsupported_version,
                                      .api_keys = {advertise(call, api.info)}};
    return call.respond_with(kafka::encode_response(refusal, 0, call.header().correlation_id), refusal.error_code);
  }
  if (call.faults() != nullptr && refuse(call, body)) return;
  try {
    auto allowed = call.client().session.is_subject_to_acls ? screen(call, std::move(body)) : std::move(body);
    if (allowed) api.serve(call, std::move(*allowed));
  } catch (const Malformed& error) {
    call.hang_up(fmt::format("a {} request is malformed: {}", api.info.name, error.what()));
  }
}

}  // namespace understudy
