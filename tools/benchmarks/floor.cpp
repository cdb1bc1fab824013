// The least that any server must do: bench_floor DIRECTORY prints its address, and then for each frame that it receives
// takes its checksum, appends it to three files and answers. It knows nothing of Kafka.
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <iostream>
#include <system_error>
#include <utility>

#include "protocol/big_endian.hpp"
#include "protocol/records/crc32c.hpp"

namespace understudy::bench {
namespace {

constexpr std::size_t frame_bytes_max = 4 << 20;
constexpr std::size_t prefix_bytes = sizeof(std::uint32_t);

auto checked(auto result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

int listen_and_announce() {
  const int listener = checked(socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {big_endian(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  checked(bind(listener, reinterpret_cast<sockaddr*>(&address), size));
  checked(listen(listener, SOMAXCONN));
  checked(getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size));
  std::cout << "127.0.0.1:" << big_endian(address.sin_port) << '\n' << std::flush;
  return listener;
}

// A client has one frame in flight. Gives false once it has gone.
bool serve_frame(int client, std::span<std::uint8_t> buffer, std::span<const int> files) {
  auto size = static_cast<std::size_t>(checked(recv(client, buffer.data(), buffer.size(), 0)));
  if (size < prefix_bytes) return false;
  const auto whole = prefix_bytes + load_big_endian<std::uint32_t>(buffer.data());
  if (whole > buffer.size()) throw std::length_error("A frame is too large.");
  if (size < whole) size += static_cast<std::size_t>(checked(recv(client, &buffer[size], whole - size, MSG_WAITALL)));
  const std::array answer{big_endian(std::uint32_t{sizeof(std::uint32_t)}), crc32c(buffer.first(size))};
  for (const int file : files) checked(write(file, buffer.data(), size));
  checked(send(client, answer.data(), sizeof answer, 0));
  return true;
}

[[noreturn]] void serve(const std::string& directory) {
  std::vector<int> files;
  for (const auto* name : {"/1", "/2", "/3"}) {
    files.push_back(checked(open((directory + name).c_str(), O_WRONLY | O_CREAT, 0600)));
  }
  std::vector<std::uint8_t> buffer(frame_bytes_max);
  std::vector<pollfd> sockets{{listen_and_announce(), POLLIN}};
  while (true) {
    checked(poll(sockets.data(), sockets.size(), -1));
    for (auto& client : std::span(sockets).subspan(1)) {
      if (client.revents != 0 && !serve_frame(client.fd, buffer, files)) close(std::exchange(client.fd, -1));
    }
    if (sockets[0].revents != 0) sockets.push_back({checked(accept(sockets[0].fd, nullptr, nullptr)), POLLIN});
  }
}

}  // namespace
}  // namespace understudy::bench

int main(int count, char** words) try {
  if (count != 2) throw std::invalid_argument("usage: bench_floor DIRECTORY");
  understudy::bench::serve(words[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
