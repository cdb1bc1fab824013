// InitProducerId (key 22).
// Any broker gives an idempotent producer a new id, from a block that it has reserved. A transactional producer asks
// its coordinator, which first aborts a transaction that was left open.
#include "protocol/kafka/producer_id.hpp"

#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/forwarding.hpp"
#include "actors/broker/apis/transactions.hpp"

namespace understudy {
namespace {

using kafka::InitProducerIdRequest;
using kafka::InitProducerIdResponse;

constexpr std::int16_t first_init_version_with_producer_fenced = 4;

void respond(Call& call, const TransactionAnswer& answer) {
  call.respond(InitProducerIdResponse{
      .error_code = answer.error, .producer_id = answer.producer.id, .producer_epoch = answer.producer.epoch});
}

void init_transactional(Call& call, const InitProducerIdRequest& request) {
  const Milliseconds timeout(request.transaction_timeout_ms);
  if (!request.transactional_id->empty() && (timeout <= 0ms || timeout > call.settings().transactions.max_timeout)) {
    return respond(call, {ErrorCode::invalid_transaction_timeout});
  }
  InitProducer init{request.transaction_timeout_ms};
  if (request.producer_id != no_producer) init.current = {request.producer_id, request.producer_epoch};
  ask_transaction_coordinator(call, {*request.transactional_id, init}, first_init_version_with_producer_fenced,
                              [&call](const TransactionAnswer& answer) { respond(call, answer); });
}

void serve_init_producer_id(Call& call, InitProducerIdRequest request) {
  if ((request.producer_id == no_producer) != (request.producer_epoch == -1)) {
    return respond(call, {ErrorCode::invalid_request});
  }
  if (request.transactional_id) return init_transactional(call, request);
  call.set_timeout(controller_timeout_min, [&call] { respond(call, {ErrorCode::coordinator_load_in_progress}); });
  call.ask<ProducerIdBlock>(call.context().local(Role::broker), TakeProducerId{controller_timeout_min},
                            [&call](ProducerIdBlock* block) { respond(call, {.producer = {block->first, 0}}); });
}

}  // namespace

const Api init_producer_id_api = api_of<InitProducerIdRequest, serve_init_producer_id>();

}  // namespace understudy
