#include "actors/access/quota.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "actors/access/stored_names.hpp"

namespace understudy {
namespace {

constexpr std::string_view quota_kind = "quota";

Failure bad_quota(std::string message) { return {ErrorCode::invalid_request, std::move(message)}; }

bool is_address(const std::string& text) {
  in6_addr address{};
  return inet_pton(AF_INET, text.c_str(), &address) == 1 || inet_pton(AF_INET6, text.c_str(), &address) == 1;
}

}  // namespace

std::string QuotaEntity::text() const {
  const auto part = [this](Type type) { return names.at(type) ? "_" + names.at(type).value_or("") : ""; };
  return stored_name({quota_kind, part(user), part(client), part(ip)});
}

std::optional<QuotaEntity> QuotaEntity::parse(std::string_view text) {
  const auto parts = parts_of_stored_name(text);
  QuotaEntity entity;
  if (parts.size() != 1 + entity.names.size() || parts[0] != quota_kind) return std::nullopt;
  for (std::size_t type = 0; type < entity.names.size(); ++type) {
    if (!parts[1 + type].empty()) entity.names.at(type) = parts[1 + type].substr(1);
  }
  return entity;
}

std::vector<kafka::QuotaEntityPart> QuotaEntity::to_wire() const {
  std::vector<kafka::QuotaEntityPart> parts;
  for (std::size_t type = 0; const auto& name : names) {
    if (name) parts.push_back({std::string(quota_entity_types.at(type)), name->empty() ? std::nullopt : name});
    ++type;
  }
  return parts;
}

Failure QuotaEntity::take_from_wire(const std::vector<kafka::QuotaEntityPart>& parts) {
  if (parts.empty()) return bad_quota("Invalid empty client quota entity");
  for (const auto& [type, name] : parts) {
    const auto* known = std::ranges::find(quota_entity_types, type);
    if (known == quota_entity_types.end()) return bad_quota("Unhandled client quota entity type: " + type);
    if (name == "") return bad_quota(fmt::format("Empty {} not supported", type));
    names.at(static_cast<std::size_t>(known - quota_entity_types.begin())) = name.value_or("");
  }
  if (names[ip] && (names[user] || names[client])) {
    return bad_quota("Invalid quota entity combination, IP entity should not be combined with User or ClientId");
  }
  if (const auto address = names[ip].value_or(""); !address.empty() && !is_address(address)) {
    return bad_quota(address + " is not a valid IP or resolvable host.");
  }
  return {};
}

Failure QuotaEntity::check(const kafka::AlterClientQuotasRequest::Op& op) const {
  const auto* known = std::ranges::find(quota_keys, op.key);
  const auto kind = static_cast<QuotaKind>(known - quota_keys.begin());
  if (op.remove) return {};
  if (known == quota_keys.end() || (kind == QuotaKind::connection) != names[ip].has_value()) {
    return bad_quota("Invalid configuration key " + op.key);
  }
  if (op.value <= 0 || !std::isfinite(op.value))
    return bad_quota(fmt::format("Quota {} must be greater than 0", op.key));
  if (kind != QuotaKind::request && kind != QuotaKind::mutation && op.value != std::floor(op.value)) {
    return bad_quota(op.key + " cannot be a fractional value.");
  }
  return {};
}

}  // namespace understudy
