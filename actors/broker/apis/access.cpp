// ACLs (keys 29 to 31), client quotas (48 and 49) and SCRAM credentials (50 and 51).
// A broker describes what it knows, and the controller decides on changes.
#include "protocol/kafka/access.hpp"

#include "actors/access/access_rules.hpp"
#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/forwarding.hpp"
#include "actors/broker/echo.hpp"
#include "runtime/security/listeners.hpp"

namespace understudy {
namespace {

using QuotaFilter = kafka::DescribeClientQuotasRequest;

enum class QuotaMatch : std::int8_t { exact, fallback, any };

bool has_authorizer(Call& call) {
  const auto& security = call.client().broker->settings().security;
  return security && security->authorizer;
}

template <class Request>
void serve_access_change(Call& call, Request request) {
  typename Request::Response timed_out;
  echo(request, timed_out, ErrorCode::request_timed_out);
  forward(call, request, alter_timeout_ms, std::move(timed_out));
}

template <class Request>
void serve_acl_change(Call& call, Request request) {
  if (has_authorizer(call)) return serve_access_change(call, std::move(request));
  typename Request::Response response;
  echo(request, response, ErrorCode::security_disabled);
  for (auto& result : response.results) result.error_message = "No Authorizer is configured.";
  call.respond(response);
}

void serve_describe_acls(Call& call, kafka::DescribeAclsRequest request) {
  using Response = kafka::DescribeAclsResponse;
  const auto filter = AclFilter::of(request);
  if (!has_authorizer(call)) {
    return call.respond(Response{0, ErrorCode::security_disabled, "No Authorizer is configured on the broker"});
  }
  if (filter.has_unknown_number()) {
    return call.respond(Response{0, ErrorCode::invalid_request, "The filter has an unknown number."});
  }
  const auto rules = call.view()->access;
  Response response{.error_message = ""};
  for (const auto& [target, entries] : rules->acls) {
    if (!filter.matches(target)) continue;
    Response::Resource resource{raw(target.resource), target.name, raw(target.pattern)};
    for (const auto& entry : *entries) {
      if (filter.matches(entry))
        resource.acls.push_back({entry.principal, entry.host, raw(entry.operation), raw(entry.permission)});
    }
    if (!resource.acls.empty()) response.resources.push_back(std::move(resource));
  }
  call.respond(response);
}

Failure check_quota_filter(const QuotaFilter& filter) {
  std::set<std::string_view> types;
  for (const auto& [type, match_type, match] : filter.components) {
    if (type.empty()) return {ErrorCode::invalid_request, "Invalid empty entity type."};
    if (!types.insert(type).second) {
      return {ErrorCode::invalid_request,
              fmt::format("Entity type {} cannot appear more than once in the filter.", type)};
    }
    if (std::ranges::count(quota_entity_types, type) == 0) {
      return {ErrorCode::unsupported_version, "Unsupported entity type " + type};
    }
    if (match_type < 0 || match_type > raw(QuotaMatch::any) ||
        match.has_value() != (QuotaMatch{match_type} == QuotaMatch::exact)) {
      return {ErrorCode::invalid_request, "An exact match needs a name, and the other two kinds take none."};
    }
  }
  if (types.size() < 2 || !types.contains("ip")) return {};
  return {ErrorCode::invalid_request, "An IP filter cannot be combined with one for a user or a client id."};
}

bool passes_quota_filter(const std::vector<kafka::QuotaEntityPart>& entity, const QuotaFilter& filter) {
  return (!filter.strict || entity.size() == filter.components.size()) &&
         std::ranges::all_of(filter.components, [&entity](const QuotaFilter::Component& wanted) {
           const auto part = std::ranges::find(entity, wanted.type, &kafka::QuotaEntityPart::type);
           return part != entity.end() &&
                  (QuotaMatch{wanted.match_type} == QuotaMatch::any || part->name == wanted.match);
         });
}

void serve_describe_quotas(Call& call, QuotaFilter request) {
  using Response = kafka::DescribeClientQuotasResponse;
  if (auto failure = check_quota_filter(request)) return call.respond(Response{0, failure.code, failure.message});
  const auto rules = call.view()->access;
  Response response{.error_message = ""};
  auto& entries = response.entries.emplace();
  for (const auto& [entity, rates] : rules->quotas) {
    Response::Entry entry{entity.to_wire()};
    if (!passes_quota_filter(entry.entity, request)) continue;
    for (const auto* key = quota_keys.begin(); const auto& rate : rates) {
      if (rate) entry.values.push_back({std::string(*key), *rate});
      ++key;
    }
    entries.push_back(std::move(entry));
  }
  call.respond(response);
}

void serve_describe_credentials(Call& call, kafka::DescribeUserScramCredentialsRequest request) {
  const auto rules = call.view()->access;
  std::map<std::string, int> mentions;
  for (const auto& user : items(request.users)) ++mentions[user.name];
  if (mentions.empty()) {
    for (const auto& [user, credentials] : rules->credentials) mentions[user] = 1;
  }
  kafka::DescribeUserScramCredentialsResponse response{.error_message = ""};
  for (const auto& [user, count] : mentions) {
    auto& result = response.results.emplace_back();
    const auto stored = rules->credentials.find(user);
    if (count > 1) {
      result = {user, ErrorCode::duplicate_resource,
                "Cannot describe SCRAM credentials for the same user twice in a single request: " + user};
    } else if (stored == rules->credentials.end()) {
      result = {user, ErrorCode::resource_not_found,
                "Attempt to describe a user credential that does not exist: " + user};
    } else {
      result = {user, ErrorCode::none, ""};
      for (const auto& [digest, credential] : stored->second)
        result.credentials.push_back({raw(digest), credential.iterations});
    }
  }
  call.respond(response);
}

}  // namespace

const Api describe_acls_api = api_of<kafka::DescribeAclsRequest, serve_describe_acls>();
const Api create_acls_api = api_of<kafka::CreateAclsRequest, serve_acl_change<kafka::CreateAclsRequest>>();
const Api delete_acls_api = api_of<kafka::DeleteAclsRequest, serve_acl_change<kafka::DeleteAclsRequest>>();
const Api describe_client_quotas_api = api_of<QuotaFilter, serve_describe_quotas>();
const Api alter_client_quotas_api =
    api_of<kafka::AlterClientQuotasRequest, serve_access_change<kafka::AlterClientQuotasRequest>>();
const Api describe_credentials_api = api_of<kafka::DescribeUserScramCredentialsRequest, serve_describe_credentials>();
const Api alter_credentials_api =
    api_of<kafka::AlterUserScramCredentialsRequest, serve_access_change<kafka::AlterUserScramCredentialsRequest>>();

}  // namespace understudy
