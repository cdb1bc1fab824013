// TLS on buffers, so that whoever owns the socket moves the bytes.
#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "protocol/bytes.hpp"

struct ssl_ctx_st;
struct ssl_st;

namespace understudy {

class TlsError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Throws TlsError with OpenSSL's reason unless `succeeded`.
void require_tls(bool succeeded, const std::string& action);

// Owns one of OpenSSL's objects.
template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// PEM text, and where it came from, for messages.
struct Pem {
  std::string text;
  std::string source;
};

// Throws TlsError.
[[nodiscard]] Pem read_pem_file(const std::string& path);

struct TlsOptions {
  enum class PeerCheck : std::uint8_t { none, if_shown, required };

  std::optional<Pem> authorities;  // Otherwise the system's.
  std::optional<Pem> chain;        // Its own certificate first.
  Pem key;
  std::string key_password;
  PeerCheck peer_check = PeerCheck::required;
  bool checks_host = false;  // A caller wants the name that it dialled in the certificate.
  bool allows_tls_1_2 = false;
  bool allows_tls_1_3 = true;
};

class TlsContext {
 public:
  // Throws TlsError.
  explicit TlsContext(const TlsOptions& options);

 private:
  friend class TlsSession;
  Owned<ssl_ctx_st> context_;
  bool checks_host_;
};

// `read` and `write` add what must be sent to `out`, even if they then throw TlsError.
class TlsSession {
 public:
  // A caller names the host that it dialled.
  TlsSession(const TlsContext& context, const std::optional<std::string>& dialled);

  void receive(ByteSpan from_socket);
  // Gives how many plain bytes it put there. With 0, it has used all that it has received.
  [[nodiscard]] std::size_t read(std::span<std::uint8_t> plain, std::vector<char>& out);
  // What is written before the handshake has ended waits for it.
  void write(ByteSpan plain, std::vector<char>& out);

  [[nodiscard]] bool is_established() const;
  // The subject of the peer's certificate, as RFC 2253 writes it. Empty if it showed none.
  [[nodiscard]] std::string peer_subject() const;

 private:
  void flush(std::vector<char>& out);

  Owned<ssl_st> session_;
  std::vector<std::uint8_t> early_;
};

}  // namespace understudy
