#include "runtime/security/bearer_token.hpp"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "runtime/security/crypto.hpp"
#include "runtime/security/tls.hpp"
#include "runtime/text.hpp"

namespace understudy {

class SigningKeys {
 public:
  std::multimap<std::string, Owned<EVP_PKEY>> by_id;
};

namespace {

using Claims = nlohmann::json;

// Far above any real token, and it keeps the parser's depth small.
constexpr std::size_t token_bytes_max = 64 << 10;
constexpr double seconds_max = 1e12;

void demand(bool holds, const char* otherwise) {
  if (!holds) throw std::invalid_argument(otherwise);
}

std::string text_claim(const Claims& claims, const std::string& name) {
  const auto claim = claims.find(name);
  return claim != claims.end() && claim->is_string() ? claim->get<std::string>() : "";
}

std::vector<std::string> list_claim(const Claims& claims, const std::string& name) {
  std::vector<std::string> items;
  const auto claim = claims.find(name);
  if (claim == claims.end()) return items;
  if (!claim->is_array()) return {text_claim(claims, name)};
  for (const auto& item : *claim) items.push_back(item.is_string() ? item.get<std::string>() : "");
  return items;
}

std::optional<Timestamp> time_claim(const Claims& claims, const char* name) {
  const auto claim = claims.find(name);
  if (claim == claims.end()) return std::nullopt;
  demand(claim->is_number(), "one of its times is not a number");
  return static_cast<Timestamp>(std::clamp(claim->get<double>(), 0.0, seconds_max) * 1000);
}

Claims claims_in(std::string_view part) {
  auto claims = Claims::parse(from_base64(part).value_or(""), nullptr, false);
  demand(claims.is_object(), "it is not a JSON web token");
  return claims;
}

Owned<BIGNUM> big_number(std::string_view bytes) {
  return {BN_bin2bn(as_bytes(bytes).data(), static_cast<int>(bytes.size()), nullptr), BN_free};
}

Owned<EVP_PKEY> public_key(const Claims& key) {
  const auto bytes = [&key](const char* name) { return from_base64(text_claim(key, name)).value_or(""); };
  const auto type = text_claim(key, "kty");
  const auto modulus = big_number(bytes("n"));
  const auto exponent = big_number(bytes("e"));
  const auto curve = text_claim(key, "crv");
  const auto point = '\4' + bytes("x") + bytes("y");
  const Owned<OSSL_PARAM_BLD> builder(OSSL_PARAM_BLD_new(), OSSL_PARAM_BLD_free);
  if (type == "RSA") {
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get());
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get());
  } else {
    OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, curve.c_str(), 0);
    OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(), point.size());
  }
  const Owned<OSSL_PARAM> parameters(OSSL_PARAM_BLD_to_param(builder.get()), OSSL_PARAM_free);
  const Owned<EVP_PKEY_CTX> maker(EVP_PKEY_CTX_new_from_name(nullptr, type.c_str(), nullptr), EVP_PKEY_CTX_free);
  EVP_PKEY* made = nullptr;
  demand(EVP_PKEY_fromdata_init(maker.get()) == 1 &&
             EVP_PKEY_fromdata(maker.get(), &made, EVP_PKEY_PUBLIC_KEY, parameters.get()) == 1,
         "one of its keys is malformed");
  return {made, EVP_PKEY_free};
}

// A token has an elliptic-curve signature's two numbers side by side, and OpenSSL wants them in DER.
std::string signature_in_der(std::string_view halves) {
  const Owned<ECDSA_SIG> signature(ECDSA_SIG_new(), ECDSA_SIG_free);
  ECDSA_SIG_set0(signature.get(), big_number(halves.substr(0, halves.size() / 2)).release(),
                 big_number(halves.substr(halves.size() / 2)).release());
  std::vector<std::uint8_t> der(static_cast<std::size_t>(i2d_ECDSA_SIG(signature.get(), nullptr)));
  auto* end = der.data();
  i2d_ECDSA_SIG(signature.get(), &end);
  return std::string(as_text(der));
}

