#include <fmt/core.h>

#include <array>

#include "runtime/text.hpp"
#include "tools/audit/audit.hpp"
#include "tools/control/json.hpp"

namespace understudy {
namespace {

using Kind = AuditFinding::Kind;

// The JSON has them all.
constexpr std::size_t findings_shown_max = 10;
constexpr std::size_t ranges_shown_max = 5;

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string offsets_text(const std::vector<OffsetRange>& ranges) {
  std::vector<std::string> parts;
  for (const auto& [first, last] : ranges) {
    if (parts.size() == ranges_shown_max) {
      parts.emplace_back("...");
      break;
    }
    parts.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
  }
  return join(parts, ", ");
}

std::string finding_text(const AuditFinding& finding) {
  const auto records = counted(finding.records, "record");
  const auto client = quote(finding.client_id);
  const auto partition = fmt::format("{}-{}", printable(finding.topic), finding.partition);
  auto text = finding.kind == Kind::lost ? fmt::format("LOST {} that client {} wrote to {}", records, client, partition)
              : finding.kind == Kind::duplicated
                  ? fmt::format("DUPLICATED {} that client {} wrote to {}", records, client, partition)
                  : fmt::format("COMMITTED PAST THE LOG of {} by {}: client {} of group {}", partition, records, client,
                                quote(finding.group));
  const auto add = [&text](std::string_view label, const std::string& value) {
    if (!value.empty()) text += fmt::format("\n  {:<9}{}", label, value);
  };
  std::vector<std::string> samples;
  samples.reserve(finding.samples.size() + 1);
  for (const auto& sample : finding.samples) samples.push_back(quote(sample));
  if (!samples.empty() && finding.records > std::ssize(samples)) samples.emplace_back("...");
  add("Offsets", offsets_text(finding.offsets));
  add("Records", join(samples, ", "));
  add("Exposed", printable(finding.fault));
  add("Why", finding.cause);
  add("Fix", finding.setting);
  return text + "\n";
}

Json finding_json(const AuditFinding& finding) {
  constexpr std::array names = {"lost", "duplicated", "committed_past_log"};
  Json json{{"kind", names.at(raw(finding.kind))},
            {"client_id", finding.client_id},
            {"topic", finding.topic},
            {"partition", finding.partition}};
  if (finding.kind == Kind::committed_past_log) json["group"] = finding.group;
  json["records"] = finding.records;
  auto& offsets = json["offsets"] = Json::array();
  for (const auto& [first, last] : finding.offsets) offsets.push_back(Json{{"first", first}, {"last", last}});
  json["samples"] = finding.samples;
  json["fault"] = finding.fault.empty() ? Json() : Json(finding.fault);
  json["cause"] = finding.cause;
  json["setting"] = finding.setting;
  return json;
}

}  // namespace

std::string audit_text(const AuditReport& report) {
  auto text = fmt::format("{} acknowledged, {} lost, {} duplicated, {} committed past the log\n",
                          counted(report.acknowledged, "record"), report.lost, report.duplicated,
                          counted(report.committed_past_log, "offset"));
  std::array<std::size_t, 3> seen{};
  std::int64_t left_out = 0;
  for (const auto& finding : report.findings) {
    if (++seen.at(raw(finding.kind)) > findings_shown_max) {
      ++left_out;
    } else {
      text += "\n" + finding_text(finding);
    }
  }
  if (left_out > 0) text += fmt::format("\nThe JSON report has {}.\n", counted(left_out, "more finding"));
  return text;
}

std::string audit_json(const AuditReport& report) {
  auto findings = Json::array();
  for (const auto& finding : report.findings) findings.push_back(finding_json(finding));
  return json_text({{"acknowledged", report.acknowledged},
                    {"lost", report.lost},
                    {"duplicated", report.duplicated},
                    {"committed_past_log", report.committed_past_log},
                    {"findings", std::move(findings)}});
}

}  // namespace understudy
