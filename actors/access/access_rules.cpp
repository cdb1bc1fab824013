#include "actors/access/access_rules.hpp"

#include "actors/access/stored_names.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr std::string_view credentials_kind = "scram";

std::shared_ptr<const std::vector<AclEntry>> entries_in(const Properties& settings) {
  std::vector<AclEntry> entries;
  for (const auto& [name, unused] : settings) {
    if (auto entry = AclEntry::parse(name)) entries.push_back(std::move(*entry));
  }
  return std::make_shared<const std::vector<AclEntry>>(std::move(entries));
}

QuotaRates rates_in(const Properties& settings) {
  QuotaRates rates;
  for (std::size_t kind = 0; kind < rates.size(); ++kind) {
    const auto rate = settings.find(quota_keys.at(kind));
    if (rate != settings.end()) rates.at(kind) = parse_number<double>(rate->second);
  }
  return rates;
}

std::map<Digest, ScramCredential> credentials_in(const Properties& settings) {
  std::map<Digest, ScramCredential> credentials;
  for (const auto& [mechanism, text] : settings) {
    const auto digest = scram_digest(mechanism);
    const auto credential = ScramCredential::parse(text);
    if (digest && credential) credentials[*digest] = *credential;
  }
  return credentials;
}

}  // namespace

std::string credentials_name(std::string_view user) { return stored_name({credentials_kind, user}); }

void AccessRules::replace(const std::string& name, const Properties& settings) {
  const auto put = [&settings](auto& table, const auto& key, auto read) {
    settings.empty() ? void(table.erase(key)) : void(table[key] = read(settings));
  };
  if (const auto target = AclTarget::parse(name)) return put(acls, *target, entries_in);
  if (const auto entity = QuotaEntity::parse(name)) return put(quotas, *entity, rates_in);
  const auto parts = parts_of_stored_name(name);
  if (parts.size() == 2 && parts[0] == credentials_kind) put(credentials, parts[1], credentials_in);
}

std::optional<AccessRules::Quota> AccessRules::quota_of(QuotaKind kind, const std::string& user,
                                                        const std::string& client_id,
                                                        const std::string& address) const {
  using Choices = std::array<std::optional<std::string>, 3>;
  const auto rate_of = [&](const QuotaEntity& entity) {
    const auto found = quotas.find(entity);
    return found == quotas.end() ? std::nullopt : found->second.at(raw(kind));
  };
  if (kind == QuotaKind::connection) {
    for (const auto& name : {address, std::string()}) {
      if (const auto rate = rate_of({{{{}, {}, name}}})) return Quota{{{{{}, {}, address}}}, *rate};
    }
    return std::nullopt;
  }
  for (const auto& whose : Choices{user, "", std::nullopt}) {
    for (const auto& which : Choices{client_id, "", std::nullopt}) {
      const auto rate = rate_of({{whose, which}});
      if (!rate) continue;
      return Quota{{{whose ? std::optional(user) : std::nullopt, which ? std::optional(client_id) : std::nullopt}},
                   *rate};
    }
  }
  return std::nullopt;
}

}  // namespace understudy
