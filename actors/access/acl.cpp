#include "actors/access/acl.hpp"

#include <fmt/core.h>

#include "actors/access/stored_names.hpp"
#include "protocol/ids.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr std::string_view acl_kind = "acl";

template <class Enum>
Enum enumerator_in(const std::string& text) {
  return Enum{parse_number<std::int8_t>(text).value_or(0)};
}

std::string number_of(auto enumerator) { return std::to_string(raw(enumerator)); }

bool is_outside(auto value, auto last) { return raw(value) < 1 || value > last; }

}  // namespace

std::string AclTarget::text() const { return stored_name({acl_kind, number_of(resource), number_of(pattern), name}); }

std::optional<AclTarget> AclTarget::parse(std::string_view text) {
  auto parts = parts_of_stored_name(text);
  if (parts.size() != 4 || parts[0] != acl_kind) return std::nullopt;
  return AclTarget{enumerator_in<AclResource>(parts[1]), enumerator_in<AclPattern>(parts[2]), std::move(parts[3])};
}

std::string AclEntry::text() const {
  return stored_name({principal, host, number_of(operation), number_of(permission)});
}

std::optional<AclEntry> AclEntry::parse(std::string_view text) {
  auto parts = parts_of_stored_name(text);
  if (parts.size() != 4) return std::nullopt;
  return AclEntry{std::move(parts[0]), std::move(parts[1]), enumerator_in<AclOperation>(parts[2]),
                  enumerator_in<AclPermission>(parts[3])};
}

bool AclFilter::has_unknown_number() const {
  return is_outside(resource, AclResource::user) || is_outside(pattern, AclPattern::prefixed) ||
         is_outside(operation, AclOperation::two_phase_commit) || is_outside(permission, AclPermission::allow);
}

bool AclFilter::matches(const AclTarget& target) const {
  if (resource != AclResource::any && resource != target.resource) return false;
  if (pattern != AclPattern::any && pattern != AclPattern::match && pattern != target.pattern) return false;
  if (!name || name == target.name) return true;
  if (pattern != AclPattern::match) return false;
  return target.pattern == AclPattern::prefixed ? name->starts_with(target.name) : target.name == "*";
}

bool AclFilter::matches(const AclEntry& entry) const {
  return (!principal || principal == entry.principal) && (!host || host == entry.host) &&
         (operation == AclOperation::any || operation == entry.operation) &&
         (permission == AclPermission::any || permission == entry.permission);
}

Failure check_new_acl(const AclFilter& acl) {
  const auto invalid = [](std::string message) { return Failure{ErrorCode::invalid_request, std::move(message)}; };
  if (acl.has_unknown_number() || acl.resource == AclResource::any || acl.pattern < AclPattern::literal ||
      acl.operation == AclOperation::any || acl.permission == AclPermission::any) {
    return invalid("An ACL needs one resource type, pattern type, operation and permission type.");
  }
  if (acl.resource == AclResource::cluster && acl.name != cluster_resource_name) {
    return invalid(fmt::format("The only valid name for the CLUSTER resource is {}", cluster_resource_name));
  }
  if (acl.name == "") return invalid("Invalid empty resource name");
  if (const auto principal = acl.principal.value_or(""); principal.find(':') == principal.npos) {
    return invalid(
        fmt::format("Could not parse principal from `{}` (no colon is present separating the principal type from the "
                    "principal name)",
                    principal));
  }
  return {};
}

}  // namespace understudy
