#pragma once

#include "protocol/records/record.hpp"
#include "tools/client/client.hpp"

namespace understudy::simulation {

// The steps of a transaction as single requests, so that a workload can also take them late or out of turn. Each is
// retried until it has a definite answer, and gives that: none, or an error that ends the transaction. Any other error
// is thrown as ClientError.
class TransactionalProducer {
 public:
  struct Session {
    ProducerId id = no_producer;
    ProducerEpoch epoch = -1;
    std::map<client::TopicPartition, std::int32_t> sequences;
  };

  // `bumps_epoch` is transaction version 2, which `options` must allow.
  TransactionalProducer(Script& script, client::ClientOptions options, std::string transactional_id, bool bumps_epoch)
      : client_(script, std::move(options)), id_(std::move(transactional_id)), bumps_epoch_(bumps_epoch) {}

  // The first call fences other producers, and a later one bumps this producer's own epoch.
  Task<ErrorCode> init(Duration timeout);
  Task<ErrorCode> add(client::TopicPartition partition);
  // Gives the first record's offset. It gives nothing if the write is refused, or `attempts` are not enough.
  Task<std::optional<Offset>> write(Session& as, client::TopicPartition partition, std::vector<Record> records,
                                    int attempts);
  Task<ErrorCode> send_offset(client::TopicPartition partition, Offset offset);
  Task<ErrorCode> end(bool commit);
  // Waits until no transaction has one pending. The group is named after the transactional id.
  Task<Offset> fetch_offset(client::TopicPartition partition);

  // Before version 2, a request that went unanswered can still act on a later transaction of the same epoch, and a
  // failed write leaves the sequences unknown. Only `init` clears that.
  [[nodiscard]] bool needs_init() const { return !bumps_epoch_ && doubtful_; }

  Session session;

 private:
  enum class Coordinator : std::uint8_t { group, transaction };

  template <class Request, class ErrorOf>
  Task<typename Request::Response> ask(Coordinator coordinator, const Request& request, ErrorOf error_of);
  Task<NodeId> find(Coordinator coordinator);

  client::Client client_;
  std::string id_;
  bool bumps_epoch_;
  bool doubtful_ = false;
  bool ended_ = false;  // A version 1 transaction has ended, and nothing has been added since.
  std::map<Coordinator, NodeId> coordinators_;
};

}  // namespace understudy::simulation
