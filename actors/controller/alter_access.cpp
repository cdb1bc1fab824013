// CreateAcls (key 30), DeleteAcls (31), AlterClientQuotas (49) and AlterUserScramCredentials (51).
#include <fmt/core.h>

#include "actors/access/access_rules.hpp"
#include "actors/controller/forwarded.hpp"

namespace understudy {
namespace {

constexpr std::size_t access_resources_max = 100'000;
constexpr std::size_t access_name_bytes_max = 4096;
// Each filter is tried on every ACL.
constexpr std::size_t acl_filters_max = 1000;

// Gathers a request's changes, so that each resource is stored once.
class AccessEdits {
 public:
  explicit AccessEdits(Draft& draft) : draft_(draft) {}

  [[nodiscard]] const Properties& settings_of(const std::string& name) const {
    const auto edited = edited_.find(name);
    return edited != edited_.end() ? edited->second : draft_.image().overrides_of(ResourceType::access, name);
  }

  [[nodiscard]] Failure put(const std::string& name, Properties settings) {
    if (auto failure = check_settings_size(settings)) return {ErrorCode::policy_violation, failure.message};
    if (!settings.empty() && name.size() > access_name_bytes_max) {
      return {ErrorCode::policy_violation, "The name is too long."};
    }
    if (settings_of(name).empty() && draft_.image().overrides().size() + edited_.size() >= access_resources_max) {
      return {ErrorCode::policy_violation,
              fmt::format("At most {} resources may have ACLs, quotas or credentials.", access_resources_max)};
    }
    edited_[name] = std::move(settings);
    return {};
  }

  void store() {
    for (auto& [name, settings] : edited_) {
      if (settings == draft_.image().overrides_of(ResourceType::access, name)) continue;
      draft_.add(SettingsRecord{{ResourceType::access, name, std::move(settings)}});
    }
  }

