#include "protocol/kafka/framing.hpp"

#include <algorithm>

namespace understudy::kafka {
namespace {

// A client must be able to read the answer to ApiVersions before it knows which versions the broker has.
bool response_header_is_flexible(const ApiInfo& api, std::int16_t version) {
  return api.key != api_versions_key && api.is_flexible(version);
}

}  // namespace

const ApiInfo* find_api(std::int16_t key) {
  const auto apis = known_apis();
  const auto found = std::ranges::lower_bound(apis, key, {}, &ApiInfo::key);
  return found != apis.end() && found->key == key ? &*found : nullptr;
}

void write_request_header(Writer& out, const ApiInfo& api, std::int16_t version, std::int32_t correlation_id,
                          std::string_view client_id) {
  out.integer(api.key);
  out.integer(version);
  out.integer(correlation_id);
  out.string(client_id);  // Its length is classic in every version.
  if (api.is_flexible(version)) out.unsigned_varint(0);
}

RequestFrame split_request(Bytes frame) {
  Reader in(std::move(frame));
  RequestFrame request;
  auto& header = request.header;
  header.api_key = in.integer<std::int16_t>();
  header.api_version = in.integer<std::int16_t>();
  header.correlation_id = in.integer<std::int32_t>();
  header.client_id = in.string().value_or("");
  if (const auto* api = find_api(header.api_key); api != nullptr && api->has_version(header.api_version)) {
    in.set_version(header.api_version, api->is_flexible(header.api_version));
    in.skip_tags();
    request.body = in.rest();
  }
  return request;
}

std::int16_t write_response_header(Writer& out, const ApiInfo& api, std::int16_t version, std::int32_t correlation_id) {
  out.integer(correlation_id);
  if (response_header_is_flexible(api, version)) out.unsigned_varint(0);
  if (api.key == api_versions_key && !api.has_version(version)) return 0;
  return version;
}

std::int16_t read_response_header(Reader& in, const ApiInfo& api, std::int16_t version) {
  in.integer<std::int32_t>();
  in.set_version(version, response_header_is_flexible(api, version));
  in.skip_tags();
  if (api.key == api_versions_key && Reader(in).integer<std::int16_t>() == raw(ErrorCode::unsupported_version))
    return 0;
  return version;
}

std::int32_t response_correlation_id(const Bytes& frame) { return Reader(frame).integer<std::int32_t>(); }

}  // namespace understudy::kafka
