// The only file that includes Boost.Beast, which is slow to compile.
#include "tools/control/http.hpp"

#include <mutex>
#include <thread>

#include "runtime/live/asio.hpp"

#include <boost/asio/connect.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>

#include "runtime/text.hpp"
#include "tools/control/access.hpp"

namespace understudy {
namespace {

namespace http = boost::beast::http;
using Error = boost::system::error_code;
// One type of handler, so that each of Asio's operations is compiled once.
using Completion = std::function<void(Error, std::size_t)>;

constexpr std::size_t header_bytes_max = 8 << 10;
constexpr std::size_t request_body_bytes_max = 64 << 10;
constexpr std::size_t response_body_bytes_max = 1 << 30;
constexpr Duration closing_timeout = 1s;
constexpr Duration readiness_lifetime_max = 1s;
constexpr int readiness_rest_factor = 10;
constexpr Duration accept_retry = 50ms;

// A page may load only this server's files, run no inline script, and make no markup from a string.
constexpr std::string_view common_headers =
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'\r\n"
    "X-Content-Type-Options: nosniff\r\nReferrer-Policy: no-referrer\r\nCache-Control: no-store\r\n";

std::string_view view(boost::beast::string_view text) { return {text.data(), text.size()}; }

Caller caller_of(const http::request<http::string_body>& request) {
  Caller caller{.host = view(request[http::field::host]),
                .fetch_site = view(request["Sec-Fetch-Site"]),
                .authorization = view(request[http::field::authorization])};
  if (request.count(http::field::origin) > 0) caller.origin = view(request[http::field::origin]);
  return caller;
}

ControlResponse refuse_unreadable(Error error) {
  if (error == http::error::body_limit) {
    return error_response(413, fmt::format("a body may have at most {} bytes", request_body_bytes_max));
  }
  if (error == http::error::header_limit) {
    return error_response(431, fmt::format("the headers may have at most {} bytes", header_bytes_max));
  }
  return error_response(400, "this is understudy's control API, and the request is not HTTP: " + error.message());
}

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  using Moment = std::chrono::steady_clock::time_point;

  Connection(Tcp::socket socket, const ControlAccess& access, const HttpLimits& limits,
             std::function<void(ControlRequest)> dispatch, std::function<void()> on_close)
      : socket_(std::move(socket)),
        timer_(socket_.get_executor()),
        access_(access),
        limits_(limits),
        dispatch_(std::move(dispatch)),
        on_close_(std::move(on_close)) {}

  void read() {
    state_ = State::reading;
    is_waiting_call = false;
    if (buffer_.size() > 0) return read_request();
    close_after(limits_.idle);
    socket_.async_wait(Tcp::socket::wait_read,
                       [next = then([this](Error /*error*/) { read_request(); })](Error error) { next(error, 0); });
  }

  // Gives nothing while it is the cluster that keeps the connection waiting.
  [[nodiscard]] std::optional<Moment> awaits_peer_since() const {
    return state_ == State::answering ? std::nullopt : std::optional(timed_since_);
  }

  [[nodiscard]] std::size_t unread_bytes() const { return outgoing_.size(); }

  void respond(const ControlResponse& response) {
    if (state_ != State::answering) return;
    state_ = State::writing;
    close_after(finishing_ ? closing_timeout : limits_.answer);
    if (response.is_stream || streaming_) return stream(response);
    const auto reason = http::obsolete_reason(static_cast<http::status>(response.status));
    outgoing_ = fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\n{}{}{}\r\n", response.status,
                            view(reason), response.content_type, response.body.size() + 1, common_headers,
                            response.status == 401 ? "WWW-Authenticate: Bearer\r\n" : "",
                            keep_alive_ ? "" : "Connection: close\r\n");
    if (!headers_only_) outgoing_.append(response.body).append("\n");
    asio::async_write(socket_, asio::buffer(outgoing_), then([this](Error error) {
                        outgoing_ = std::string();
                        if (error || finishing_) return close();
                        keep_alive_ ? read() : linger();
                      }));
  }

