// The records of __transaction_state, in Kafka's format.
#pragma once

#include "actors/transaction/transaction.hpp"
#include "protocol/bytes.hpp"

namespace understudy {

[[nodiscard]] Bytes encode_transaction_key(const std::string& transactional_id);
[[nodiscard]] Bytes encode_transaction(const Transaction& transaction);

// These two throw Malformed.
[[nodiscard]] std::string decode_transaction_key(const Bytes& key);
[[nodiscard]] Transaction decode_transaction(const Bytes& value);

}  // namespace understudy
