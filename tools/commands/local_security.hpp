// `up --tls`, `--user`, `--acls` and `--token`: a secured cluster with nothing to prepare.
#pragma once

#include <filesystem>

#include "actors/cluster/cluster.hpp"
#include "runtime/security/scoped_settings.hpp"
#include "tools/commands/certificates.hpp"
#include "tools/commands/options.hpp"

namespace understudy {

// In the data directory.
inline constexpr const char* client_settings_file = "client.properties";
inline constexpr const char* token_file = "control.token";

// Call its functions in the order in which they stand. They throw as a command does.
class LocalSecurity {
 public:
  void describe(Options& options);
  [[nodiscard]] bool is_asked_for() const { return tls_ || acls_ || !users_.empty() || given_token(); }

  // Adds the broker settings that the options stand for, where `given` has none of its own.
  void add_settings(Properties& given, const std::filesystem::path& directory, std::vector<std::string> hosts);
  // Chooses the token, and gives the cluster the login for its own commands.
  void settle(ClusterSpec& spec);
  // For the control API. Empty if it needs none.
  [[nodiscard]] const std::string& token() const { return token_; }
  [[nodiscard]] std::optional<std::string> given_token() const;
  // Writes the files that clients need, and removes those of an earlier start that no longer hold.
  void write_files(const std::filesystem::path& directory) const;

  [[nodiscard]] bool has_client_settings() const { return has_login_; }
  [[nodiscard]] bool has_token_file() const { return !token_.empty() && !given_token(); }
  // For Java clients and then for librdkafka, with a placeholder for the password.
  [[nodiscard]] std::string settings_to_paste(const std::filesystem::path& directory) const;

 private:
  [[nodiscard]] Properties java_settings(const std::filesystem::path& directory, const std::string& password) const;
  [[nodiscard]] Properties librdkafka_settings(const std::filesystem::path& directory,
                                               const std::string& password) const;
  [[nodiscard]] std::string first_password() const { return users_.empty() ? "" : users_.front().second; }

  bool tls_ = false;
  bool acls_ = false;
  std::vector<std::pair<std::string, std::string>> users_;
  std::optional<std::string> token_option_;

  KeyPair authority_;
  KeyPair client_;
  SecurityProtocol protocol_;  // Of the first listener.
  std::string bootstrap_;
  std::string mechanism_;
  bool has_login_ = false;
  std::string token_;
};

}  // namespace understudy
