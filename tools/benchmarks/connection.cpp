#include "tools/benchmarks/connection.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <system_error>

#include "protocol/big_endian.hpp"

namespace understudy::bench {
namespace {

constexpr timeval silence_max{.tv_sec = 60};

[[noreturn]] void throw_socket_error(int error) {
  if (error == EAGAIN) throw std::runtime_error("The broker has been silent for a minute.");
  throw Disconnected(std::generic_category().message(error));
}

sockaddr_in parse_address(const std::string& address) {
  const auto colon = address.rfind(':');
  sockaddr_in parsed{.sin_family = AF_INET};
  if (colon == std::string::npos || inet_pton(AF_INET, address.substr(0, colon).c_str(), &parsed.sin_addr) != 1) {
    throw std::invalid_argument("'" + address + "' is not an IPv4 address and a port.");
  }
  parsed.sin_port = big_endian(static_cast<std::uint16_t>(std::stoi(address.substr(colon + 1))));
  return parsed;
}

int connect_to(const sockaddr_in& address) {
  const int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), "socket");
  const int on = 1;
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &silence_max, sizeof silence_max);
  setsockopt(descriptor, SOL_SOCKET, SO_SNDTIMEO, &silence_max, sizeof silence_max);
  if (connect(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    const int error = errno;
    close(descriptor);
    throw_socket_error(error);
  }
  return descriptor;
}

}  // namespace

std::vector<std::string> split_addresses(std::string_view bootstrap) {
  std::vector<std::string> addresses(1);
  for (const char letter : bootstrap) {
    if (letter == ',') {
      addresses.emplace_back();
    } else {
      addresses.back() += letter;
    }
  }
  return addresses;
}

Connection::Connection(const std::string& address) : socket_(connect_to(parse_address(address))) {}

Connection::~Connection() { close(socket_); }

void Connection::send_frame(BytesList frame) {
  auto length = Bytes::uninitialised(sizeof(std::int32_t));
  store_big_endian(length.writable().data(), static_cast<std::int32_t>(total_size(frame)));
  frame.insert(frame.begin(), std::move(length));
  send_bytes(frame);
}

void Connection::send_bytes(const BytesList& parts) const {
  std::vector<iovec> pieces;
  pieces.reserve(parts.size());
  for (const auto& part : parts) pieces.push_back({const_cast<std::uint8_t*>(part.data()), part.size()});
  for (std::span unsent(pieces); !unsent.empty();) {
    const msghdr message{.msg_iov = unsent.data(), .msg_iovlen = std::min<std::size_t>(unsent.size(), IOV_MAX)};
    const auto result = sendmsg(socket_, &message, MSG_NOSIGNAL);
    if (result < 0) throw_socket_error(errno);
    auto sent = static_cast<std::size_t>(result);
    for (; !unsent.empty() && sent >= unsent.front().iov_len; unsent = unsent.subspan(1))
      sent -= unsent.front().iov_len;
    if (sent > 0) unsent.front() = {static_cast<char*>(unsent.front().iov_base) + sent, unsent.front().iov_len - sent};
  }
}

Bytes Connection::receive_frame() const {
  return receive(load_big_endian<std::uint32_t>(receive(sizeof(std::uint32_t)).data()));
}

Bytes Connection::receive(std::size_t size) const {
  auto bytes = Bytes::uninitialised(size);
  for (auto room = bytes.writable(); !room.empty();) {
    const auto received = recv(socket_, room.data(), room.size(), MSG_WAITALL);
    if (received < 0) throw_socket_error(errno);
    if (received == 0) throw Disconnected("The broker closed the connection.");
    room = room.subspan(static_cast<std::size_t>(received));
  }
  return bytes;
}

}  // namespace understudy::bench
