#include "runtime/security/scoped_settings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/text.hpp"

namespace understudy {
namespace {

// A variable in the environment cannot tell these apart, and a listener's name may have any of them.
char folded(unsigned char letter) {
  return letter == '_' || letter == '-' ? '.' : static_cast<char>(std::tolower(letter));
}

}  // namespace

SecurityProtocol SecurityProtocol::parse(const std::string& name) {
  for (const SecurityProtocol protocol : {SecurityProtocol{}, {true, false}, {false, true}, {true, true}}) {
    if (lower_case(trim(name)) == lower_case(protocol.name())) return protocol;
  }
  throw std::invalid_argument(quote(name) + " is not PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL");
}

std::string SecurityProtocol::name() const { return std::string(sasl ? "SASL_" : "") + (tls ? "SSL" : "PLAINTEXT"); }

const Properties::value_type* ScopedSettings::find(std::string_view name) const {
  for (const auto& prefix : prefixes_) {
    const auto wanted = prefix + std::string(name);
    for (const auto& entry : given_) {
      if (std::ranges::equal(entry.first, wanted, {}, folded, folded)) return &entry;
    }
  }
  return nullptr;
}

std::optional<std::string> ScopedSettings::text(std::string_view name) const {
  return read(name, [](const std::string& value) { return value; });
}

std::vector<std::string> ScopedSettings::list(std::string_view name, char separator) const {
  const auto whole = text(name).value_or("");
  std::vector<std::string> items;
  for (const auto item : split(whole, separator)) {
    if (!trim(item).empty()) items.emplace_back(trim(item));
  }
  return items;
}

std::optional<std::int64_t> ScopedSettings::number(std::string_view name) const {
  return read(name, [](const std::string& value) {
    const auto number = parse_number<std::int64_t>(trim(value));
    if (!number || *number < 0) throw std::invalid_argument(quote(value) + " is not a whole number from 0 up");
    return std::min<std::int64_t>(*number, INT64_MAX >> 24);
  });
}

std::optional<std::string> ScopedSettings::choice(std::string_view name, std::string_view choices) const {
  return read(name, [choices](const std::string& value) {
    auto word = lower_case(trim(value));
    if (std::ranges::count(split_words(choices), word) > 0) return word;
    throw std::invalid_argument(quote(value) + " is not one of " + join(split_words(choices), ", "));
  });
}

std::string ScopedSettings::kafka_class(std::string_view name, std::string_view choices) const {
  const auto check = [choices](const std::string& value) {
    auto simple = value.substr(value.rfind('.') + 1);
    const bool is_kafkas = value.starts_with("org.apache.kafka.") || value.starts_with("kafka.");
    if (is_kafkas && std::ranges::count(split_words(choices), simple) > 0) return simple;
    throw std::invalid_argument(
        fmt::format("{} is a Java class that understudy cannot run; it stands in for Kafka's {}", quote(value),
                    join(split_words(choices), ", ")));
  };
  return read(name, check).value_or("");
}

std::optional<Pem> ScopedSettings::pem(const std::string& store, const std::string& inline_name) const {
  if (auto value = text(inline_name)) return Pem{std::move(*value), inline_name};
  return read(store + ".location", [&](const std::string& path) {
    try {
      if (lower_case(text(store + ".type").value_or("pem")) == "pem") return read_pem_file(path);
    } catch (const TlsError& error) {
      if (!path.ends_with(".jks") && !path.ends_with(".p12")) throw std::invalid_argument(error.what());
    }
    throw std::invalid_argument(
        "only PEM files are read; convert a JKS store with `keytool -importkeystore -deststoretype pkcs12`, and that "
        "with `openssl pkcs12 -noenc`");
  });
}

TlsOptions ScopedSettings::tls_options() const {
  TlsOptions options{.authorities = pem("ssl.truststore", "ssl.truststore.certificates"),
                     .chain = pem("ssl.keystore", "ssl.keystore.certificate.chain"),
                     .key_password = text("ssl.key.password").value_or("")};
  options.key = pem("ssl.keystore", "ssl.keystore.key").value_or(Pem{"", "ssl.keystore.key"});
  const auto versions = list("ssl.enabled.protocols");
  options.allows_tls_1_2 = versions.empty() || std::ranges::count(versions, "TLSv1.2") > 0;
  options.allows_tls_1_3 = versions.empty() || std::ranges::count(versions, "TLSv1.3") > 0;
  if (!options.allows_tls_1_2 && !options.allows_tls_1_3) {
    throw std::invalid_argument("ssl.enabled.protocols must name TLSv1.2 or TLSv1.3");
  }
  const auto* algorithm = find("ssl.endpoint.identification.algorithm");
  options.checks_host = algorithm == nullptr || !algorithm->second.empty();
  return options;
}

std::shared_ptr<const TlsContext> make_tls_context(const TlsOptions& options) {
  try {
    return std::make_shared<const TlsContext>(options);
  } catch (const TlsError& error) {
    throw std::invalid_argument(error.what());
  }
}

}  // namespace understudy
