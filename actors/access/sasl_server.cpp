#include "actors/access/sasl_server.hpp"

#include "runtime/text.hpp"

namespace understudy {
namespace {

SaslStep wrong_credentials(std::string_view mechanism) {
  return {
      .failure = fmt::format(
          "Authentication failed during authentication due to invalid credentials with SASL mechanism {}", mechanism)};
}

// RFC 4616.
class PlainLogin final : public SaslServer {
 public:
  explicit PlainLogin(const MechanismSettings& mechanism) : mechanism_(mechanism) {}

  SaslStep take(std::string_view message, const AccessRules& /*rules*/) override {
    const auto parts = split(message, '\0');
    if (parts.size() != 3) return wrong_credentials(mechanism_.name);
    const auto known = mechanism_.passwords.find(parts[1]);
    const auto password = known == mechanism_.passwords.end() ? std::string_view() : known->second;
    if (!is_same_secret(parts[2], password) || password.empty()) {
      return {.failure = "Authentication failed: Invalid username or password"};
    }
    if (!parts[0].empty() && parts[0] != parts[1]) {
      return {.failure = "Authentication failed: Client requested an authorization id that is different from username"};
    }
    return {.user = std::string(parts[1])};
  }

 private:
  const MechanismSettings& mechanism_;
};

class ScramLogin final : public SaslServer {
 public:
  ScramLogin(Context& context, const MechanismSettings& mechanism, Digest digest)
      : context_(context), mechanism_(mechanism), digest_(digest), server_(digest) {}

  SaslStep take(std::string_view message, const AccessRules& rules) override {
    if (user_) {
      auto last = server_.read_final(message);
      return last ? SaslStep{.reply = std::move(*last), .user = user_} : wrong_credentials(mechanism_.name);
    }
    user_ = server_.read_first(message);
    auto credential = user_ ? credential_of(*user_, rules) : std::nullopt;
    if (!credential) return wrong_credentials(mechanism_.name);
    return {.reply = server_.challenge(std::move(*credential), context_.nonce())};
  }

 private:
  std::optional<ScramCredential> credential_of(const std::string& user, const AccessRules& rules) {
    const auto stored = rules.credentials.find(user);
    if (stored != rules.credentials.end() && stored->second.contains(digest_)) return stored->second.at(digest_);
    const auto password = mechanism_.passwords.find(user);
    if (password == mechanism_.passwords.end() || password->second.empty()) return std::nullopt;
    const auto salt = context_.nonce();
    return ScramCredential::of(digest_, salt, pbkdf2(digest_, password->second, salt, scram_iterations_min),
                               scram_iterations_min);
  }

  Context& context_;
  const MechanismSettings& mechanism_;
  Digest digest_;
  ScramServer server_;
  std::optional<std::string> user_;
};

// RFC 7628.
class BearerLogin final : public SaslServer {
 public:
  BearerLogin(Context& context, const MechanismSettings& mechanism) : context_(context), mechanism_(mechanism) {}

  SaslStep take(std::string_view message, const AccessRules& /*rules*/) override {
    constexpr const char* refusal = R"({"status":"invalid_token"})";
    if (!flaw_.empty()) return {.failure = refusal, .detail = ": " + flaw_};
    constexpr std::string_view token_start = "auth=bearer ";
    const auto parts = split(message, '\1');
    const auto header = split(parts[0], ',');
    const auto entry = std::ranges::find_if(
        parts, [&](std::string_view part) { return lower_case(part.substr(0, token_start.size())) == token_start; });
    if (header.size() != 3 || header[0] != "n" || entry == parts.end()) return wrong_credentials(mechanism_.name);
    try {
      auto holder = check_token(trim(entry->substr(token_start.size())), mechanism_.tokens, context_.wall_clock());
      if (!header[1].empty() && header[1] != "a=" + holder.name) throw std::invalid_argument("it is another user's");
      return {.user = std::move(holder.name), .expiry = holder.expiry};
    } catch (const std::invalid_argument& error) {
      // The client must acknowledge this before the login fails.
      flaw_ = error.what();
      return {.reply = refusal};
    }
  }

 private:
  Context& context_;
  const MechanismSettings& mechanism_;
  std::string flaw_;
};

}  // namespace

std::unique_ptr<SaslServer> make_sasl_server(Context& context, const MechanismSettings& mechanism) {
  if (const auto digest = scram_digest(mechanism.name))
    return std::make_unique<ScramLogin>(context, mechanism, *digest);
  if (mechanism.name == bearer_mechanism) return std::make_unique<BearerLogin>(context, mechanism);
  return std::make_unique<PlainLogin>(mechanism);
}

}  // namespace understudy
