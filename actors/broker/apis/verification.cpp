#include "actors/broker/apis/verification.hpp"

#include "actors/broker/apis/routing.hpp"
#include "protocol/messages/transactions.hpp"

namespace understudy {
namespace {

// It is kept alive by the callbacks that the call holds.
class Verification : public std::enable_shared_from_this<Verification> {
 public:
  Verification(Call& call, TransactionalWrites request, std::function<void(TransactionalWrites&)> then)
      : call_(call), request_(std::move(request)), then_(std::move(then)), missing_(request_.writes.size()) {}

  void begin() {
    for (auto& write : request_.writes) {
      call_.ask<VerificationBegun>(
          write.replica,
          BeginVerification{request_.producer.id, request_.producer.epoch, write.base_sequence, request_.bumps_epoch},
          [self = shared_from_this(), &write](VerificationBegun* begun) {
            write.result = begun != nullptr
                               ? std::move(*begun)
                               : VerificationBegun{{absent_replica_error(self->call_, write.replica.partition())}};
            if (--self->missing_ == 0) self->ask_coordinator();
          });
    }
  }

 private:
  void ask_coordinator() {
    VerifyPartitions question{
        request_.transactional_id, request_.producer.id, request_.producer.epoch, {}, request_.bumps_epoch};
    for (auto& write : request_.writes) {
      if (write.result.failure || write.result.is_open) continue;
      if (request_.transactional_id.empty()) {
        write.result.failure = {ErrorCode::invalid_request};
        continue;
      }
      question.partitions.push_back(write.replica.partition());
      asked_.push_back(&write.result);
    }
    if (asked_.empty()) return then_(request_);
    call_.ask<PartitionsVerified>(
        call_.context().local(Role::transaction_courier), std::move(question),
        [self = shared_from_this()](PartitionsVerified* verified) { self->finish(*verified); });
  }

  void finish(const PartitionsVerified& verified) {
    for (std::size_t index = 0; index < asked_.size(); ++index) {
      asked_[index]->failure = for_client(verified.errors.at(index));
      asked_[index]->guard.coordinator_epoch = verified.coordinator_epoch;
    }
    then_(request_);
  }

  [[nodiscard]] Failure for_client(ErrorCode error) const {
    if (error == ErrorCode::producer_fenced) return {ErrorCode::invalid_producer_epoch};
    if (error == ErrorCode::transaction_abortable && !request_.knows_abortable) {
      return {ErrorCode::invalid_txn_state, "Partition was not added to the transaction"};
    }
    return {error};
  }

  Call& call_;
  TransactionalWrites request_;
  std::function<void(TransactionalWrites&)> then_;
  std::size_t missing_;
  std::vector<VerificationBegun*> asked_;
};

}  // namespace

void verify_writes(Call& call, TransactionalWrites writes, std::function<void(TransactionalWrites&)> then) {
  if (writes.writes.empty() || !(writes.bumps_epoch || call.settings().transactions.verify_partitions))
    return then(writes);
  std::make_shared<Verification>(call, std::move(writes), std::move(then))->begin();
}

}  // namespace understudy
