// Reading security settings, for a listener or a client. Errors are std::invalid_argument, and name the setting.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "protocol/messages/metadata.hpp"
#include "runtime/security/tls.hpp"

namespace understudy {

struct SecurityProtocol {
  bool tls = false;
  bool sasl = false;

  [[nodiscard]] static SecurityProtocol parse(const std::string& name);
  [[nodiscard]] std::string name() const;
};

class ScopedSettings {
 public:
  // A setting is looked for behind each of the prefixes in turn.
  explicit ScopedSettings(const Properties& given, std::vector<std::string> prefixes = {""})
      : given_(given), prefixes_(std::move(prefixes)) {}

  // Nothing if it is not set, or empty.
  template <class Parse>
  auto read(std::string_view name, Parse parse) const -> std::optional<decltype(parse(std::string()))> {
    const auto* entry = find(name);
    if (entry == nullptr || entry->second.empty()) return std::nullopt;
    try {
      return parse(entry->second);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument(entry->first + ": " + error.what());
    }
  }

  [[nodiscard]] std::optional<std::string> text(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> list(std::string_view name, char separator = ',') const;
  [[nodiscard]] std::optional<std::int64_t> number(std::string_view name) const;
  // In lower case. `choices` has spaces between them.
  [[nodiscard]] std::optional<std::string> choice(std::string_view name, std::string_view choices) const;
  // A plug-in cannot run here, so only Kafka's own classes may be named. Gives the name without its package.
  [[nodiscard]] std::string kafka_class(std::string_view name, std::string_view choices) const;

  // The stores and the versions of TLS.
  [[nodiscard]] TlsOptions tls_options() const;

 private:
  [[nodiscard]] const Properties::value_type* find(std::string_view name) const;
  [[nodiscard]] std::optional<Pem> pem(const std::string& store, const std::string& inline_name) const;

  const Properties& given_;
  std::vector<std::string> prefixes_;
};

[[nodiscard]] std::shared_ptr<const TlsContext> make_tls_context(const TlsOptions& options);

}  // namespace understudy
