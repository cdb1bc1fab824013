#include "runtime/security/scram.hpp"

#include <fmt/core.h>

#include "runtime/text.hpp"

namespace understudy {
namespace {

// The value after `name` and an equals sign, in a list with commas.
std::optional<std::string_view> attribute(std::string_view list, std::string_view name) {
  for (const auto part : split(list, ',')) {
    if (part.size() > name.size() && part.starts_with(name) && part[name.size()] == '=') {
      return part.substr(name.size() + 1);
    }
  }
  return std::nullopt;
}

std::optional<std::string> decoded_attribute(std::string_view list, std::string_view name) {
  const auto text = attribute(list, name);
  return text ? from_base64(*text) : std::nullopt;
}

std::string escaped_name(std::string_view name) {
  std::string escaped;
  for (const char letter : name) escaped += letter == ',' ? "=2C" : letter == '=' ? "=3D" : std::string(1, letter);
  return escaped;
}

std::optional<std::string> unescaped_name(std::string_view escaped) {
  std::string name;
  for (std::size_t at = 0; at < escaped.size(); ++at) {
    const auto code = escaped.substr(at, 3);
    if (escaped[at] == '=' && code != "=2C" && code != "=3D") return std::nullopt;
    name += code == "=2C" ? ',' : escaped[at];
    if (escaped[at] == '=') at += 2;
  }
  return name;
}

std::string exclusive_or(std::string bytes, std::string_view mask) {
  for (std::size_t at = 0; at < bytes.size(); ++at) bytes[at] = static_cast<char>(bytes[at] ^ mask[at]);
  return bytes;
}

std::string client_key(Digest digest, std::string_view salted) { return hmac(digest, salted, "Client Key"); }

std::string server_proof(Digest digest, const ScramCredential& credential, std::string_view transcript) {
  return "v=" + to_base64(hmac(digest, credential.server_key, transcript));
}

}  // namespace

std::string_view scram_mechanism(Digest digest) { return digest == Digest::sha256 ? "SCRAM-SHA-256" : "SCRAM-SHA-512"; }

std::optional<Digest> scram_digest(std::string_view mechanism) {
  for (const auto digest : {Digest::sha256, Digest::sha512}) {
    if (mechanism == scram_mechanism(digest)) return digest;
  }
  return std::nullopt;
}

ScramCredential ScramCredential::of(Digest digest, std::string salt, std::string_view salted_password, int iterations) {
  return {std::move(salt), digest_of(digest, client_key(digest, salted_password)),
          hmac(digest, salted_password, "Server Key"), iterations};
}

std::string ScramCredential::text() const {
  return fmt::format("salt={},stored_key={},server_key={},iterations={}", to_base64(salt), to_base64(stored_key),
                     to_base64(server_key), iterations);
}

std::optional<ScramCredential> ScramCredential::parse(std::string_view text) {
  const auto salt = decoded_attribute(text, "salt");
  const auto stored_key = decoded_attribute(text, "stored_key");
  const auto server_key = decoded_attribute(text, "server_key");
  const auto iterations = parse_number<int>(attribute(text, "iterations").value_or(""));
  if (!salt || !stored_key || !server_key || !iterations) return std::nullopt;
  return ScramCredential{*salt, *stored_key, *server_key, *iterations};
}

std::optional<std::string> ScramServer::read_first(std::string_view message) {
  const auto parts = split(message, ',');
  if (parts.size() < 4 || parts[0] != "n" || !parts[2].starts_with("n=") || !parts[3].starts_with("r=")) {
    return std::nullopt;
  }
  const auto name = parts[2].substr(2);
  // Nobody may act for another user.
  if (!parts[1].empty() && attribute(parts[1], "a") != name) return std::nullopt;
  header_ = fmt::format("n,{},", parts[1]);
  transcript_ = message.substr(header_.size());
  nonce_ = parts[3].substr(2);
  return unescaped_name(name);
}

std::string ScramServer::challenge(ScramCredential credential, std::string_view nonce) {
  credential_ = std::move(credential);
  nonce_ += nonce;
  auto message = fmt::format("r={},s={},i={}", nonce_, to_base64(credential_.salt), credential_.iterations);
  transcript_ += "," + message;
  return message;
}

std::optional<std::string> ScramServer::read_final(std::string_view message) const {
  const auto signed_part = message.substr(0, message.rfind(",p="));
  const auto proof = decoded_attribute(message.substr(signed_part.size()), "p");
  // Before 2.6.1, librdkafka writes its own nonce twice.
  const bool is_fresh = attribute(signed_part, "r").value_or("").ends_with(nonce_);
  if (!proof || !is_fresh || decoded_attribute(signed_part, "c") != header_) return std::nullopt;
  const auto transcript = fmt::format("{},{}", transcript_, signed_part);
  const auto signature = hmac(digest_, credential_.stored_key, transcript);
  if (proof->size() != signature.size() ||
      !is_same_secret(digest_of(digest_, exclusive_or(*proof, signature)), credential_.stored_key)) {
    return std::nullopt;
  }
  return server_proof(digest_, credential_, transcript);
}

ScramClient::ScramClient(Digest digest, std::string_view user, std::string password, std::string nonce)
    : digest_(digest),
      password_(std::move(password)),
      nonce_(std::move(nonce)),
      transcript_(fmt::format("n={},r={}", escaped_name(user), nonce_)) {}

std::optional<std::string> ScramClient::answer(std::string_view challenge) {
  const auto nonce = attribute(challenge, "r").value_or("");
  const auto salt = decoded_attribute(challenge, "s");
  const auto iterations = parse_number<int>(attribute(challenge, "i").value_or("")).value_or(0);
  if (!nonce.starts_with(nonce_) || !salt || iterations < scram_iterations_min || iterations > scram_iterations_max) {
    return std::nullopt;
  }
  const auto salted = pbkdf2(digest_, password_, *salt, iterations);
  const auto credential = ScramCredential::of(digest_, *salt, salted, iterations);
  const auto signed_part = fmt::format("c={},r={}", to_base64("n,,"), nonce);
  transcript_ += fmt::format(",{},{}", challenge, signed_part);
  expected_ = server_proof(digest_, credential, transcript_);
  const auto proof = exclusive_or(client_key(digest_, salted), hmac(digest_, credential.stored_key, transcript_));
  return signed_part + ",p=" + to_base64(proof);
}

}  // namespace understudy