  void finish() {
    finishing_ = true;
    keep_alive_ = false;
    if (state_ == State::reading) return close();
    close_after(closing_timeout);
    respond(asks_shutdown_ ? ControlResponse{200, R"({"stopped":true})"} : error_response(503, "the cluster stopped"));
  }

  void close() {
    if (std::exchange(state_, State::closed) == State::closed) return;
    Error ignored;
    socket_.close(ignored);
    timer_.cancel();
    abandoned_.request_stop();
    on_close_();
  }

  bool is_waiting_call = false;

 private:
  enum class State : std::uint8_t { reading, answering, writing, closed };

  void read_request() {
    close_after(limits_.request);
    auto& parser = parser_.emplace();
    parser.header_limit(header_bytes_max);
    parser.body_limit(request_body_bytes_max);
    http::async_read(socket_, buffer_, parser, then([this, &parser](Error error) { on_request(error, parser.get()); }));
  }

  Completion then(std::function<void(Error)> next) {
    return [self = shared_from_this(), next = std::move(next)](Error error, std::size_t /*bytes*/) {
      if (self->state_ != State::closed) next(error);
    };
  }

  // A stream has no length, and ends with its connection. Each part is asked for once the last is written, so a slow
  // reader holds no memory.
  void stream(const ControlResponse& part) {
    outgoing_ =
        std::exchange(streaming_, true)
            ? ""
            : fmt::format("HTTP/1.1 200 OK\r\nContent-Type: application/x-ndjson\r\n{}Connection: close\r\n\r\n",
                          common_headers);
    outgoing_.append(part.body).append(part.is_stream ? "" : "\n");
    asio::async_write(socket_, asio::buffer(outgoing_), then([this, next = part.continuation](Error error) {
                        outgoing_ = std::string();
                        if (error || finishing_ || next.empty()) return close();
                        state_ = State::answering;
                        timer_.cancel();
                        dispatch_({"GET", next, "", abandoned_.get_token()});
                        watch_for_hangup();
                      }));
  }

  void on_request(Error error, http::request<http::string_body>& request) {
    if (error == http::error::end_of_stream) return close();
    state_ = State::answering;
    timer_.cancel();
    keep_alive_ = !error && request.version() == 11 && request.keep_alive();
    headers_only_ = request.method() == http::verb::head;
    if (error) return respond(refuse_unreadable(error));
    if (const auto refusal = access_.refusal(view(request.target()), caller_of(request))) return respond(*refusal);

    abandoned_ = std::stop_source();
    ControlRequest call{std::string(view(request.method_string())), std::string(view(request.target())),
                        std::move(request.body()), abandoned_.get_token()};
    if (headers_only_ && !may_wait(call)) call.method = "GET";
    asks_shutdown_ = is_shutdown(call);
    dispatch_(std::move(call));
    watch_for_hangup();
  }

  // A long wait whose caller has gone must not hold its place. The call is still answered, for a caller that has only
  // closed its sending half.
  void watch_for_hangup() {
    if (std::exchange(watching_, true)) return;
    socket_.async_wait(Tcp::socket::wait_read, [self = shared_from_this()](Error error) {
      self->watching_ = false;
      if (error || self->state_ != State::answering) return;
      char next = 0;
      self->socket_.receive(asio::buffer(&next, 1), Tcp::socket::message_peek, error);
      if (error == asio::error::would_block) return self->watch_for_hangup();
      if (error) self->abandoned_.request_stop();
    });
  }

  // Closing with input unread resets the connection, which can destroy the answer before it is read.
  void linger() {
    Error ignored;
    socket_.shutdown(Tcp::socket::shutdown_send, ignored);
    state_ = State::reading;
    close_after(closing_timeout);
    discard_input();
  }

  void discard_input() {
    buffer_.clear();
    socket_.async_read_some(buffer_.prepare(header_bytes_max),
                            then([this](Error error) { error ? close() : discard_input(); }));
  }

