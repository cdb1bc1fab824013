// What one client may do, by the rules of Kafka's StandardAuthorizer.
#pragma once

#include "actors/access/access_rules.hpp"

namespace understudy {

struct Permissions {
  std::shared_ptr<const AccessRules> rules;
  std::string principal;
  std::string host;
  bool allows_if_no_acl = false;

  [[nodiscard]] bool allow(AclOperation operation, AclResource resource, std::string_view name) const;
  // Whether there is some name for which they do.
  [[nodiscard]] bool allow_some(AclOperation operation, AclResource resource) const;
};

}  // namespace understudy
