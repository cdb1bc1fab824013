#pragma once

#include <cstdint>
#include <string>

// Kafka's error codes: name, number, and whether a client may retry.
#define UNDERSTUDY_ERROR_CODES(CODE)                           \
  CODE(unknown_server_error, -1, false)                        \
  CODE(none, 0, false)                                         \
  CODE(offset_out_of_range, 1, false)                          \
  CODE(corrupt_message, 2, true)                               \
  CODE(unknown_topic_or_partition, 3, true)                    \
  CODE(invalid_fetch_size, 4, false)                           \
  CODE(leader_not_available, 5, true)                          \
  CODE(not_leader_or_follower, 6, true)                        \
  CODE(request_timed_out, 7, true)                             \
  CODE(broker_not_available, 8, false)                         \
  CODE(replica_not_available, 9, true)                         \
  CODE(message_too_large, 10, false)                           \
  CODE(stale_controller_epoch, 11, false)                      \
  CODE(offset_metadata_too_large, 12, false)                   \
  CODE(network_exception, 13, true)                            \
  CODE(coordinator_load_in_progress, 14, true)                 \
  CODE(coordinator_not_available, 15, true)                    \
  CODE(not_coordinator, 16, true)                              \
  CODE(invalid_topic_exception, 17, false)                     \
  CODE(record_list_too_large, 18, false)                       \
  CODE(not_enough_replicas, 19, true)                          \
  CODE(not_enough_replicas_after_append, 20, true)             \
  CODE(invalid_required_acks, 21, false)                       \
  CODE(illegal_generation, 22, false)                          \
  CODE(inconsistent_group_protocol, 23, false)                 \
  CODE(invalid_group_id, 24, false)                            \
  CODE(unknown_member_id, 25, false)                           \
  CODE(invalid_session_timeout, 26, false)                     \
  CODE(rebalance_in_progress, 27, false)                       \
  CODE(invalid_commit_offset_size, 28, false)                  \
  CODE(topic_authorization_failed, 29, false)                  \
  CODE(group_authorization_failed, 30, false)                  \
  CODE(cluster_authorization_failed, 31, false)                \
  CODE(invalid_timestamp, 32, false)                           \
  CODE(unsupported_sasl_mechanism, 33, false)                  \
  CODE(illegal_sasl_state, 34, false)                          \
  CODE(unsupported_version, 35, false)                         \
  CODE(topic_already_exists, 36, false)                        \
  CODE(invalid_partitions, 37, false)                          \
  CODE(invalid_replication_factor, 38, false)                  \
  CODE(invalid_replica_assignment, 39, false)                  \
  CODE(invalid_config, 40, false)                              \
  CODE(not_controller, 41, true)                               \
  CODE(invalid_request, 42, false)                             \
  CODE(unsupported_for_message_format, 43, false)              \
  CODE(policy_violation, 44, false)                            \
  CODE(out_of_order_sequence_number, 45, false)                \
  CODE(duplicate_sequence_number, 46, false)                   \
  CODE(invalid_producer_epoch, 47, false)                      \
  CODE(invalid_txn_state, 48, false)                           \
  CODE(invalid_producer_id_mapping, 49, false)                 \
  CODE(invalid_transaction_timeout, 50, false)                 \
  CODE(concurrent_transactions, 51, true)                      \
  CODE(transaction_coordinator_fenced, 52, false)              \
  CODE(transactional_id_authorization_failed, 53, false)       \
  CODE(security_disabled, 54, false)                           \
  CODE(operation_not_attempted, 55, false)                     \
  CODE(kafka_storage_error, 56, true)                          \
  CODE(log_dir_not_found, 57, false)                           \
  CODE(sasl_authentication_failed, 58, false)                  \
  CODE(unknown_producer_id, 59, false)                         \
  CODE(reassignment_in_progress, 60, false)                    \
  CODE(delegation_token_auth_disabled, 61, false)              \
  CODE(delegation_token_not_found, 62, false)                  \
  CODE(delegation_token_owner_mismatch, 63, false)             \
  CODE(delegation_token_request_not_allowed, 64, false)        \
  CODE(delegation_token_authorization_failed, 65, false)       \
  CODE(delegation_token_expired, 66, false)                    \
  CODE(invalid_principal_type, 67, false)                      \
  CODE(non_empty_group, 68, false)                             \
  CODE(group_id_not_found, 69, false)                          \
  CODE(fetch_session_id_not_found, 70, true)                   \
  CODE(invalid_fetch_session_epoch, 71, true)                  \
  CODE(listener_not_found, 72, true)                           \
  CODE(topic_deletion_disabled, 73, false)                     \
  CODE(fenced_leader_epoch, 74, true)                          \
  CODE(unknown_leader_epoch, 75, true)                         \
  CODE(unsupported_compression_type, 76, false)                \
  CODE(stale_broker_epoch, 77, false)                          \
  CODE(offset_not_available, 78, true)                         \
  CODE(member_id_required, 79, false)                          \
  CODE(preferred_leader_not_available, 80, true)               \
  CODE(group_max_size_reached, 81, false)                      \
  CODE(fenced_instance_id, 82, false)                          \
  CODE(eligible_leaders_not_available, 83, true)               \
  CODE(election_not_needed, 84, true)                          \
  CODE(no_reassignment_in_progress, 85, false)                 \
  CODE(group_subscribed_to_topic, 86, false)                   \
  CODE(invalid_record, 87, false)                              \
  CODE(unstable_offset_commit, 88, true)                       \
  CODE(throttling_quota_exceeded, 89, true)                    \
  CODE(producer_fenced, 90, false)                             \
  CODE(resource_not_found, 91, false)                          \
  CODE(duplicate_resource, 92, false)                          \
  CODE(unacceptable_credential, 93, false)                     \
  CODE(inconsistent_voter_set, 94, false)                      \
  CODE(invalid_update_version, 95, false)                      \
  CODE(feature_update_failed, 96, false)                       \
  CODE(principal_deserialization_failure, 97, false)           \
  CODE(snapshot_not_found, 98, false)                          \
  CODE(position_out_of_range, 99, false)                       \
  CODE(unknown_topic_id, 100, true)                            \
  CODE(duplicate_broker_registration, 101, false)              \
  CODE(broker_id_not_registered, 102, false)                   \
  CODE(inconsistent_topic_id, 103, true)                       \
  CODE(inconsistent_cluster_id, 104, false)                    \
  CODE(transactional_id_not_found, 105, false)                 \
  CODE(fetch_session_topic_id_error, 106, true)                \
  CODE(ineligible_replica, 107, false)                         \
  CODE(new_leader_elected, 108, false)                         \
  CODE(offset_moved_to_tiered_storage, 109, false)             \
  CODE(fenced_member_epoch, 110, false)                        \
  CODE(unreleased_instance_id, 111, false)                     \
  CODE(unsupported_assignor, 112, false)                       \
  CODE(stale_member_epoch, 113, false)                         \
  CODE(mismatched_endpoint_type, 114, false)                   \
  CODE(unsupported_endpoint_type, 115, false)                  \
  CODE(unknown_controller_id, 116, false)                      \
  CODE(unknown_subscription_id, 117, false)                    \
  CODE(telemetry_too_large, 118, false)                        \
  CODE(invalid_registration, 119, false)                       \
  CODE(transaction_abortable, 120, false)                      \
  CODE(invalid_record_state, 121, false)                       \
  CODE(share_session_not_found, 122, true)                     \
  CODE(invalid_share_session_epoch, 123, true)                 \
  CODE(fenced_state_epoch, 124, false)                         \
  CODE(invalid_voter_key, 125, false)                          \
  CODE(duplicate_voter, 126, false)                            \
  CODE(voter_not_found, 127, false)                            \
  CODE(invalid_regular_expression, 128, false)                 \
  CODE(rebootstrap_required, 129, false)                       \
  CODE(streams_invalid_topology, 130, false)                   \
  CODE(streams_invalid_topology_epoch, 131, false)             \
  CODE(streams_topology_fenced, 132, false)                    \
  CODE(share_session_limit_reached, 133, true)                 \
  CODE(group_deletion_failed, 134, false)                      \
  CODE(streams_topology_description_update_failed, 135, false) \
  CODE(controller_id_not_registered, 136, false)

namespace understudy {

enum class ErrorCode : std::int16_t {
#define UNDERSTUDY_ENUMERATOR(name, number, retriable) name = (number),
  UNDERSTUDY_ERROR_CODES(UNDERSTUDY_ENUMERATOR)
#undef UNDERSTUDY_ENUMERATOR
};

// An error code with the text that explains it to a client.
struct Failure {
  ErrorCode code = ErrorCode::none;
  std::string message;

  explicit operator bool() const { return code != ErrorCode::none; }
};

// Kafka's spelling, such as NOT_ENOUGH_REPLICAS.
[[nodiscard]] std::string error_name(ErrorCode code);
[[nodiscard]] bool is_retriable(ErrorCode code);

}  // namespace understudy
