#include "actors/access/permissions.hpp"

#include <algorithm>

namespace understudy {
namespace {

bool covers(const AclEntry& entry, AclOperation wanted) {
  using enum AclOperation;
  if (entry.operation == all || entry.operation == wanted) return true;
  if (entry.permission != AclPermission::allow) return false;
  if (wanted == describe_configs) return entry.operation == alter_configs;
  return wanted == describe &&
         (entry.operation == read || entry.operation == write || entry.operation == remove || entry.operation == alter);
}

// Each step finds a prefix of the name, or rules out all that are longer than some length.
void visit_prefixed(const AccessRules& rules, AclTarget sought, const auto& visit) {
  while (!sought.name.empty()) {
    auto nearest = rules.acls.upper_bound(sought);
    if (nearest == rules.acls.begin()) return;
    const auto& [target, entries] = *--nearest;
    if (target.resource != sought.resource || target.pattern != sought.pattern) return;
    const auto shared = std::ranges::mismatch(target.name, sought.name).in1 - target.name.begin();
    const bool is_prefix = shared == std::ssize(target.name);
    if (is_prefix) visit(*entries);
    sought.name.resize(static_cast<std::size_t>(std::max<std::ptrdiff_t>(0, shared - (is_prefix ? 1 : 0))));
  }
}

}  // namespace

bool Permissions::allow(AclOperation operation, AclResource resource, std::string_view name) const {
  bool has_acl = false;
  bool allowed = false;
  bool denied = false;
  const auto visit = [&](const std::vector<AclEntry>& entries) {
    has_acl = true;
    for (const auto& entry : entries) {
      const bool is_meant =
          (entry.principal == principal || entry.principal == "User:*") && (entry.host == host || entry.host == "*");
      if (is_meant && covers(entry, operation)) (entry.permission == AclPermission::allow ? allowed : denied) = true;
    }
  };
  for (const auto literal : {name, std::string_view("*")}) {
    const auto found = rules->acls.find({resource, AclPattern::literal, std::string(literal)});
    if (found != rules->acls.end()) visit(*found->second);
  }
  visit_prefixed(*rules, {resource, AclPattern::prefixed, std::string(name)}, visit);
  return has_acl ? allowed && !denied : allows_if_no_acl;
}

bool Permissions::allow_some(AclOperation operation, AclResource resource) const {
  // No name has this in it, so only a wildcard or a prefix can apply to one that does.
  const std::string stranger(1, '\0');
  return allow(operation, resource, stranger) || std::ranges::any_of(rules->acls, [&](const auto& acl) {
           const auto& [kind, pattern, name] = acl.first;
           return kind == resource &&
                  allow(operation, resource, pattern == AclPattern::prefixed ? name + stranger : name);
         });
}

}  // namespace understudy
