// ACLs, with Kafka's numbers, and how they are kept among the settings of ResourceType::access.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protocol/error_code.hpp"

namespace understudy {

enum class AclResource : std::int8_t { any = 1, topic, group, cluster, transactional_id, delegation_token, user };
enum class AclPattern : std::int8_t { any = 1, match, literal, prefixed };
enum class AclPermission : std::int8_t { any = 1, deny, allow };
enum class AclOperation : std::int8_t {
  any = 1,
  all,
  read,
  write,
  create,
  remove,
  alter,
  describe,
  cluster_action,
  describe_configs,
  alter_configs,
  idempotent_write,
  create_tokens,
  describe_tokens,
  two_phase_commit,
};

inline constexpr std::string_view cluster_resource_name = "kafka-cluster";

struct AclTarget {
  AclResource resource = AclResource::any;
  AclPattern pattern = AclPattern::literal;
  std::string name;

  // As a resource's name.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] static std::optional<AclTarget> parse(std::string_view text);
  friend auto operator<=>(const AclTarget&, const AclTarget&) = default;
};

struct AclEntry {
  std::string principal;
  std::string host;
  AclOperation operation = AclOperation::any;
  AclPermission permission = AclPermission::any;

  // As the name of one of that resource's settings.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] static std::optional<AclEntry> parse(std::string_view text);
};

// What is absent, or `any`, matches everything.
struct AclFilter {
  AclResource resource = AclResource::any;
  AclPattern pattern = AclPattern::any;
  std::optional<std::string> name;
  std::optional<std::string> principal;
  std::optional<std::string> host;
  AclOperation operation = AclOperation::any;
  AclPermission permission = AclPermission::any;

  // From any message that has these fields.
  [[nodiscard]] static AclFilter of(const auto& wire) {
    return {
        AclResource{wire.resource_type}, AclPattern{wire.pattern_type}, wire.resource_name, wire.principal, wire.host,
        AclOperation{wire.operation},    AclPermission{wire.permission}};
  }

  [[nodiscard]] bool has_unknown_number() const;
  [[nodiscard]] bool matches(const AclTarget& target) const;
  [[nodiscard]] bool matches(const AclEntry& entry) const;
};

// Kafka's answer to a new ACL, given as the filter that matches it alone.
[[nodiscard]] Failure check_new_acl(const AclFilter& acl);

}  // namespace understudy