 private:
  Draft& draft_;
  std::map<std::string, Properties> edited_;
};

Failure create_acl(AccessEdits& edits, const kafka::CreateAclsRequest::Creation& creation) {
  const auto acl = AclFilter::of(creation);
  if (auto failure = check_new_acl(acl)) return failure;
  const auto name = AclTarget{acl.resource, acl.pattern, creation.resource_name}.text();
  auto entries = edits.settings_of(name);
  entries.try_emplace(AclEntry{creation.principal, creation.host, acl.operation, acl.permission}.text());
  return edits.put(name, std::move(entries));
}

// Every filter reports what it matches of the ACLs as they were, as in Kafka.
void delete_acls_of(AccessEdits& edits, const std::string& name, const Properties& entries,
                    const std::vector<AclFilter>& filters, kafka::DeleteAclsResponse& response) {
  const auto target = AclTarget::parse(name);
  if (!target) return;
  auto kept = entries;
  for (auto result = response.results.begin(); const auto& filter : filters) {
    auto& [error, message, matches] = *result++;
    if (error != ErrorCode::none || !filter.matches(*target)) continue;
    for (const auto& [text, unused] : entries) {
      const auto entry = AclEntry::parse(text);
      if (!entry || !filter.matches(*entry)) continue;
      kept.erase(text);
      matches.push_back({ErrorCode::none, std::nullopt, raw(target->resource), target->name, raw(target->pattern),
                         entry->principal, entry->host, raw(entry->operation), raw(entry->permission)});
    }
  }
  if (kept.size() < entries.size()) std::ignore = edits.put(name, std::move(kept));
}

Failure alter_quota(AccessEdits& edits, const kafka::AlterClientQuotasRequest::Entry& entry) {
  QuotaEntity entity;
  if (auto failure = entity.take_from_wire(entry.entity)) return failure;
  auto rates = edits.settings_of(entity.text());
  std::set<std::string_view> keys;
  for (const auto& op : entry.ops) {
    if (!keys.insert(op.key).second) return {ErrorCode::invalid_request, "Duplicate quota key " + op.key};
    if (auto failure = entity.check(op)) return failure;
    op.remove ? void(rates.erase(op.key)) : void(rates[op.key] = fmt::format("{}", op.value));
  }
  return edits.put(entity.text(), std::move(rates));
}

Failure alter_credential(AccessEdits& edits, const std::string& user, std::int8_t mechanism,
                         const kafka::AlterUserScramCredentialsRequest::Upsertion* upsertion) {
  const Digest digest{mechanism};
  if (user.empty()) return {ErrorCode::unacceptable_credential, "Username must not be empty"};
  if (digest != Digest::sha256 && digest != Digest::sha512) {
    return {ErrorCode::unsupported_sasl_mechanism, "Unknown SCRAM mechanism"};
  }
  auto credentials = edits.settings_of(credentials_name(user));
  const std::string key(scram_mechanism(digest));
  if (upsertion == nullptr) {
    if (credentials.erase(key) > 0) return edits.put(credentials_name(user), std::move(credentials));
    return {ErrorCode::resource_not_found, "Attempt to delete a user credential that does not exist"};
  }
  const auto iterations = upsertion->iterations;
  if (iterations < scram_iterations_min) return {ErrorCode::unacceptable_credential, "Too few iterations"};
  if (iterations > scram_iterations_max) return {ErrorCode::unacceptable_credential, "Too many iterations"};
  credentials[key] =
      ScramCredential::of(digest, std::string(upsertion->salt.text()), upsertion->salted_password.text(), iterations)
          .text();
  return edits.put(credentials_name(user), std::move(credentials));
}

}  // namespace

kafka::CreateAclsResponse decide_create_acls(Draft& draft, const kafka::CreateAclsRequest& request,
                                             std::int16_t /*version*/) {
  AccessEdits edits(draft);
  kafka::CreateAclsResponse response;
  for (const auto& creation : request.creations) {
    const auto failure = create_acl(edits, creation);
    response.results.push_back({failure.code, failure.message});
  }
  edits.store();
  return response;
}

kafka::DeleteAclsResponse decide_delete_acls(Draft& draft, const kafka::DeleteAclsRequest& request,
                                             std::int16_t /*version*/) {
  kafka::DeleteAclsResponse response;
  std::vector<AclFilter> filters;
  for (const auto& filter : request.filters) {
    auto& result = response.results.emplace_back();
    if (request.filters.size() > acl_filters_max) {
      result = {ErrorCode::policy_violation, fmt::format("A request may have {} filters.", acl_filters_max)};
    } else if (filters.emplace_back(AclFilter::of(filter)).has_unknown_number()) {
      result = {ErrorCode::invalid_request, "The filter has an unknown number."};
    }
  }
  AccessEdits edits(draft);
  for (const auto& [resource, entries] : draft.image().overrides()) {
    if (resource.first == ResourceType::access) delete_acls_of(edits, resource.second, entries, filters, response);
  }
  edits.store();
  return response;
}

kafka::AlterClientQuotasResponse decide_alter_quotas(Draft& draft, const kafka::AlterClientQuotasRequest& request,
                                                     std::int16_t /*version*/) {
  AccessEdits edits(draft);
  kafka::AlterClientQuotasResponse response;
  for (const auto& entry : request.entries) {
    const auto failure = alter_quota(edits, entry);
    response.entries.push_back({failure.code, message_of(failure), entry.entity});
  }
  if (!request.validate_only) edits.store();
  return response;
}

kafka::AlterUserScramCredentialsResponse decide_alter_credentials(
    Draft& draft, const kafka::AlterUserScramCredentialsRequest& request, std::int16_t /*version*/) {
  std::map<std::string_view, int> mentions;
  for (const auto& deletion : request.deletions) ++mentions[deletion.name];
  for (const auto& upsertion : request.upsertions) ++mentions[upsertion.name];
  AccessEdits edits(draft);
  kafka::AlterUserScramCredentialsResponse response;
  const auto alter_once = [&](const auto& change, const kafka::AlterUserScramCredentialsRequest::Upsertion* upsertion) {
    const auto count = std::exchange(mentions[change.name], 0);
    if (count == 0) return;
    const auto failure = count > 1 ? Failure{ErrorCode::duplicate_resource,
                                             "A user credential cannot be altered twice in the same request"}
                                   : alter_credential(edits, change.name, change.mechanism, upsertion);
    response.results.push_back({change.name, failure.code, message_of(failure)});
  };
  for (const auto& deletion : request.deletions) alter_once(deletion, nullptr);
  for (const auto& upsertion : request.upsertions) alter_once(upsertion, &upsertion);
  edits.store();
  return response;
}

}  // namespace understudy
