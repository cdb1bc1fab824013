#include "runtime/security/crypto.hpp"

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <array>
#include <random>
#include <vector>

#include "protocol/bytes.hpp"
#include "runtime/security/tls.hpp"

namespace understudy {
namespace {

using DigestBuffer = std::array<std::uint8_t, EVP_MAX_MD_SIZE>;

const EVP_MD* algorithm_of(Digest digest) { return digest == Digest::sha256 ? EVP_sha256() : EVP_sha512(); }

std::string filled_part(const DigestBuffer& buffer, Digest digest) {
  return std::string(as_text({buffer.data(), static_cast<std::size_t>(EVP_MD_get_size(algorithm_of(digest)))}));
}

int int_size(std::string_view bytes) { return static_cast<int>(bytes.size()); }

}  // namespace

std::string digest_of(Digest digest, std::string_view data) {
  DigestBuffer out{};
  require_tls(EVP_Digest(data.data(), data.size(), out.data(), nullptr, algorithm_of(digest), nullptr) == 1, "hash");
  return filled_part(out, digest);
}

std::string hmac(Digest digest, std::string_view key, std::string_view data) {
  DigestBuffer out{};
  // OpenSSL takes a null key for "the same as last time".
  const auto* made = HMAC(algorithm_of(digest), key.empty() ? "" : key.data(), int_size(key), as_bytes(data).data(),
                          data.size(), out.data(), nullptr);
  require_tls(made != nullptr, "hash");
  return filled_part(out, digest);
}

std::string pbkdf2(Digest digest, std::string_view password, std::string_view salt, int iterations) {
  DigestBuffer out{};
  const auto* algorithm = algorithm_of(digest);
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): its size follows.
  require_tls(PKCS5_PBKDF2_HMAC(password.data(), int_size(password), as_bytes(salt).data(), int_size(salt), iterations,
                                algorithm, EVP_MD_get_size(algorithm), out.data()) == 1,
              "hash a password");
  return filled_part(out, digest);
}

bool is_same_secret(std::string_view one, std::string_view other) {
  const auto left = digest_of(Digest::sha256, one);
  return CRYPTO_memcmp(left.data(), digest_of(Digest::sha256, other).data(), left.size()) == 0;
}

std::string to_base64(std::string_view bytes) {
  std::vector<std::uint8_t> text(bytes.size() / 3 * 4 + 5);
  const auto size = EVP_EncodeBlock(text.data(), as_bytes(bytes).data(), int_size(bytes));
  return std::string(as_text({text.data(), static_cast<std::size_t>(size)}));
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string padded(text.substr(0, text.find_last_not_of('=') + 1));
  std::ranges::replace(padded, '-', '+');
  std::ranges::replace(padded, '_', '/');
  const auto size = padded.size() * 3 / 4;
  padded.append((4 - padded.size() % 4) % 4, '=');
  std::vector<std::uint8_t> bytes(padded.size() + 1);
  if (EVP_DecodeBlock(bytes.data(), as_bytes(padded).data(), int_size(padded)) < 0) return std::nullopt;
  return std::string(as_text({bytes.data(), size}));
}

std::string new_secret() {
  std::random_device entropy("/dev/urandom");
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", entropy(), entropy(), entropy(), entropy());
}

}  // namespace understudy
