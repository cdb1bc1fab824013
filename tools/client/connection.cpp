#include "tools/client/connection.hpp"

#include "protocol/kafka/cluster.hpp"

namespace understudy::client {

namespace {

constexpr std::size_t response_bytes_max = std::size_t{256} << 20;

}  // namespace

Connection::Ticket::~Ticket() {
  if (connection_ && !redeemed_) connection_->close("a request was abandoned");
}

Connection::Connection(Script& script, Endpoint endpoint, const ClientOptions& options)
    : script_(script),
      endpoint_(std::move(endpoint)),
      options_(options),
      socket_(script, endpoint_, response_bytes_max, options.login.tls.get()),
      progressed_(script) {}

Task<bool> Connection::negotiate() {
  while (stage_ == Stage::negotiating && is_open()) co_await progressed_.wait();
  if (stage_ != Stage::fresh) co_return is_open();
  stage_ = Stage::negotiating;
  // Every broker answers version 0.
  const kafka::ApiVersionsRequest request;
  const auto response = co_await decode<kafka::ApiVersionsResponse>(send(request, 0, {}), 0);
  if (!response) co_return false;
  if (response->error_code != ErrorCode::none) close("ApiVersions failed with " + error_name(response->error_code));
  for (const auto& theirs : response->api_keys) {
    const auto* ours = kafka::find_api(theirs.api_key);
    if (ours == nullptr) continue;
    auto version = std::min(ours->max_version, theirs.max_version);
    if (const auto cap = options_.version_caps.find(ours->key); cap != options_.version_caps.end()) {
      version = std::min(version, cap->second);
    }
    if (version >= std::max(ours->min_version, theirs.min_version)) versions_[ours->key] = version;
  }
  if (!options_.login.mechanism.empty() && is_open()) co_await log_in();
  stage_ = Stage::ready;
  progressed_.notify();
  co_return is_open();
}

bool Connection::supports(const kafka::ApiInfo& api) const { return versions_.contains(api.key); }

std::int16_t Connection::version_of(const kafka::ApiInfo& api) const {
  if (!supports(api)) throw ClientError(fmt::format("the broker at {} does not serve {}", endpoint_.text(), api.name));
  return versions_.at(api.key);
}

Connection::Ticket Connection::next_ticket(Duration broker_wait) {
  const auto deadline = script_.now() + options_.request_timeout + broker_wait;
  return {shared_from_this(), std::exchange(next_id_, id_after(next_id_)), deadline};
}

void Connection::tell_raw(const kafka::ApiInfo& api, std::int16_t version, const Bytes& body, std::int32_t id) {
  kafka::Writer out;
  kafka::write_request_header(out, api, version, id, options_.client_id);
  out.splice({&body, 1});
  socket_.write(std::move(out).finish());
}

Task<std::optional<Bytes>> Connection::call_raw(const kafka::ApiInfo& api, std::int16_t version, const Bytes& body) {
  tell_raw(api, version, body, next_id_);
  return redeem(next_ticket({}));
}

Task<std::optional<Bytes>> Connection::redeem(Ticket ticket) { co_return co_await receive(ticket); }

Task<std::optional<Bytes>> Connection::receive(Ticket& ticket) {
  const auto left = [&] { return ticket.deadline_ - script_.now(); };
  while (awaited_id_ != ticket.id_ && is_open() && left() > 0s) co_await progressed_.wait(left());
  std::optional<Bytes> frame;
  if (awaited_id_ == ticket.id_) frame = co_await socket_.read(left());
  ticket.redeemed_ = true;
  if (!frame) {
    close("no answer in time");
  } else if (frame->size() < sizeof(std::int32_t) || kafka::response_correlation_id(*frame) != ticket.id_) {
    close("it does not answer as a Kafka broker does");
    frame.reset();
  } else {
    awaited_id_ = id_after(awaited_id_);
    progressed_.notify();
  }
  co_return frame;
}

void Connection::close(std::string reason) {
  socket_.close(std::move(reason));
  progressed_.notify();
}

}  // namespace understudy::client