  void close_after(Duration timeout) {
    timed_since_ = std::chrono::steady_clock::now();
    timer_.expires_after(timeout);
    timer_.async_wait([self = shared_from_this()](Error cancelled) {
      if (!cancelled) self->close();
    });
  }

  Tcp::socket socket_;
  asio::steady_timer timer_;
  Moment timed_since_;
  const ControlAccess& access_;
  const HttpLimits& limits_;
  std::function<void(ControlRequest)> dispatch_;
  std::function<void()> on_close_;
  State state_ = State::reading;
  boost::beast::flat_buffer buffer_{header_bytes_max + request_body_bytes_max};
  std::optional<http::request_parser<http::string_body>> parser_;
  std::string outgoing_;
  std::stop_source abandoned_;
  bool keep_alive_ = false;
  bool headers_only_ = false;
  bool asks_shutdown_ = false;
  bool streaming_ = false;
  bool watching_ = false;
  bool finishing_ = false;
};

Endpoint parse_url(const std::string& url) {
  constexpr std::string_view scheme = "http://";
  if (url.empty()) return {"127.0.0.1", default_control_port};
  std::string_view rest = url;
  if (rest.starts_with(scheme)) rest.remove_prefix(scheme.size());
  if (rest.ends_with('/')) rest.remove_suffix(1);
  try {
    return parse_endpoint(rest);
  } catch (const std::invalid_argument&) {
    throw std::invalid_argument(quote(url) + " is not the control API's address, such as http://127.0.0.1:9088");
  }
}

ControlResponse exchange(const Endpoint& server, const std::string& token, const ControlRequest& request,
                         Duration patience) {
  const auto outgoing = fmt::format(
      "{} {} HTTP/1.1\r\nHost: {}\r\n{}Content-Type: application/json\r\nContent-Length: {}\r\nConnection: "
      "close\r\n\r\n{}",
      request.method, request.path, server.text(), token.empty() ? "" : "Authorization: Bearer " + token + "\r\n",
      request.body.size(), request.body);
  asio::io_context io(1);
  Tcp::socket socket(io);
  boost::beast::flat_buffer buffer;
  buffer.reserve(request_body_bytes_max);
  http::response_parser<http::string_body> parser;
  parser.body_limit(response_body_bytes_max);

  const auto deadline = std::chrono::steady_clock::now() + patience;
  Error error;
  const Completion note = [&error](Error outcome, std::size_t /*bytes*/) { error = outcome; };
  const auto complete = [&] {
    error = asio::error::timed_out;
    io.restart();
    io.run_until(deadline);
  };

  const auto addresses = Tcp::resolver(io).resolve(server.host, std::to_string(server.port), {}, error);
  if (error) throw std::runtime_error(fmt::format("cannot find the host {}: {}", quote(server.host), error.message()));
  asio::async_connect(socket, addresses, [&error](Error outcome, const Tcp::endpoint& /*peer*/) { error = outcome; });
  complete();
  if (error) {
    throw ClusterUnreachable(
        fmt::format("no cluster answers at http://{} ({}); start one with `understudy up`, or name it with --control",
                    server.text(), error.message()));
  }
  asio::async_write(socket, asio::buffer(outgoing), Completion(note));
  complete();
  if (!error) {
    http::async_read(socket, buffer, parser, Completion(note));
    complete();
  }
  if (error) {
    throw std::runtime_error(fmt::format("no control API answered at http://{}: {}", server.text(), error.message()));
  }
  return {static_cast<int>(parser.get().result_int()), std::move(parser.get().body())};
}

asio::ip::address find_address(asio::io_context& io, const std::string& host) {
  Error error;
  auto address = asio::ip::make_address(host, error);
  if (!error) return address;
  const auto found = Tcp::resolver(io).resolve(host, "0", {}, error);
  if (error) throw std::invalid_argument(fmt::format("cannot find the host {}: {}", quote(host), error.message()));
  for (const auto& entry : found) {
    address = entry.endpoint().address();
    if (address.is_v4()) break;
  }
  return address;
}

}  // namespace

