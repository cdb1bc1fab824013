// Client quotas, and how they are kept among the settings of ResourceType::access.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "protocol/kafka/access.hpp"

namespace understudy {

enum class QuotaKind : std::uint8_t { produce, fetch, request, mutation, connection };

inline constexpr std::array<std::string_view, 5> quota_keys = {"producer_byte_rate", "consumer_byte_rate",
                                                               "request_percentage", "controller_mutation_rate",
                                                               "connection_creation_rate"};

inline constexpr std::array<std::string_view, 3> quota_entity_types = {"user", "client-id", "ip"};

// Whom a quota is for. An empty name stands for the default.
struct QuotaEntity {
  enum Type : std::uint8_t { user, client, ip };
  std::array<std::optional<std::string>, quota_entity_types.size()> names;

  // As a resource's name.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] static std::optional<QuotaEntity> parse(std::string_view text);

  [[nodiscard]] std::vector<kafka::QuotaEntityPart> to_wire() const;
  [[nodiscard]] Failure take_from_wire(const std::vector<kafka::QuotaEntityPart>& parts);
  // Kafka's answer to setting or removing this value.
  [[nodiscard]] Failure check(const kafka::AlterClientQuotasRequest::Op& op) const;

  friend auto operator<=>(const QuotaEntity&, const QuotaEntity&) = default;
};

// By QuotaKind.
using QuotaRates = std::array<std::optional<double>, quota_keys.size()>;

}  // namespace understudy
