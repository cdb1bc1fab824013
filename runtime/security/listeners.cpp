#include "runtime/security/listeners.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/security/jaas.hpp"
#include "runtime/security/scram.hpp"
#include "runtime/settings/sources.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

constexpr std::size_t listeners_max = 16;
constexpr std::int64_t signed_token_skew_s = 30;

constexpr std::string_view security_setting_names =
    "advertised.listeners allow.everyone.if.no.acl.found authorizer.class.name connections.max.reauth.ms "
    "controller.listener.names listener.security.protocol.map listeners principal.builder.class "
    "sasl.enabled.mechanisms sasl.jaas.config sasl.oauthbearer.clock.skew.seconds sasl.oauthbearer.expected.audience "
    "sasl.oauthbearer.expected.issuer sasl.oauthbearer.jwks.endpoint.url sasl.oauthbearer.scope.claim.name "
    "sasl.oauthbearer.sub.claim.name sasl.server.callback.handler.class ssl.client.auth ssl.enabled.protocols "
    "ssl.key.password ssl.keystore.certificate.chain ssl.keystore.key ssl.keystore.location ssl.keystore.type "
    "ssl.principal.mapping.rules ssl.truststore.certificates ssl.truststore.location ssl.truststore.type super.users";

std::vector<NamedEndpoint> parse_listener_list(const std::string& text) {
  std::vector<NamedEndpoint> listeners;
  for (const auto item : split(text, ',')) {
    auto listener = parse_named_endpoint(trim(item));
    if (!listener) throw std::invalid_argument(quote(item) + " is not NAME://HOST:PORT");
    if (std::ranges::count(listeners, listener->name, &NamedEndpoint::name) > 0) {
      throw std::invalid_argument(listener->name + " is named twice");
    }
    listeners.push_back(std::move(*listener));
  }
  if (listeners.size() > listeners_max) throw std::invalid_argument(fmt::format("it may name {}", listeners_max));
  return listeners;
}

std::map<std::string, SecurityProtocol> parse_protocol_map(const std::string& text) {
  std::map<std::string, SecurityProtocol> protocols;
  for (const auto item : split(text, ',')) {
    const auto parts = split(item, ':');
    if (parts.size() != 2) throw std::invalid_argument(quote(item) + " is not NAME:PROTOCOL");
    protocols[upper_case(trim(parts[0]))] = SecurityProtocol::parse(std::string(parts[1]));
  }
  return protocols;
}

SecurityProtocol protocol_of(const ScopedSettings& broker, const std::string& listener) {
  const auto mapped = broker.read("listener.security.protocol.map", parse_protocol_map);
  if (mapped && mapped->contains(listener)) return mapped->at(listener);
  try {
    return SecurityProtocol::parse(listener);
  } catch (const std::invalid_argument&) {
    throw std::invalid_argument("listener.security.protocol.map gives no protocol for the listener " + listener);
  }
}

std::shared_ptr<const SigningKeys> read_signing_keys(const std::string& url) {
  if (!url.starts_with("file:")) {
    throw std::invalid_argument("understudy fetches nothing; save the keys, and name the file as file:///PATH");
  }
  return parse_signing_keys(read_text_file(url.substr(url.starts_with("file://") ? 7 : 5), 1));
}

TokenRules read_token_rules(const ScopedSettings& own, Properties jaas, bool wants_keys) {
  const auto keys = own.read("sasl.oauthbearer.jwks.endpoint.url", read_signing_keys);
  if (keys) {
    const std::chrono::seconds skew(own.number("sasl.oauthbearer.clock.skew.seconds").value_or(signed_token_skew_s));
    return {.keys = *keys,
            .subject_claim = own.text("sasl.oauthbearer.sub.claim.name").value_or("sub"),
            .audiences = own.list("sasl.oauthbearer.expected.audience"),
            .issuer = own.text("sasl.oauthbearer.expected.issuer").value_or(""),
            .clock_skew = skew};
  }
  if (wants_keys) throw std::invalid_argument("signed tokens need sasl.oauthbearer.jwks.endpoint.url");
  const ScopedSettings options(jaas);
  return {.subject_claim = options.text("unsecuredValidatorPrincipalClaimName").value_or("sub"),
          .scope_claim = options.text("unsecuredValidatorScopeClaimName").value_or("scope"),
          .required_scopes = options.list("unsecuredValidatorRequiredScope", ' '),
          .clock_skew = Milliseconds(options.number("unsecuredValidatorAllowableClockSkewMs").value_or(0))};
}

