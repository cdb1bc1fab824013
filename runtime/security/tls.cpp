#include "runtime/security/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <utility>

#include "runtime/settings/sources.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr std::size_t pem_line_size = 64;

// A properties file joins the lines of a value, and Java reads PEM with no line breaks.
std::string with_line_breaks(std::string_view text) {
  constexpr std::string_view dashes = "-----";
  std::string lines;
  for (auto start = text.find("-----BEGIN "); start != text.npos; start = text.find("-----BEGIN ")) {
    const auto body = text.find(dashes, start + dashes.size());
    const auto end = text.find("-----END ", body);
    if (end == text.npos || end < body + dashes.size()) break;
    const auto label = text.substr(start, body - start).substr(std::string_view("-----BEGIN ").size());
    std::string digits(text.substr(body + dashes.size(), end - body - dashes.size()));
    std::erase_if(digits, [](unsigned char letter) { return letter <= ' '; });
    lines.append("-----BEGIN ").append(label).append("-----\n");
    for (std::size_t at = 0; at < digits.size(); at += pem_line_size) lines.append(digits, at, pem_line_size) += '\n';
    lines.append("-----END ").append(label).append("-----\n");
    text.remove_prefix(end + dashes.size());
  }
  return lines;
}

Owned<BIO> reader_of(const Pem& pem) {
  const auto lines = with_line_breaks(pem.text);
  Owned<BIO> reader(BIO_new(BIO_s_mem()), BIO_free_all);
  BIO_write(reader.get(), lines.data(), static_cast<int>(lines.size()));
  BIO_set_mem_eof_return(reader.get(), 0);
  return reader;
}

std::vector<Owned<X509>> certificates_in(const Pem& pem) {
  const auto reader = reader_of(pem);
  std::vector<Owned<X509>> certificates;
  while (auto* next = PEM_read_bio_X509(reader.get(), nullptr, nullptr, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  ERR_clear_error();
  if (certificates.empty()) throw TlsError(pem.source + " holds no certificate in PEM");
  return certificates;
}

void use_identity(SSL_CTX* context, const Pem& chain, const Pem& key, std::string password) {
  for (bool is_first = true; const auto& certificate : certificates_in(chain)) {
    const auto used = std::exchange(is_first, false) ? SSL_CTX_use_certificate(context, certificate.get())
                                                     : SSL_CTX_add1_chain_cert(context, certificate.get());
    require_tls(used == 1, "use the certificate in " + chain.source);
  }
  const Owned<EVP_PKEY> read(PEM_read_bio_PrivateKey(reader_of(key).get(), nullptr, nullptr, password.data()),
                             EVP_PKEY_free);
  ERR_clear_error();
  if (!read) throw TlsError(key.source + " holds no private key in PEM, or its password is wrong");
  require_tls(SSL_CTX_use_PrivateKey(context, read.get()) == 1 && SSL_CTX_check_private_key(context) == 1,
              "use the key in " + key.source);
}

void move_out(BIO* memory, auto& out) {
  char* bytes = nullptr;
  const auto size = BIO_get_mem_data(memory, &bytes);
  out.insert(out.end(), bytes, bytes + size);
  BIO_reset(memory);
}

}  // namespace

void require_tls(bool succeeded, const std::string& action) {
  if (succeeded) return;
  const auto error = ERR_get_error();
  ERR_clear_error();
  const char* reason = ERR_reason_error_string(error);
  throw TlsError("cannot " + action + ": " + (reason == nullptr ? "the connection ended" : reason));
}

Pem read_pem_file(const std::string& path) {
  try {
    return {read_text_file(path, 16), quote(path)};
  } catch (const std::invalid_argument& error) {
    throw TlsError("cannot read " + quote(path) + " as PEM: " + error.what());
  }
}

TlsContext::TlsContext(const TlsOptions& options)
    : context_(SSL_CTX_new(TLS_method()), SSL_CTX_free), checks_host_(options.checks_host) {
  using enum TlsOptions::PeerCheck;
  auto* context = context_.get();
  SSL_CTX_set_min_proto_version(context, options.allows_tls_1_2 ? TLS1_2_VERSION : TLS1_3_VERSION);
  SSL_CTX_set_max_proto_version(context, options.allows_tls_1_3 ? TLS1_3_VERSION : TLS1_2_VERSION);
  // Every connection shows its certificate afresh, and none leaves anything behind.
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  if (options.chain) use_identity(context, *options.chain, options.key, options.key_password);
  if (options.peer_check == none) return;
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | (options.peer_check == required ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0),
                     nullptr);
  if (!options.authorities) {
    require_tls(SSL_CTX_set_default_verify_paths(context) == 1, "read the system's certificates");
    return;
  }
  auto* store = SSL_CTX_get_cert_store(context);
  // As in Java, whatever the store holds is trusted, whether or not it is a root.
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
  for (const auto& authority : certificates_in(*options.authorities)) X509_STORE_add_cert(store, authority.get());
}

TlsSession::TlsSession(const TlsContext& context, const std::optional<std::string>& dialled)
    : session_(SSL_new(context.context_.get()), SSL_free) {
  auto* session = session_.get();
  SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  dialled ? SSL_set_connect_state(session) : SSL_set_accept_state(session);
  if (!dialled || dialled->empty()) return;
  SSL_set_tlsext_host_name(session, dialled->c_str());
  if (context.checks_host_) require_tls(SSL_set1_host(session, dialled->c_str()) == 1, "check the host's name");
}

void TlsSession::receive(ByteSpan from_socket) {
  BIO_write(SSL_get_rbio(session_.get()), from_socket.data(), static_cast<int>(from_socket.size()));
}

std::size_t TlsSession::read(std::span<std::uint8_t> plain, std::vector<char>& out) {
  std::size_t size = 0;
  ERR_clear_error();
  const bool works = SSL_read_ex(session_.get(), plain.data(), plain.size(), &size) == 1 ||
                     SSL_get_error(session_.get(), 0) == SSL_ERROR_WANT_READ;
  flush(out);
  if (const auto verdict = SSL_get_verify_result(session_.get()); !works && verdict != X509_V_OK) {
    throw TlsError(std::string("the peer's certificate is refused: ") + X509_verify_cert_error_string(verdict));
  }
  require_tls(works, "talk over TLS");
  if (!early_.empty() && is_established()) write(std::exchange(early_, {}), out);
  return size;
}

void TlsSession::write(ByteSpan plain, std::vector<char>& out) {
  std::size_t written = 0;
  if (!is_established()) {
    early_.insert(early_.end(), plain.begin(), plain.end());
    if (SSL_in_before(session_.get()) != 0) SSL_do_handshake(session_.get());
  } else if (!plain.empty()) {
    require_tls(SSL_write_ex(session_.get(), plain.data(), plain.size(), &written) == 1, "write with TLS");
  }
  flush(out);
}

bool TlsSession::is_established() const { return SSL_is_init_finished(session_.get()) != 0; }

std::string TlsSession::peer_subject() const {
  const auto* certificate = SSL_get0_peer_certificate(session_.get());
  if (certificate == nullptr) return {};
  const Owned<BIO> memory(BIO_new(BIO_s_mem()), BIO_free_all);
  X509_NAME_print_ex(memory.get(), X509_get_subject_name(certificate), 0, XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB);
  std::string subject;
  move_out(memory.get(), subject);
  return subject;
}

void TlsSession::flush(std::vector<char>& out) { move_out(SSL_get_wbio(session_.get()), out); }

}  // namespace understudy
