// Whole requests and responses. A frame here is a header and a body, without the four bytes of length that the
// runtime adds and strips. Decoding throws Malformed, and what it gives may share the frame's buffer.
#pragma once

#include <string>
#include <string_view>

#include "protocol/kafka/api.hpp"
#include "protocol/kafka/wire.hpp"

namespace understudy::kafka {

inline constexpr std::int16_t api_versions_key = 18;
// A broker's answer is trusted with more than a client's request: it may describe every replica in a cluster.
inline constexpr std::size_t response_elements_max = 64 * decoded_elements_max;

struct RequestHeader {
  std::int16_t api_key = 0;
  std::int16_t api_version = 0;
  std::int32_t correlation_id = 0;
  std::string client_id;  // Empty if the client sent null.
};

struct RequestFrame {
  RequestHeader header;
  Bytes body;  // Empty if the API or its version is unknown, since the end of the header is then unknown too.
};

void write_request_header(Writer& out, const ApiInfo& api, std::int16_t version, std::int32_t correlation_id,
                          std::string_view client_id);
// These two give the body's version. It is 0 when ApiVersions refuses the version that it was asked in.
std::int16_t write_response_header(Writer& out, const ApiInfo& api, std::int16_t version, std::int32_t correlation_id);
std::int16_t read_response_header(Reader& in, const ApiInfo& api, std::int16_t version);

// Bodies alone: requests, responses and standalone messages.

template <class Message>
[[nodiscard]] Bytes encode_body(const Message& message, std::int16_t version) {
  Writer out;
  encode(out, message, version);
  return Bytes::join(std::move(out).finish());
}

template <class Message>
[[nodiscard]] Message decode_body(Bytes body, std::int16_t version, std::size_t elements_max = decoded_elements_max) {
  Reader in(std::move(body), elements_max);
  Message message;
  decode(in, message, version);
  return message;
}

// For servers.

[[nodiscard]] RequestFrame split_request(Bytes frame);

template <class Response>
[[nodiscard]] BytesList encode_response(const Response& response, std::int16_t version, std::int32_t correlation_id) {
  Writer out;
  encode(out, response, write_response_header(out, Response::api, version, correlation_id));
  return std::move(out).finish();
}

// For clients.

template <class Request>
[[nodiscard]] BytesList encode_request(const Request& request, std::int16_t version, std::int32_t correlation_id,
                                       std::string_view client_id) {
  Writer out;
  write_request_header(out, Request::api, version, correlation_id, client_id);
  encode(out, request, version);
  return std::move(out).finish();
}

[[nodiscard]] std::int32_t response_correlation_id(const Bytes& frame);

template <class Response>
[[nodiscard]] Response decode_response(Bytes frame, std::int16_t version) {
  Reader in(std::move(frame), response_elements_max);
  Response response;
  decode(in, response, read_response_header(in, Response::api, version));
  return response;
}

}  // namespace understudy::kafka
