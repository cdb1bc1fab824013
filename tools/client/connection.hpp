#pragma once

#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "protocol/kafka/framing.hpp"
#include "runtime/script/socket.hpp"
#include "runtime/security/login.hpp"

namespace understudy::client {

// What no retry will cure, or what went on until a deadline. The message is for the user.
class ClientError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct ClientOptions {
  std::vector<Endpoint> bootstrap;
  std::map<NodeId, Endpoint> brokers;  // Known without asking.
  std::string client_id = "understudy";
  Duration request_timeout = 10s;  // On top of the time for which a request asks the broker to wait.
  Duration retry_backoff = 50ms;
  bool auto_create_topics = false;
  std::map<std::int16_t, std::int16_t> version_caps;  // By API key, to act as an older client.
  Login login;
};

// A connection to one broker. Requests are pipelined, and one that times out or is abandoned closes it.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  // The right to one response.
  class Ticket {
   public:
    Ticket(std::shared_ptr<Connection> connection, std::int32_t id, Instant deadline)
        : connection_(std::move(connection)), id_(id), deadline_(deadline) {}
    Ticket(Ticket&&) = default;
    ~Ticket();

   private:
    friend class Connection;
    std::shared_ptr<Connection> connection_;
    bool redeemed_ = false;
    std::int32_t id_;
    Instant deadline_;
  };

  Connection(Script& script, Endpoint endpoint, const ClientOptions& options);

  // Agrees versions with the broker and logs in, which must come before any request. Gives false if the connection
  // failed, and throws ClientError if the login is refused.
  Task<bool> negotiate();

  [[nodiscard]] bool supports(const kafka::ApiInfo& api) const;

  // The request is written now, and the task gives its response, or nothing if the outcome is unknown.
  template <class Request>
  Task<std::optional<typename Request::Response>> call(const Request& request, Duration broker_wait = {}) {
    const auto version = version_of(Request::api);
    return decode<typename Request::Response>(send(request, version, broker_wait), version);
  }

  // For a request that has no response.
  template <class Request>
  void tell(const Request& request) {
    socket_.write(kafka::encode_request(request, version_of(Request::api), -1, options_.client_id));
  }

  // For a caller that encodes bodies itself. The task gives the whole frame of the response.
  Task<std::optional<Bytes>> call_raw(const kafka::ApiInfo& api, std::int16_t version, const Bytes& body);
  void tell_raw(const kafka::ApiInfo& api, std::int16_t version, const Bytes& body, std::int32_t id = -1);
  // The newest that both sides have. Throws ClientError if there is none.
  [[nodiscard]] std::int16_t version_of(const kafka::ApiInfo& api) const;

  Task<bool> drain() { return socket_.drain(options_.request_timeout); }
  [[nodiscard]] bool is_open() const { return socket_.is_open(); }
  // Why it closed, with the broker's address.
  [[nodiscard]] std::string problem() const { return endpoint_.text() + ": " + socket_.close_reason(); }

 private:
  template <class Request>
  Ticket send(const Request& request, std::int16_t version, Duration broker_wait) {
    socket_.write(kafka::encode_request(request, version, next_id_, options_.client_id));
    return next_ticket(broker_wait);
  }

  template <class Response>
  Task<std::optional<Response>> decode(Ticket ticket, std::int16_t version) {
    std::optional<Bytes> frame = co_await receive(ticket);
    try {
      if (frame) co_return kafka::decode_response<Response>(std::move(*frame), version);
    } catch (const Malformed& error) {
      close(std::string("its answer does not decode: ") + error.what());
    }
    co_return std::nullopt;
  }

  static std::int32_t id_after(std::int32_t id) { return id == INT32_MAX ? 0 : id + 1; }
  Ticket next_ticket(Duration broker_wait);
  Task<std::optional<Bytes>> redeem(Ticket ticket);
  Task<std::optional<Bytes>> receive(Ticket& ticket);
  void close(std::string reason);

  Task<> log_in();
  // Gives the broker's reply, unless the connection failed.
  Task<std::optional<std::string>> authenticate(std::string message);
  [[noreturn]] void refuse_login(std::string_view reason);

  enum class Stage : std::uint8_t { fresh, negotiating, ready };

  Script& script_;
  Endpoint endpoint_;
  const ClientOptions& options_;
  Socket socket_;
  Signal progressed_;
  Stage stage_ = Stage::fresh;
  std::map<std::int16_t, std::int16_t> versions_;
  std::int32_t next_id_ = 0;
  std::int32_t awaited_id_ = 0;
};

}  // namespace understudy::client