class ControlServer::Service {
 public:
  Service(std::int32_t port, const std::string& host, std::string token, const HttpLimits& limits) try
      : address_(find_address(io_, host)),
        access_(host, address_.is_loopback(), std::move(token)),
        limits_(limits),
        acceptor_(io_, {address_, static_cast<std::uint16_t>(port)}),
        port_(acceptor_.local_endpoint().port()) {
  } catch (const boost::system::system_error& error) {
    throw std::system_error(error.code().value(), std::generic_category());
  }

  [[nodiscard]] std::int32_t port() const { return port_; }

  void set_handler(Handler handler) {
    const std::lock_guard lock(handler_mutex_);
    handler_ = std::move(handler);
  }

  void start() {
    accept();
    thread_ = std::jthread([this] {
      // Signals are for the runtime, which may be gone before this thread is.
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, nullptr);
      const auto busy = asio::make_work_guard(io_);
      while (acceptor_.is_open() || !connections_.empty()) io_.run_one();
    });
  }

  void finish() {
    asio::post(io_, [this] {
      Error ignored;
      acceptor_.close(ignored);
      for (const auto& [id, connection] : std::map(connections_)) connection->finish();
    });
  }

 private:
  void accept() {
    if (accepting_ || !acceptor_.is_open()) return;
    if (connections_.size() >= limits_.connections && !slowest_peer(0)) return accept_after(accept_retry);
    accepting_ = true;
    acceptor_.async_accept([this](Error error, Tcp::socket socket) {
      accepting_ = false;
      if (!acceptor_.is_open()) return;
      if (!error) add(std::move(socket));
      // After an error, most likely for want of descriptors, the connection waits in the backlog.
      accept_after(error ? accept_retry : 0ns);
    });
  }

  void accept_after(Duration delay) {
    retry_.expires_after(delay);
    retry_.async_wait([this](Error cancelled) {
      if (!cancelled) accept();
    });
  }

  // The connection that has waited longest for its peer, of those with that much unread.
  [[nodiscard]] std::shared_ptr<Connection> slowest_peer(std::size_t unread_bytes_min) const {
    std::shared_ptr<Connection> slowest;
    for (const auto& [id, connection] : connections_) {
      const auto since = connection->awaits_peer_since();
      if (!since || connection->unread_bytes() < unread_bytes_min) continue;
      if (!slowest || since < slowest->awaits_peer_since()) slowest = connection;
    }
    return slowest;
  }

  void answer(std::uint64_t id, const ControlResponse& response) {
    if (!connections_.contains(id)) return;
    std::size_t unread = 0;
    for (const auto& [other, connection] : connections_) unread += connection->unread_bytes();
    while (unread > limits_.unread_bytes) {
      const auto slowest = slowest_peer(1);
      unread -= slowest->unread_bytes();
      slowest->close();
    }
    if (const auto entry = connections_.find(id); entry != connections_.end()) entry->second->respond(response);
  }

  void add(Tcp::socket socket) {
    if (connections_.size() >= limits_.connections) {
      const auto slowest = slowest_peer(0);
      if (!slowest) return;
      slowest->close();
    }
    Error ignored;
    socket.non_blocking(true, ignored);
    socket.set_option(Tcp::no_delay(true), ignored);
    const auto id = ++last_id_;
    auto& connection = connections_[id] = std::make_shared<Connection>(
        std::move(socket), access_, limits_, [this, id](ControlRequest request) { dispatch(id, std::move(request)); },
        [this, id] { connections_.erase(id); });
    connection->read();
  }

  void dispatch(std::uint64_t id, ControlRequest request) {
    if (auto& connection = *connections_.at(id); !connection.is_waiting_call && may_wait(request)) {
      const auto is_waiting = [](const auto& entry) { return entry.second->is_waiting_call; };
      if (std::cmp_greater_equal(std::ranges::count_if(connections_, is_waiting), limits_.waiting_calls)) {
        const auto reason = fmt::format("{} waits and streams are open; end one first", limits_.waiting_calls);
        return answer(id, error_response(503, reason));
      }
      connection.is_waiting_call = true;
    }
    if (request.method == "GET" && request.path == "/readyz") return check_readiness(id, std::move(request));
    ask_cluster(std::move(request), [this, id](const ControlResponse& response) { answer(id, response); });
  }

  // It needs no token and surveys the whole cluster, so callers share one survey, and its answer lasts the longer the
  // more it cost.
  void check_readiness(std::uint64_t id, ControlRequest request) {
    if (std::chrono::steady_clock::now() < readiness_.expiry) return answer(id, readiness_.answer);
    readiness_.callers.push_back(id);
    if (readiness_.callers.size() > 1) return;
    ask_cluster(std::move(request), [this, began = std::chrono::steady_clock::now()](const ControlResponse& response) {
      const auto now = std::chrono::steady_clock::now();
      readiness_.answer = response;
      readiness_.expiry = now + std::min<Duration>((now - began) * readiness_rest_factor, readiness_lifetime_max);
      for (const auto caller : std::exchange(readiness_.callers, {})) answer(caller, response);
    });
  }

  // `take` runs on this thread.
  void ask_cluster(ControlRequest request, std::function<void(const ControlResponse&)> take) {
    const std::lock_guard lock(handler_mutex_);
    if (!handler_) return;
    handler_(std::move(request), [this, take = std::move(take)](ControlResponse response) {
      asio::post(io_, [take, response = std::move(response)] { take(response); });
    });
  }

  asio::io_context io_{1};
  asio::ip::address address_;
  ControlAccess access_;
  HttpLimits limits_;
  Tcp::acceptor acceptor_;
  std::int32_t port_;
  asio::steady_timer retry_{io_};
  bool accepting_ = false;
  std::uint64_t last_id_ = 0;
  std::map<std::uint64_t, std::shared_ptr<Connection>> connections_;
  struct {
    std::vector<std::uint64_t> callers;
    ControlResponse answer;
    Connection::Moment expiry;
  } readiness_;
  std::mutex handler_mutex_;
  Handler handler_;
  std::jthread thread_;
};

