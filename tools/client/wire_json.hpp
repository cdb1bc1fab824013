// Any Kafka request or response as JSON, with the schemas' field names.
//
// An error is its name and a uuid its text. Bytes are text, or {"hex": "00ff"}. Records are a list of batches, or on
// the way in just one batch, or just its records.
#pragma once

#include <stdexcept>
#include <string>

#include "protocol/kafka/layout.hpp"
#include "protocol/kafka/wire.hpp"
#include "tools/control/json.hpp"

namespace understudy::client {

[[nodiscard]] const kafka::ApiLayout& layout_of(const kafka::ApiInfo& api);

class FieldNotInVersion : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

// A field that is left out has its default, and a record's timestamp is `now`. Throws std::invalid_argument, naming
// the field.
[[nodiscard]] Bytes encode_json(const kafka::ApiInfo& api, const kafka::FieldLayout& message, std::int16_t version,
                                const Json& body, Timestamp now);

// Throws Malformed.
[[nodiscard]] Json decode_json(const kafka::ApiInfo& api, const kafka::FieldLayout& message, std::int16_t version,
                               kafka::Reader& in);

// Throws std::invalid_argument, saying where the text stops being JSON.
[[nodiscard]] Json parse_json(const std::string& text);

}  // namespace understudy::client