bool is_signed_by(EVP_PKEY* key, const std::string& algorithm, std::string_view content, std::string signature) {
  const bool is_elliptic = EVP_PKEY_is_a(key, "EC") == 1;
  const auto bits = algorithm.substr(std::min<std::size_t>(2, algorithm.size()));
  if (!algorithm.starts_with(is_elliptic ? "ES" : "RS") || (bits != "256" && bits != "384" && bits != "512")) {
    return false;
  }
  if (is_elliptic) signature = signature_in_der(signature);
  const Owned<EVP_MD_CTX> checker(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const bool holds =
      EVP_DigestVerifyInit_ex(checker.get(), nullptr, ("SHA" + bits).c_str(), nullptr, nullptr, key, nullptr) == 1 &&
      EVP_DigestVerify(checker.get(), as_bytes(signature).data(), signature.size(), as_bytes(content).data(),
                       content.size()) == 1;
  ERR_clear_error();
  return holds;
}

void check_signature(std::string_view token, const SigningKeys* keys) {
  const auto header = claims_in(token.substr(0, token.find('.')));
  const auto algorithm = text_claim(header, "alg");
  const auto content = token.substr(0, token.rfind('.'));
  const auto signature = from_base64(token.substr(content.size() + 1)).value_or("");
  if (keys == nullptr) return demand(algorithm == "none" && signature.empty(), "it is signed, and no keys are set");
  const auto id = text_claim(header, "kid");
  demand(std::ranges::any_of(keys->by_id,
                             [&](const auto& key) {
                               return (id.empty() || id == key.first) &&
                                      is_signed_by(key.second.get(), algorithm, content, signature);
                             }),
         "none of the keys has signed it");
}

void check_purpose(const Claims& claims, const TokenRules& rules) {
  demand(rules.issuer.empty() || rules.issuer == text_claim(claims, "iss"), "it has another issuer");
  const auto audiences = list_claim(claims, "aud");
  const bool is_for_us = std::ranges::find_first_of(audiences, rules.audiences) != audiences.end();
  demand(is_for_us || (rules.audiences.empty() && (audiences.empty() || !rules.keys)), "it has another audience");
  const auto scopes = join(list_claim(claims, rules.scope_claim), " ");
  for (const auto& scope : rules.required_scopes) {
    demand(std::ranges::count(split_words(scopes), scope) > 0, "it lacks a required scope");
  }
}

std::string token_part(const Claims& claims) {
  auto text = to_base64(claims.dump(-1, ' ', false, Claims::error_handler_t::replace));
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

}  // namespace

std::shared_ptr<const SigningKeys> parse_signing_keys(std::string_view text) {
  const auto set = Claims::parse(text, nullptr, false);
  demand(set.is_object() && set.contains("keys"), "it is not a JSON web key set");
  auto keys = std::make_shared<SigningKeys>();
  for (const auto& key : set.at("keys")) {
    const auto type = text_claim(key, "kty");
    if ((type == "RSA" || type == "EC") && text_claim(key, "use") != "enc") {
      keys->by_id.emplace(text_claim(key, "kid"), public_key(key));
    }
  }
  demand(!keys->by_id.empty(), "it has no RSA or elliptic-curve key for signatures");
  return keys;
}

TokenHolder check_token(std::string_view token, const TokenRules& rules, Timestamp now) {
  const auto parts = split(token, '.');
  demand(parts.size() == 3 && token.size() <= token_bytes_max, "it is not a JSON web token");
  check_signature(token, rules.keys.get());
  const auto claims = claims_in(parts[1]);
  const auto skew = rules.clock_skew.count();
  const auto expiry = time_claim(claims, "exp").value_or(0);
  demand(now - skew < expiry, "it has expired, or has no expiry");
  demand(time_claim(claims, rules.keys ? "nbf" : "iat").value_or(0) <= now + skew, "its time has not come");
  check_purpose(claims, rules);
  const auto name = text_claim(claims, rules.subject_claim);
  demand(!trim(name).empty(), "it has no subject");
  return {name, expiry};
}

std::string unsigned_token(const TokenHolder& holder) {
  return token_part({{"alg", "none"}}) + '.' + token_part({{"sub", holder.name}, {"exp", holder.expiry / 1000}}) + '.';
}

}  // namespace understudy
