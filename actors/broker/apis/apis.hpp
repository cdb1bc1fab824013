// The APIs that a broker serves. Dispatch and ApiVersions read the same table, in apis.cpp.
#pragma once

#include "actors/broker/call.hpp"

namespace understudy {

struct Api {
  const kafka::ApiInfo& info;
  void (*serve)(Call&, Bytes body);
};

template <class Request, void (*Handler)(Call&, Request)>
constexpr Api api_of() {
  return {Request::api,
          [](Call& call, Bytes body) { Handler(call, kafka::decode_body<Request>(std::move(body), call.version())); }};
}

// Starts the call's handler. As in Kafka, an unknown or malformed request closes the connection.
void serve(Call& call, Bytes body);

extern const Api produce_api;
extern const Api fetch_api;
extern const Api list_offsets_api;
extern const Api delete_records_api;
extern const Api offset_for_leader_epoch_api;
extern const Api metadata_api;
extern const Api describe_cluster_api;
extern const Api create_topics_api;
extern const Api delete_topics_api;
extern const Api describe_configs_api;
extern const Api alter_configs_api;
extern const Api incremental_alter_configs_api;
extern const Api create_partitions_api;
extern const Api elect_leaders_api;
extern const Api alter_partition_reassignments_api;
extern const Api list_partition_reassignments_api;
extern const Api describe_quorum_api;
extern const Api describe_log_dirs_api;
extern const Api alter_replica_log_dirs_api;
extern const Api describe_topic_partitions_api;
extern const Api init_producer_id_api;
extern const Api add_partitions_to_txn_api;
extern const Api add_offsets_to_txn_api;
extern const Api end_txn_api;
extern const Api write_txn_markers_api;
extern const Api txn_offset_commit_api;
extern const Api describe_producers_api;
extern const Api describe_transactions_api;
extern const Api list_transactions_api;
extern const Api find_coordinator_api;
extern const Api offset_commit_api;
extern const Api offset_fetch_api;
extern const Api offset_delete_api;
extern const Api join_group_api;
extern const Api sync_group_api;
extern const Api heartbeat_api;
extern const Api leave_group_api;
extern const Api consumer_group_heartbeat_api;
extern const Api describe_groups_api;
extern const Api consumer_group_describe_api;
extern const Api list_groups_api;
extern const Api delete_groups_api;
extern const Api sasl_handshake_api;
extern const Api sasl_authenticate_api;
extern const Api describe_acls_api;
extern const Api create_acls_api;
extern const Api delete_acls_api;
extern const Api describe_client_quotas_api;
extern const Api alter_client_quotas_api;
extern const Api describe_credentials_api;
extern const Api alter_credentials_api;

}  // namespace understudy
