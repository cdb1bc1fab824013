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

namespace understudy {
namespace {

namespace http = boost::beast::http;
using Error = boost::system::error_code;
// One type of handler, so that each of Asio's operations is compiled once.
using Completion = std::function<void(Error, std::size_t)>;

constexpr std::size_t connections_max = 512;  // Further ones wait in the backlog.
constexpr std::size_t header_bytes_max = 8 << 10;
constexpr std::size_t request_body_bytes_max = 64 << 10;
constexpr std::size_t response_body_bytes_max = 1 << 30;
constexpr Duration transfer_timeout = 60s;
constexpr Duration closing_timeout = 1s;
constexpr Duration accept_retry = 50ms;

std::string_view view(boost::beast::string_view text) { return {text.data(), text.size()}; }

// A web page can make a browser call a loopback port, under its own host name or from its own origin.
std::optional<ControlResponse> refuse_foreign(const http::request<http::string_body>& request) {
  const auto host = lower_case(view(request[http::field::host]));
  const auto name = host.ends_with(']') ? host : host.substr(0, host.rfind(':'));
  if (!host.empty() && name != "127.0.0.1" && name != "localhost" && name != "[::1]") {
    return error_response(403, "the Host header must be 127.0.0.1 or localhost, not " + quote(host));
  }
  const auto origin = request.find(http::field::origin);
  if (origin != request.end() && lower_case(view(origin->value())) != "http://" + host) {
    return error_response(403, "calls from a page at " + quote(view(origin->value())) + " are refused");
  }
  return std::nullopt;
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
  Connection(Tcp::socket socket, std::function<void(ControlRequest)> dispatch, std::function<void()> on_close)
      : socket_(std::move(socket)),
        timer_(socket_.get_executor()),
        dispatch_(std::move(dispatch)),
        on_close_(std::move(on_close)) {}

  void read() {
    state_ = State::reading;
    close_after(transfer_timeout);
    auto& parser = parser_.emplace();
    parser.header_limit(header_bytes_max);
    parser.body_limit(request_body_bytes_max);
    http::async_read(socket_, buffer_, parser, then([this, &parser](Error error) { on_request(error, parser.get()); }));
  }

  void respond(const ControlResponse& response) {
    if (state_ != State::answering) return;
    state_ = State::writing;
    close_after(finishing_ ? closing_timeout : transfer_timeout);
    if (response.is_stream || streaming_) return stream(response);
    const auto reason = http::obsolete_reason(static_cast<http::status>(response.status));
    outgoing_ =
        fmt::format("HTTP/1.1 {} {}\r\nContent-Type: application/json\r\nContent-Length: {}\r\n{}\r\n", response.status,
                    view(reason), response.body.size() + 1, keep_alive_ ? "" : "Connection: close\r\n");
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

 private:
  enum class State : std::uint8_t { reading, answering, writing, closed };

  Completion then(std::function<void(Error)> next) {
    return [self = shared_from_this(), next = std::move(next)](Error error, std::size_t /*bytes*/) {
      if (self->state_ != State::closed) next(error);
    };
  }

  // A stream has no length, and ends with its connection. Each part is asked for once the last is written, so a slow
  // reader holds no memory.
  void stream(const ControlResponse& part) {
    outgoing_ = std::exchange(streaming_, true)
                    ? ""
                    : "HTTP/1.1 200 OK\r\nContent-Type: application/x-ndjson\r\nConnection: close\r\n\r\n";
    outgoing_.append(part.body).append(part.is_stream ? "" : "\n");
    asio::async_write(socket_, asio::buffer(outgoing_), then([this, next = part.continuation](Error error) {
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
    if (const auto refusal = refuse_foreign(request)) return respond(*refusal);

    abandoned_ = std::stop_source();
    ControlRequest call{std::string(view(request.method_string())), std::string(view(request.target())),
                        std::move(request.body()), abandoned_.get_token()};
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
    timer_.expires_after(timeout);
    timer_.async_wait([self = shared_from_this()](Error cancelled) {
      if (!cancelled) self->close();
    });
  }

  void close() {
    if (std::exchange(state_, State::closed) == State::closed) return;
    Error ignored;
    socket_.close(ignored);
    timer_.cancel();
    on_close_();
  }

  Tcp::socket socket_;
  asio::steady_timer timer_;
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

ControlResponse exchange(const Endpoint& server, const ControlRequest& request, Duration patience) {
  const auto outgoing = fmt::format(
      "{} {} HTTP/1.1\r\nHost: {}\r\nContent-Type: application/json\r\nContent-Length: {}\r\nConnection: "
      "close\r\n\r\n{}",
      request.method, request.path, server.text(), request.body.size(), request.body);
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

}  // namespace

class ControlServer::Service {
 public:
  explicit Service(std::int32_t port) try
      : acceptor_(io_, {asio::ip::address_v4::loopback(), static_cast<std::uint16_t>(port)}),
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
    if (accepting_ || !acceptor_.is_open() || connections_.size() >= connections_max) return;
    accepting_ = true;
    acceptor_.async_accept([this](Error error, Tcp::socket socket) {
      accepting_ = false;
      if (!acceptor_.is_open()) return;
      if (!error) add(std::move(socket));
      // After an error, most likely for want of descriptors, the connection waits in the backlog.
      retry_.expires_after(error ? accept_retry : 0ns);
      retry_.async_wait([this](Error /*cancelled*/) { accept(); });
    });
  }

  void add(Tcp::socket socket) {
    Error ignored;
    socket.non_blocking(true, ignored);
    socket.set_option(Tcp::no_delay(true), ignored);
    const auto id = ++last_id_;
    auto& connection = connections_[id] = std::make_shared<Connection>(
        std::move(socket), [this, id](ControlRequest request) { dispatch(id, std::move(request)); },
        [this, id] {
          connections_.erase(id);
          accept();
        });
    connection->read();
  }

  void dispatch(std::uint64_t id, ControlRequest request) {
    const std::lock_guard lock(handler_mutex_);
    if (!handler_) return;
    handler_(std::move(request), [this, id](ControlResponse response) {
      asio::post(io_, [this, id, response = std::move(response)] {
        if (const auto entry = connections_.find(id); entry != connections_.end()) entry->second->respond(response);
      });
    });
  }

  asio::io_context io_{1};
  Tcp::acceptor acceptor_;
  std::int32_t port_;
  asio::steady_timer retry_{io_};
  bool accepting_ = false;
  std::uint64_t last_id_ = 0;
  std::map<std::uint64_t, std::shared_ptr<Connection>> connections_;
  std::mutex handler_mutex_;
  Handler handler_;
  std::jthread thread_;
};

ControlServer::ControlServer(std::int32_t port) : service_(std::make_unique<Service>(port)) {}
ControlServer::~ControlServer() { service_->finish(); }
std::int32_t ControlServer::port() const { return service_->port(); }
void ControlServer::stop_serving() { service_->set_handler(nullptr); }

void ControlServer::serve(Handler handler) {
  service_->set_handler(std::move(handler));
  service_->start();
}

Task<ControlResponse> HttpControlClient::call(Script& script, ControlRequest request, Duration patience) {
  const Job job = [server = parse_url(url_), request = std::move(request), patience](FileSystem& /*files*/) -> Message {
    try {
      return exchange(server, request, patience);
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
