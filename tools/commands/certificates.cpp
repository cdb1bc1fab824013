#include "tools/commands/certificates.hpp"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "runtime/security/tls.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr long seconds_in_a_day = 24L * 3600;
constexpr long certificate_days = 3650;
constexpr std::size_t common_name_size_max = 64;
constexpr int serial_bits = 127;

struct Signed {
  Owned<EVP_PKEY> key;
  Owned<X509> certificate;
};

void add_extension(X509* certificate, X509* issuer, int kind, const std::string& value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  const Owned<X509_EXTENSION> extension(X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()),
                                        X509_EXTENSION_free);
  require_tls(extension && X509_add_ext(certificate, extension.get(), -1) == 1,
              "put " + quote(value) + " in a certificate");
}

std::string alternative_name(const std::string& host) {
  const bool is_address = host.find(':') != host.npos || host.find_first_not_of("0123456789.") == host.npos;
  return (is_address ? "IP:" : "DNS:") + host.substr(0, host.find('%'));
}

std::string pem_of(const auto& write) {
  const Owned<BIO> memory(BIO_new(BIO_s_mem()), BIO_free_all);
  require_tls(write(memory.get()) == 1, "write a certificate");
  char* text = nullptr;
  const auto size = BIO_get_mem_data(memory.get(), &text);
  return {text, static_cast<std::size_t>(size)};
}

// With no issuer, it is an authority that signs itself.
KeyPair make_signed(const std::string& name, const std::vector<std::string>& hosts, const Signed* issuer) {
  const Signed made{{EVP_EC_gen("P-256"), EVP_PKEY_free}, {X509_new(), X509_free}};
  require_tls(made.key && made.certificate, "make a key");
  auto* certificate = made.certificate.get();
  const auto& signer = issuer != nullptr ? *issuer : made;
  const auto common_name = name.substr(0, common_name_size_max);
  const Owned<BIGNUM> serial(BN_new(), BN_free);
  BN_rand(serial.get(), serial_bits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY);
  BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate));
  X509_set_version(certificate, X509_VERSION_3);
  // Another host's clock may be behind.
  X509_gmtime_adj(X509_getm_notBefore(certificate), -seconds_in_a_day);
  X509_gmtime_adj(X509_getm_notAfter(certificate), certificate_days * seconds_in_a_day);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_UTF8, as_bytes(common_name).data(),
                             static_cast<int>(common_name.size()), -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get()));
  X509_set_pubkey(certificate, made.key.get());
  const auto add = [&](int kind, const std::string& value) {
    add_extension(certificate, signer.certificate.get(), kind, value);
  };
  add(NID_basic_constraints, issuer != nullptr ? "critical,CA:FALSE" : "critical,CA:TRUE");
  // Python's strict checks want these three.
  add(NID_key_usage, issuer != nullptr ? "critical,digitalSignature" : "critical,keyCertSign");
  add(NID_subject_key_identifier, "hash");
  add(NID_authority_key_identifier, "keyid");
  std::vector<std::string> names;
  std::ranges::transform(hosts, std::back_inserter(names), alternative_name);
  if (!names.empty()) add(NID_subject_alt_name, join(names, ","));
  require_tls(X509_sign(certificate, signer.key.get(), EVP_sha256()) > 0, "sign a certificate");
  return {pem_of([&](BIO* out) { return PEM_write_bio_X509(out, certificate); }), pem_of([&](BIO* out) {
            return PEM_write_bio_PrivateKey(out, made.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
          })};
}

Owned<BIO> text_reader(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free_all};
}

}  // namespace

KeyPair make_authority(const std::string& name) { return make_signed(name, {}, nullptr); }

KeyPair make_certificate(const KeyPair& authority, const std::string& name, const std::vector<std::string>& hosts) {
  std::string no_password;
  const Signed issuer{
      {PEM_read_bio_PrivateKey(text_reader(authority.key).get(), nullptr, nullptr, no_password.data()), EVP_PKEY_free},
      {PEM_read_bio_X509(text_reader(authority.certificate).get(), nullptr, nullptr, nullptr), X509_free}};
  require_tls(
      issuer.key && issuer.certificate && X509_check_private_key(issuer.certificate.get(), issuer.key.get()) == 1,
      "read the authority's certificate and key");
  return make_signed(name, hosts, &issuer);
}

}  // namespace understudy