ControlServer::ControlServer(std::int32_t port, const std::string& host, const std::optional<std::string>& token,
                             const HttpLimits& limits)
    : service_(std::make_unique<Service>(port, host, token.value_or(""), limits)) {}
ControlServer::~ControlServer() { service_->finish(); }
std::int32_t ControlServer::port() const { return service_->port(); }
void ControlServer::stop_serving() { service_->set_handler(nullptr); }

void ControlServer::serve(Handler handler) {
  service_->set_handler(std::move(handler));
  service_->start();
}

Task<ControlResponse> HttpControlClient::call(Script& script, ControlRequest request, Duration patience) {
  check_token(token_);
  const Job job = [server = parse_url(url_), token = token_, request = std::move(request),
                   patience](FileSystem& /*files*/) -> Message {
    try {
      return exchange(server, token, request, patience);
    } catch (const std::runtime_error&) {
      return std::current_exception();
    }
  };
  const auto result = co_await script.run_job(JobQueue::background, job);
  if (const auto* failure = result.get_if<std::exception_ptr>()) std::rethrow_exception(*failure);
  co_return std::move(*result.get_if<ControlResponse>());
}

Endpoint parse_endpoint(std::string_view text) {
  const auto colon = text.rfind(':');
  auto host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const auto port = parse_number<std::uint16_t>(text.substr(colon + 1));
  if (colon == std::string_view::npos || host.empty() || !port || *port == 0 || printable(host) != host ||
      host.find_first_of("/ ") != std::string_view::npos) {
    throw std::invalid_argument(quote(text) + " is not HOST:PORT");
  }
  return {std::string(host), *port};
}

}  // namespace understudy