void add_passwords(Properties& passwords, const Properties& source, std::string_view prefix) {
  for (const auto& [name, value] : source) {
    if (name.starts_with(prefix)) passwords[name.substr(prefix.size())] = value;
  }
}

MechanismSettings read_mechanism(const Properties& given, const std::string& prefix, const std::string& name) {
  const ScopedSettings own(given, {prefix + lower_case(name) + ".", prefix, ""});
  MechanismSettings mechanism{name, Milliseconds(own.number("connections.max.reauth.ms").value_or(0))};
  const auto handler =
      own.kafka_class("sasl.server.callback.handler.class",
                      "PlainServerCallbackHandler ScramServerCallbackHandler "
                      "OAuthBearerUnsecuredValidatorCallbackHandler OAuthBearerValidatorCallbackHandler");
  const auto jaas = own.read("sasl.jaas.config", parse_jaas_options).value_or(Properties());
  if (name == bearer_mechanism) {
    mechanism.tokens = read_token_rules(own, jaas, handler == "OAuthBearerValidatorCallbackHandler");
    return mechanism;
  }
  add_passwords(mechanism.passwords, given, user_setting_prefix);
  if (name != plain_mechanism) return mechanism;
  add_passwords(mechanism.passwords, jaas, "user_");
  if (!mechanism.passwords.empty()) return mechanism;
  throw std::invalid_argument(fmt::format(
      R"(PLAIN has no users; give --user NAME:PASSWORD, or user_NAME="PASSWORD" in {}plain.sasl.jaas.config)", prefix));
}

void read_tls(const Properties& given, const std::string& prefix, ListenerSettings& listener) {
  using enum TlsOptions::PeerCheck;
  const ScopedSettings own(given, {prefix, ""});
  auto options = own.tls_options();
  if (!options.chain) {
    throw std::invalid_argument(fmt::format("the listener {} needs ssl.keystore.location, or --tls", listener.name));
  }
  // As in Kafka, a SASL listener asks for certificates only by a setting of its own.
  const auto asks = (listener.protocol.sasl ? ScopedSettings(given, {prefix}) : own)
                        .choice("ssl.client.auth", "none requested required")
                        .value_or("none");
  options.peer_check = asks == "required" ? required : asks == "requested" ? if_shown : none;
  // The system's authorities would vouch for anyone on the internet.
  if (options.peer_check != none && !options.authorities) {
    throw std::invalid_argument("ssl.client.auth needs ssl.truststore.location");
  }
  listener.tls = make_tls_context(options);
  const auto rules =
      own.read("ssl.principal.mapping.rules", [](const std::string& text) { return PrincipalRules(text); });
  if (rules) listener.principal_rules = *rules;
}

ListenerSettings read_listener(const Properties& given, const NamedEndpoint& bound) {
  ListenerSettings listener{bound.name, protocol_of(ScopedSettings(given), bound.name), bound.endpoint};
  const auto prefix = fmt::format("listener.name.{}.", lower_case(bound.name));
  const ScopedSettings own(given, {prefix, ""});
  std::ignore = own.kafka_class("principal.builder.class", "DefaultKafkaPrincipalBuilder");
  if (listener.protocol.tls) read_tls(given, prefix, listener);
  if (!listener.protocol.sasl) return listener;
  for (const auto& name : own.list("sasl.enabled.mechanisms")) {
    listener.mechanisms.push_back(read_mechanism(given, prefix, parse_mechanism(name)));
  }
  if (!listener.mechanisms.empty()) return listener;
  throw std::invalid_argument(fmt::format("the listener {} needs sasl.enabled.mechanisms", listener.name));
}

