#include "runtime/gateway/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <utility>

#include "runtime/text.hpp"

namespace understudy {

void require_tls(bool succeeded, const std::string& action) {
  if (succeeded) return;
  const auto error = ERR_get_error();
  ERR_clear_error();
  const char* reason = ERR_reason_error_string(error);
  throw TlsError("cannot " + action + ": " +
                 (ERR_SYSTEM_ERROR(error) ? std::generic_category().message(ERR_GET_REASON(error))
                                          : std::string(reason == nullptr ? "the connection ended" : reason)));
}

TlsContext::TlsContext(const TlsFiles& files) : context_(SSL_CTX_new(TLS_method()), SSL_CTX_free) {
  auto* context = context_.get();
  SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  require_tls(SSL_CTX_load_verify_file(context, files.authority.c_str()) == 1,
              "read the authority " + quote(files.authority));
  require_tls(SSL_CTX_use_certificate_chain_file(context, files.certificate.c_str()) == 1,
              "read the certificate " + quote(files.certificate));
  require_tls(SSL_CTX_use_PrivateKey_file(context, files.key.c_str(), SSL_FILETYPE_PEM) == 1 &&
                  SSL_CTX_check_private_key(context) == 1,
              "use the key " + quote(files.key));
}

TlsSession::TlsSession(const TlsContext& context, bool is_caller)
    : session_(SSL_new(context.context_.get()), SSL_free) {
  SSL_set_bio(session_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  is_caller ? SSL_set_connect_state(session_.get()) : SSL_set_accept_state(session_.get());
}

void TlsSession::write(ByteSpan plain, std::vector<char>& out) {
  std::size_t written = 0;
  if (SSL_is_init_finished(session_.get()) == 0) {
    early_.insert(early_.end(), plain.begin(), plain.end());
    SSL_do_handshake(session_.get());
  } else if (!plain.empty()) {
    require_tls(SSL_write_ex(session_.get(), plain.data(), plain.size(), &written) == 1, "write with TLS");
  }
  flush(out);
}

void TlsSession::read(ByteSpan received, std::vector<char>& out, const std::function<void(ByteSpan)>& take) {
  BIO_write(SSL_get_rbio(session_.get()), received.data(), static_cast<int>(received.size()));
  std::array<std::uint8_t, SSL3_RT_MAX_PLAIN_LENGTH> plain;
  std::size_t size = 0;
  while (SSL_read_ex(session_.get(), plain.data(), plain.size(), &size) == 1) take({plain.data(), size});
  const bool wants_more = SSL_get_error(session_.get(), 0) == SSL_ERROR_WANT_READ;
  flush(out);
  require_tls(wants_more, "talk over TLS");
  if (!early_.empty() && SSL_is_init_finished(session_.get()) != 0) write(std::exchange(early_, {}), out);
}

void TlsSession::flush(std::vector<char>& out) {
  auto* pending = SSL_get_wbio(session_.get());
  char* bytes = nullptr;
  const auto size = BIO_get_mem_data(pending, &bytes);
  out.insert(out.end(), bytes, bytes + size);
  BIO_reset(pending);
}

}  // namespace understudy
