#include "tools/commands/local_security.hpp"

#include <ranges>

#include "runtime/security/jaas.hpp"
#include "runtime/security/listeners.hpp"
#include "runtime/security/login.hpp"
#include "runtime/security/scram.hpp"
#include "runtime/settings/sources.hpp"
#include "tools/commands/host.hpp"
#include "tools/commands/private_file.hpp"

namespace understudy {
namespace {

constexpr const char* librdkafka_settings_file = "librdkafka.properties";
constexpr const char* authority_file = "authority.pem";
constexpr const char* authority_key_file = "authority.key";
constexpr const char* client_key_file = "client.pem";
constexpr const char* client_name = "client";

std::string full_path(const std::filesystem::path& directory, const char* name) { return absolute(directory / name); }

// Kept from start to start, so that clients go on trusting the cluster.
KeyPair stored_or_new_authority(const std::filesystem::path& directory) {
  if (!exists(directory / authority_key_file)) return make_authority("understudy");
  return {read_pem_file(directory / authority_file).text, read_pem_file(directory / authority_key_file).text};
}

std::string plain_lines(const Properties& settings) {
  std::string text;
  for (const auto& [name, value] : settings) text += fmt::format("{}={}\n", name, value);
  return text;
}

}  // namespace

void LocalSecurity::describe(Options& options) {
  options.flag("--tls", tls_, "Use TLS, with an authority and certificates that are made in the data directory");
  options.add({"--user", "NAME:PASSWORD", "Demand SASL (PLAIN or SCRAM), and let this user in; may be repeated", false,
               true, [this](const std::string& text) {
                 const auto colon = text.find(':');
                 if (colon == 0 || colon == text.npos || colon + 1 == text.size() || printable(text) != text) {
                   throw std::invalid_argument("write NAME:PASSWORD, with no control characters");
                 }
                 if (std::ranges::count(std::views::keys(users_), text.substr(0, colon)) > 0) {
                   throw std::invalid_argument(quote(text.substr(0, colon)) + " is given twice");
                 }
                 users_.emplace_back(text.substr(0, colon), text.substr(colon + 1));
               }});
  options.flag("--acls", acls_, "Enforce ACLs. The first --user, or the certificate of --tls, is a super user");
  options.value("--token", "TOKEN", token_option_,
                "Demand this of the control API's callers, and serve them at --listen (default: UNDERSTUDY_TOKEN)");
}

std::optional<std::string> LocalSecurity::given_token() const {
  const char* from_environment = std::getenv("UNDERSTUDY_TOKEN");
  const auto token = token_option_.value_or(from_environment != nullptr ? from_environment : "");
  return token.empty() ? std::nullopt : std::optional(token);
}

void LocalSecurity::add_settings(Properties& given, const std::filesystem::path& directory,
                                 std::vector<std::string> hosts) {
  const bool has_listeners = given.contains("listeners") || given.contains("advertised.listeners");
  const bool names_a_user = !users_.empty();
  for (const auto& [name, password] : given) {
    if (names_a_user || !name.starts_with(user_setting_prefix) || (has_listeners && !acls_)) continue;
    users_.emplace_back(name.substr(user_setting_prefix.size()), password);
  }
  // Settings have no order, so none of several is the first.
  const bool has_first_user = names_a_user || users_.size() <= 1;
  if (acls_ && !has_first_user && !given.contains("super.users")) {
    throw std::invalid_argument("--acls needs super.users, to say which of the users in the settings may do anything");
  }
  if (acls_ && !tls_ && users_.empty())
    throw std::invalid_argument("--acls needs --user or --tls, to tell clients apart");
  if (!tls_ && users_.empty()) return;
  if (!has_listeners) given["listeners"] = SecurityProtocol{tls_, !users_.empty()}.name() + "://:0";
  for (const auto& [name, password] : users_) given[std::string(user_setting_prefix) + name] = password;
  if (!users_.empty()) given.try_emplace("sasl.enabled.mechanisms", "SCRAM-SHA-256,SCRAM-SHA-512,PLAIN");
  if (acls_) given.try_emplace("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer");
  if (acls_ && has_first_user) {
    given["super.users"] += ";User:" + (users_.empty() ? std::string("CN=") + client_name : users_.front().first);
  }
  if (!tls_) return;
  for (const auto* list : {"listeners", "advertised.listeners"}) {
    for (const auto& item : ScopedSettings(given).list(list)) {
      hosts.push_back(parse_named_endpoint(item).value_or(NamedEndpoint()).endpoint.host);
    }
  }
  std::erase(hosts, "");
  hosts.insert(hosts.begin(), {"localhost", "127.0.0.1", "::1"});
  authority_ = stored_or_new_authority(directory);
  client_ = make_certificate(authority_, client_name);
  const auto broker = make_certificate(authority_, "broker", hosts);
  given["ssl.keystore.certificate.chain"] = broker.certificate;
  given["ssl.keystore.key"] = broker.key;
  given["ssl.truststore.certificates"] = authority_.certificate;
  given.try_emplace("ssl.client.auth", "requested");
}

void LocalSecurity::settle(ClusterSpec& spec) {
  const auto& security = spec.settings->security;
  token_ = given_token().value_or(security && security->authorizer ? new_secret() : "");
  if (!security || (!tls_ && users_.empty())) return;
  const auto& listeners = security->listeners;
  const auto has = [&listeners](bool SecurityProtocol::* layer) {
    return std::ranges::any_of(listeners, layer, &ListenerSettings::protocol);
  };
  if ((tls_ && !has(&SecurityProtocol::tls)) || (!users_.empty() && !has(&SecurityProtocol::sasl))) {
    throw std::invalid_argument(
        "none of the listeners that are set would use --tls or --user; give one the protocol SSL, SASL_PLAINTEXT or "
        "SASL_SSL in listener.security.protocol.map");
  }
  protocol_ = listeners.front().protocol;
  bootstrap_ = bootstrap_servers(spec);
  const auto& mechanisms = listeners.front().mechanisms;
  const auto usable = std::ranges::find_if(mechanisms, [](const auto& each) { return !each.passwords.empty(); });
  has_login_ = (!protocol_.tls || tls_) && (!protocol_.sasl || (!users_.empty() && usable != mechanisms.end()));
  if (!has_login_) return;
  if (protocol_.sasl) mechanism_ = usable->name;
  auto own = java_settings({}, first_password());
  // The files are not there yet.
  own["ssl.truststore.certificates"] = authority_.certificate;
  own["ssl.keystore.certificate.chain"] = client_.certificate;
  own["ssl.keystore.key"] = client_.key;
  spec.login = read_login(own);
}

Properties LocalSecurity::java_settings(const std::filesystem::path& directory, const std::string& password) const {
  Properties settings{{"bootstrap.servers", bootstrap_}, {"security.protocol", protocol_.name()}};
  const auto add_store = [&](const std::string& store, const char* file) {
    settings.merge(Properties{{store + ".type", "PEM"}, {store + ".location", full_path(directory, file)}});
  };
  if (protocol_.tls) add_store("ssl.truststore", authority_file);
  if (protocol_.tls && !protocol_.sasl) add_store("ssl.keystore", client_key_file);
  if (!protocol_.sasl) return settings;
  settings["sasl.mechanism"] = mechanism_;
  settings["sasl.jaas.config"] =
      fmt::format("org.apache.kafka.common.security.{}LoginModule required username={} password={};",
                  scram_digest(mechanism_) ? "scram.Scram" : "plain.Plain", jaas_string(users_.front().first),
                  jaas_string(password));
  return settings;
}

Properties LocalSecurity::librdkafka_settings(const std::filesystem::path& directory,
                                              const std::string& password) const {
  Properties settings{{"bootstrap.servers", bootstrap_}, {"security.protocol", protocol_.name()}};
  if (protocol_.tls) settings["ssl.ca.location"] = full_path(directory, authority_file);
  if (protocol_.tls && !protocol_.sasl) {
    settings["ssl.certificate.location"] = settings["ssl.key.location"] = full_path(directory, client_key_file);
  }
  if (protocol_.sasl) {
    settings.merge(Properties{
        {"sasl.mechanism", mechanism_}, {"sasl.username", users_.front().first}, {"sasl.password", password}});
  }
  return settings;
}

void LocalSecurity::write_files(const std::filesystem::path& directory) const {
  const auto keep = [&directory](bool holds, const char* name, const auto& text) {
    std::error_code absent;
    holds ? write_private_file(directory / name, text()) : void(remove(directory / name, absent));
  };
  if (tls_) {
    write_private_file(directory / authority_file, authority_.certificate);
    write_private_file(directory / authority_key_file, authority_.key);
    write_private_file(directory / client_key_file, client_.key + client_.certificate);
  }
  keep(has_login_, client_settings_file, [&] { return properties_text(java_settings(directory, first_password())); });
  keep(has_login_, librdkafka_settings_file,
       [&] { return plain_lines(librdkafka_settings(directory, first_password())); });
  keep(has_token_file(), token_file, [&] { return token_ + '\n'; });
}

std::string LocalSecurity::settings_to_paste(const std::filesystem::path& directory) const {
  const auto section = [&directory](const char* clients, const char* file, const Properties& settings) {
    return fmt::format("\n# For {}; whole in {}\n{}", clients, printable((directory / file).string()),
                       plain_lines(settings));
  };
  return section("Java clients and --command-config", client_settings_file, java_settings(directory, "PASSWORD")) +
         section("librdkafka and kcat -F", librdkafka_settings_file, librdkafka_settings(directory, "PASSWORD"));
}

}  // namespace understudy
