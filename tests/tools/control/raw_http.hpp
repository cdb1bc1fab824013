// HTTP by hand, so that a test can send what no client library would.
#pragma once

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "tools/control/json.hpp"

namespace understudy {

inline bool mentions(const std::string& text, const std::string& words) {
  return text.find(words) != std::string::npos;
}

struct Answer {
  int status = 0;
  Json body;
};

// One exchange of raw bytes with the control API.
class HttpCall {
 public:
  HttpCall(const std::string& url, const std::string& request)
      : socket_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const auto port = static_cast<std::uint16_t>(std::stoi(url.substr(url.rfind(':') + 1)));
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    EXPECT_EQ(::connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    ::send(socket_, request.data(), request.size(), MSG_NOSIGNAL);
  }
  HttpCall(const HttpCall&) = delete;
  HttpCall& operator=(const HttpCall&) = delete;
  ~HttpCall() { ::close(socket_); }

  void hang_up() const { ::shutdown(socket_, SHUT_WR); }

  // Stops early once it has read `last`, if that is given.
  [[nodiscard]] std::string read_all(const std::string& last = {}) const {
    std::string text;
    std::array<char, 4096> chunk{};
    for (ssize_t got = 0; (got = ::read(socket_, chunk.data(), chunk.size())) > 0;) {
      text.append(chunk.data(), static_cast<std::size_t>(got));
      if (!last.empty() && mentions(text, last)) break;
    }
    return text;
  }

  [[nodiscard]] Answer answer() const {
    const auto text = read_all();
    return {std::stoi(text.substr(text.find(' '))), Json::parse(text.substr(text.find("\r\n\r\n")))};
  }

 private:
  int socket_;
};

inline std::string request(const std::string& call, const std::string& body = "",
                           const std::string& headers = "Host: localhost\r\nConnection: close\r\n") {
  return call + " HTTP/1.1\r\n" + headers + "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
}

}  // namespace understudy
