// What request faults need to know of any API: what a request is about, and how it is refused.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "actors/broker/call.hpp"

namespace understudy {

struct RequestRule;

// The topics, partitions and groups that a request names.
struct RequestSubject {
  struct Part {
    std::string topic;
    std::optional<std::int32_t> index;
  };

  std::vector<Part> parts;
  std::vector<std::string> groups;

  [[nodiscard]] bool concerns(const RequestRule& rule) const;
};

// Empty for a request that cannot be read. An incremental Fetch is also about all that its session holds.
[[nodiscard]] RequestSubject subject_of(const Client& client, const kafka::RequestFrame& request);

// Answers with the error wherever a client would look for it. Gives false if the request cannot be read.
bool refuse_with(Call& call, const Bytes& body, ErrorCode error);

// These two are for a call that a fault struck.

// Answers with its error, if it has one, wherever a client would look for it. Gives false if the request is for its
// handler after all: a Produce or Fetch fails part by part, and one that cannot be read closes the connection.
[[nodiscard]] bool refuse(Call& call, const Bytes& body);

// What one part of a Produce or Fetch must fail with.
[[nodiscard]] ErrorCode injected_error(const Call& call, std::string_view topic, std::int32_t index);

}  // namespace understudy
