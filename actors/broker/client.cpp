// Client, and the parts of Call that concern who is asking.
#include "actors/access/allowances.hpp"
#include "actors/access/permissions.hpp"
#include "actors/broker/call.hpp"
#include "runtime/security/listeners.hpp"
#include "runtime/text.hpp"

namespace understudy {

void Client::become(std::string user) {
  const auto& security = broker->settings().security;
  session.is_subject_to_acls =
      security && security->authorizer && !security->authorizer->super_users.contains("User:" + user);
  session.user = std::move(user);
}

const Endpoint& Client::endpoint_of(const BrokerInfo& other) const {
  return listener == nullptr ? other.endpoint : other.endpoint_for(listener->name);
}

std::shared_ptr<const Permissions> Call::permissions() const {
  if (!permissions_ && client_.session.is_subject_to_acls) {
    const auto& authorizer = client_.broker->settings().security->authorizer;
    permissions_ = std::make_shared<const Permissions>(Permissions{
        view()->access, "User:" + client_.session.user, client_.peer.host, authorizer && authorizer->allows_if_no_acl});
  }
  return permissions_;
}

bool Call::acls_allow(AclOperation operation, AclResource resource, std::string_view name) const {
  if (permissions()->allow(operation, resource, name)) return true;
  client_.context.log(LogLevel::debug, "no ACL lets {} at {} do operation {} on {}", quote(client_.session.user),
                      client_.peer.host, int{raw(operation)}, quote(name));
  return false;
}

std::int32_t Call::allowed_operations(AclResource resource, std::string_view name) const {
  // Each bit is one of the operations that such a resource has.
  std::uint32_t operations = resource == AclResource::topic   ? 0b1101'1111'1000
                             : resource == AclResource::group ? 0b1101'0100'1000
                                                              : 0b1'1111'1010'0000;
  for (auto number = raw(AclOperation::read); number <= raw(AclOperation::idempotent_write); ++number) {
    const auto bit = 1U << static_cast<unsigned>(number);
    if ((operations & bit) != 0 && !may(AclOperation{number}, resource, name)) operations &= ~bit;
  }
  return static_cast<std::int32_t>(operations);
}

std::optional<double> Call::burst_allowed(QuotaKind kind) const {
  if (!client_.broker->has_quotas) return std::nullopt;
  const auto quota = view()->access->quota_of(kind, client_.session.user, header_.client_id, client_.peer.host);
  return quota ? std::optional(quota->rate * Allowances::burst.count()) : std::nullopt;
}

Duration Call::spend_quota(QuotaKind kind, double amount) {
  const auto quota = view()->access->quota_of(kind, client_.session.user, header_.client_id, client_.peer.host);
  if (!quota) return {};
  const auto now = context().now();
  const auto wait = client_.broker->allowances().spend(kind, *quota, amount, now);
  throttle_ = std::max(throttle_, std::chrono::ceil<Milliseconds>(wait));
  // Whoever is over the quota for mutations may go on with other requests.
  if (kind != QuotaKind::mutation) client_.muted_until = std::max(client_.muted_until, now + wait);
  return wait;
}

}  // namespace understudy
