#include "tools/node/certificates.hpp"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>

#include "runtime/gateway/tls.hpp"

namespace understudy {
namespace {

constexpr long seconds_in_a_day = 24L * 3600;
constexpr long certificate_days = 3650;
constexpr std::size_t common_name_size_max = 64;

struct Signed {
  std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key{EVP_EC_gen("P-256"), EVP_PKEY_free};
  std::unique_ptr<X509, decltype(&X509_free)> certificate{X509_new(), X509_free};
};

// With no issuer, it is an authority that signs itself.
Signed make_signed(const std::string& name, long serial, const Signed* issuer) {
  Signed made;
  require_tls(made.key && made.certificate, "make a key");
  auto* certificate = made.certificate.get();
  const auto& signer = issuer != nullptr ? *issuer : made;
  const auto common_name = name.substr(0, common_name_size_max);
  X509_set_version(certificate, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(certificate), serial);
  // Another host's clock may be behind.
  X509_gmtime_adj(X509_getm_notBefore(certificate), -seconds_in_a_day);
  X509_gmtime_adj(X509_getm_notAfter(certificate), certificate_days * seconds_in_a_day);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_UTF8, as_bytes(common_name).data(),
                             static_cast<int>(common_name.size()), -1, 0);
  X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get()));
  X509_set_pubkey(certificate, made.key.get());
  const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> constraints(
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_basic_constraints,
                          issuer != nullptr ? "critical,CA:FALSE" : "critical,CA:TRUE"),
      X509_EXTENSION_free);
  require_tls(X509_add_ext(certificate, constraints.get(), -1) == 1 &&
                  X509_sign(certificate, signer.key.get(), EVP_sha256()) > 0,
              "sign a certificate");
  return made;
}

std::string pem_of(const auto& write) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> memory(BIO_new(BIO_s_mem()), BIO_free);
  require_tls(write(memory.get()) == 1, "write a certificate");
  char* text = nullptr;
  const auto size = BIO_get_mem_data(memory.get(), &text);
  return {text, static_cast<std::size_t>(size)};
}

std::string certificate_pem(const Signed& holder) {
  return pem_of([&holder](BIO* out) { return PEM_write_bio_X509(out, holder.certificate.get()); });
}

}  // namespace

Certificates make_certificates(const std::string& authority_name, const std::vector<std::string>& names) {
  long serial = 1;
  const auto authority = make_signed(authority_name, serial, nullptr);
  Certificates made{certificate_pem(authority)};
  for (const auto& name : names) {
    const auto holder = make_signed(name, ++serial, &authority);
    made.holders.push_back({certificate_pem(holder), pem_of([&holder](BIO* out) {
                              return PEM_write_bio_PrivateKey(out, holder.key.get(), nullptr, nullptr, 0, nullptr,
                                                              nullptr);
                            })});
  }
  return made;
}

}  // namespace understudy
