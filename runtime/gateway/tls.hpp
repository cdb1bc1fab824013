// Mutual TLS on buffers, so that whoever owns the socket moves the bytes.
#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <vector>

#include "runtime/gateway_options.hpp"

struct ssl_ctx_st;
struct ssl_st;

namespace understudy {

class TlsError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Throws TlsError with OpenSSL's reason unless `succeeded`.
void require_tls(bool succeeded, const std::string& action);

class TlsContext {
 public:
  explicit TlsContext(const TlsFiles& files);

 private:
  friend class TlsSession;
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
};

// Each call adds what must be sent to `out`, even if it then throws TlsError.
class TlsSession {
 public:
  TlsSession(const TlsContext& context, bool is_caller);

  // What is written before the handshake has ended waits for it.
  void write(ByteSpan plain, std::vector<char>& out);
  void read(ByteSpan received, std::vector<char>& out, const std::function<void(ByteSpan)>& take);

 private:
  void flush(std::vector<char>& out);

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> session_;
  std::vector<std::uint8_t> early_;
};

}  // namespace understudy