std::vector<ListenerSettings> read_listeners(const Properties& given) {
  const ScopedSettings broker(given);
  const auto advertised =
      broker.read("advertised.listeners", parse_listener_list).value_or(std::vector<NamedEndpoint>());
  auto bound = broker.read("listeners", parse_listener_list);
  if (!bound) {
    // Confluent's image listens wherever it advertises.
    bound = advertised;
    for (auto& each : *bound) each.endpoint.host.clear();
    if (bound->empty()) bound->push_back({"PLAINTEXT"});
  }
  const auto for_controllers = broker.list("controller.listener.names");
  std::vector<ListenerSettings> listeners;
  for (const auto& each : *bound) {
    if (std::ranges::count(for_controllers, each.name, upper_case) == 0)
      listeners.push_back(read_listener(given, each));
  }
  for (const auto& [name, endpoint, protocol] : advertised) {
    const auto listener = std::ranges::find(listeners, name, &ListenerSettings::name);
    if (listener != listeners.end()) {
      listener->advertised = endpoint;
    } else if (std::ranges::count(for_controllers, name, upper_case) == 0) {
      throw std::invalid_argument(fmt::format("advertised.listeners names {}, which is not in listeners", name));
    }
  }
  // Kafka's file for a controller has only the controllers' listener.
  if (listeners.empty()) listeners.emplace_back();
  std::ranges::stable_partition(listeners, [](const ListenerSettings& each) {
    return each.advertised.host == "localhost" || each.advertised.host == "127.0.0.1";
  });
  return listeners;
}

std::optional<AuthorizerSettings> read_authorizer(const ScopedSettings& broker) {
  if (broker.kafka_class("authorizer.class.name", "StandardAuthorizer AclAuthorizer").empty()) return std::nullopt;
  AuthorizerSettings authorizer{.allows_if_no_acl =
                                    broker.choice("allow.everyone.if.no.acl.found", "true false") == "true"};
  for (auto& user : broker.list("super.users", ';')) {
    if (user.find(':') == user.npos) throw std::invalid_argument("super.users: " + quote(user) + " is not User:NAME");
    authorizer.super_users.insert(std::move(user));
  }
  return authorizer;
}

}  // namespace

std::optional<NamedEndpoint> parse_named_endpoint(std::string_view text) {
  const auto name_end = text.find("://");
  const auto host_end = text.rfind(':');
  const auto port = parse_number<std::uint16_t>(text.substr(host_end + 1));
  if (name_end == text.npos || name_end == 0 || host_end == name_end || !port || printable(text) != text)
    return std::nullopt;
  auto host = text.substr(name_end + 3, host_end - name_end - 3);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return NamedEndpoint{upper_case(text.substr(0, name_end)), {std::string(host), *port}};
}

std::string parse_mechanism(const std::string& name) {
  auto upper = upper_case(trim(name));
  if (upper == plain_mechanism || upper == bearer_mechanism || scram_digest(upper)) return upper;
  throw std::invalid_argument(
      fmt::format("the SASL mechanism {} is not PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER", quote(name)));
}

bool SecuritySettings::is_open() const {
  return !authorizer &&
         std::ranges::none_of(listeners, [](const auto& each) { return each.protocol.sasl || each.tls; });
}

std::shared_ptr<const SecuritySettings> read_security(const Properties& given) {
  if (std::ranges::none_of(given, [](const auto& entry) { return is_security_setting(entry.first); })) return nullptr;
  auto listeners = read_listeners(given);
  const auto is_user = [](const auto& entry) { return entry.first.starts_with(user_setting_prefix); };
  if (std::ranges::any_of(given, is_user) &&
      std::ranges::none_of(listeners, &SecurityProtocol::sasl, &ListenerSettings::protocol)) {
    throw std::invalid_argument(
        "none of the listeners would ask the users to log in; give one the protocol SASL_PLAINTEXT or SASL_SSL in "
        "listener.security.protocol.map");
  }
  return std::make_shared<const SecuritySettings>(
      SecuritySettings{std::move(listeners), read_authorizer(ScopedSettings(given))});
}

bool is_security_setting(std::string_view name) {
  if (name.starts_with(user_setting_prefix)) return true;
  return std::ranges::any_of(split_words(security_setting_names), [name](std::string_view known) {
    return name == known || (name.starts_with("listener.name.") && name.ends_with(known));
  });
}

}  // namespace understudy
