// What the actors of one broker's node say to its transaction coordinators and its courier.
#pragma once

#include <variant>
#include <vector>

#include "actors/transaction/transaction.hpp"
#include "protocol/messages/transactions.hpp"

namespace understudy {

// To Role::transaction_coordinator. Any of these may be answered with a CoordinatorRefusal.

struct TransactionRequest {
  std::string transactional_id;
  std::variant<InitProducer, AddPartitions, VerifyProducer, EndTransaction, AbortOverdue> action;
};

struct TransactionAnswer {
  ErrorCode error = ErrorCode::none;
  ProducerIdentity producer;  // For what the producer does next.
  std::int32_t coordinator_epoch = -1;
  NamedPartitions missing;  // Of a VerifyProducer: those that are not in the transaction.

  [[nodiscard]] ErrorCode error_for(const std::string& topic, std::int32_t index) const {
    return names(missing, topic, index) ? ErrorCode::transaction_abortable : error;
  }
};

struct DescribeTransaction {
  std::string transactional_id;
};

struct TransactionDescribed {
  std::optional<Transaction> transaction;
};

struct ListTransactions {};

struct TransactionsListed {
  struct Entry {
    std::string transactional_id;
    ProducerId producer_id = no_producer;
    TransactionStatus status = TransactionStatus::empty;
    Timestamp started = no_timestamp;
  };
  std::vector<Entry> entries;
};

// To Role::transaction_courier. From a connection it also takes VerifyPartitions, which it carries to the coordinator,
// and WriteMarkers, for this broker's own partitions.

// Answered with MarkersDelivered when every partition has its marker, or has been deleted. There is no answer if a
// later coordinator has taken over, or another DeliverMarkers comes for this transactional id.
struct DeliverMarkers {
  std::string transactional_id;
  Verdict verdict;
  NamedPartitions partitions;
};

struct MarkersDelivered {
  std::string transactional_id;
  bool postponed = false;  // Instead, none has been sent, and the coordinator must ask again.
};

}  // namespace understudy
