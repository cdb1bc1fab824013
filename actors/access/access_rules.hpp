// The ACLs, quotas and SCRAM credentials that one broker knows of.
#pragma once

#include <map>
#include <memory>

#include "actors/access/acl.hpp"
#include "actors/access/quota.hpp"
#include "protocol/messages/metadata.hpp"
#include "runtime/security/scram.hpp"

namespace understudy {

// The resource whose settings are a user's credentials, by mechanism.
[[nodiscard]] std::string credentials_name(std::string_view user);

struct AccessRules {
  // Takes the settings of one resource of ResourceType::access, in place of those that it had.
  void replace(const std::string& name, const Properties& settings);

  struct Quota {
    QuotaEntity shared_by;  // Clients that have the same one here draw on the same allowance.
    double rate = 0;
  };

  // By Kafka's order of precedence.
  [[nodiscard]] std::optional<Quota> quota_of(QuotaKind kind, const std::string& user, const std::string& client_id,
                                              const std::string& address) const;

  std::map<AclTarget, std::shared_ptr<const std::vector<AclEntry>>> acls;
  std::map<QuotaEntity, QuotaRates> quotas;
  std::map<std::string, std::map<Digest, ScramCredential>> credentials;
};

}  // namespace understudy
