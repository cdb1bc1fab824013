// One blocking connection to a broker. It does no batching, backoff or retry, so what a caller times is the server.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/kafka/framing.hpp"

namespace understudy::bench {

// The connection was refused, reset or closed.
struct Disconnected : std::runtime_error {
  using std::runtime_error::runtime_error;
};

[[nodiscard]] std::vector<std::string> split_addresses(std::string_view bootstrap);

class Connection {
 public:
  // `address` is an IPv4 address and a port, such as 127.0.0.1:9092.
  explicit Connection(const std::string& address);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  template <class Request>
  typename Request::Response call(const Request& request, std::int16_t version) {
    send(request, version);
    return kafka::decode_response<typename Request::Response>(receive_frame(), version);
  }

  void send(const auto& request, std::int16_t version) {
    send_frame(kafka::encode_request(request, version, ++correlation_id_, "bench"));
  }

  void send_frame(BytesList frame);
  // Without a length before them.
  void send_bytes(const BytesList& parts) const;
  // A broker that stays silent for a minute earns a std::runtime_error that is not Disconnected.
  [[nodiscard]] Bytes receive_frame() const;

 private:
  [[nodiscard]] Bytes receive(std::size_t size) const;

  int socket_;
  std::int32_t correlation_id_ = 0;
};

}  // namespace understudy::bench
