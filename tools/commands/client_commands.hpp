// The commands that speak Kafka's protocol, to understudy or to any other Kafka.
#pragma once

#include <algorithm>

#include "tools/client/client.hpp"
#include "tools/commands/command.hpp"

namespace understudy {

// From the control API. Throws std::runtime_error if there is no such broker.
Task<Endpoint> find_broker(CommandContext& context, NodeId broker);

class ClientCommand : public ScriptCommand {
 public:
  void describe(Options& options) override {
    options.value("--bootstrap-server", "HOST:PORT,...", bootstrap_servers_,
                  "The brokers to connect to, instead of those that the control API names");
    options.value("--command-config", "FILE", command_config_,
                  "A Java client's settings for TLS and SASL (default: UNDERSTUDY_COMMAND_CONFIG)");
  }

  ExitStatus run_alone(Output& output) override;

 protected:
  Task<client::ClientOptions> client_options(CommandContext& context, Duration timeout) {
    client::ClientOptions options;
    options.bootstrap = co_await find_brokers(context, bootstrap_servers_);
    options.login = read_command_config();
    options.request_timeout = std::clamp<Duration>(timeout, 1s, options.request_timeout);
    co_return options;
  }

  // Starts from that one broker if the control API can name it, since the others may have forgotten it or be stuck.
  Task<client::ClientOptions> client_options(CommandContext& context, Duration timeout, NodeId broker) {
    auto options = co_await client_options(context, timeout);
    if (broker == no_node || !bootstrap_servers_.empty()) co_return options;
    auto endpoint = co_await find_broker(context, broker);
    options.bootstrap.assign(1, endpoint);
    options.brokers[broker] = std::move(endpoint);
    co_return options;
  }

  static void refuse_if(bool wrong_usage, const char* message) {
    if (wrong_usage) throw std::invalid_argument(message);
  }

  // Throws client::ClientError unless the topic has the partition.
  static void check_partition(const std::string& name, const client::TopicMetadata& topic, std::int32_t index) {
    if (index < std::ssize(topic.leaders)) return;
    throw client::ClientError(
        fmt::format("topic {} has no partition {}; its last is {}", quote(name), index, topic.leaders.size() - 1));
  }

 private:
  [[nodiscard]] Login read_command_config() const;

  std::string bootstrap_servers_;
  std::string command_config_;
};

[[nodiscard]] CommandEntry topics_command();
[[nodiscard]] CommandEntry configs_command();
[[nodiscard]] CommandEntry groups_command();
[[nodiscard]] CommandEntry elect_command();
[[nodiscard]] CommandEntry reassign_command();
[[nodiscard]] CommandEntry produce_command();
[[nodiscard]] CommandEntry consume_command();

}  // namespace understudy
