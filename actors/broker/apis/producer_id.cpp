// InitProducerId (key 22), for idempotent producers. Any broker gives a new id, from a block that it has reserved.
#include "protocol/kafka/producer_id.hpp"

#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/forwarding.hpp"

namespace understudy {
namespace {

using kafka::InitProducerIdResponse;

void serve_init_producer_id(Call& call, kafka::InitProducerIdRequest request) {
  const auto refuse = [&call](ErrorCode error) { call.respond(InitProducerIdResponse{.error_code = error}); };
  if ((request.producer_id == no_producer) != (request.producer_epoch == -1)) return refuse(ErrorCode::invalid_request);
  if (request.transactional_id) return refuse(ErrorCode::not_coordinator);
  call.set_timeout(controller_timeout_min, [refuse] { refuse(ErrorCode::coordinator_load_in_progress); });
  call.ask<ProducerIdBlock>(call.context().local(Role::broker), TakeProducerId{controller_timeout_min},
                            [&call](ProducerIdBlock* block) {
                              call.respond(InitProducerIdResponse{.producer_id = block->first, .producer_epoch = 0});
                            });
}

}  // namespace

const Api init_producer_id_api = api_of<kafka::InitProducerIdRequest, serve_init_producer_id>();

}  // namespace understudy
