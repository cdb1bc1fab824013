// `understudy init`: the files for a cluster on real hosts.
#include <algorithm>
#include <random>

#include "runtime/random.hpp"
#include "runtime/security/crypto.hpp"
#include "runtime/settings/sources.hpp"
#include "tools/commands/certificates.hpp"
#include "tools/commands/local_security.hpp"
#include "tools/commands/private_file.hpp"
#include "tools/commands/up_arguments.hpp"
#include "tools/control/json.hpp"
#include "tools/node/commands.hpp"
#include "tools/node/node_config.hpp"

namespace understudy {
namespace {

namespace fs = std::filesystem;

constexpr std::int32_t client_port = 9092;
constexpr std::int32_t link_port = 9093;

constexpr const char* systemd_unit = R"([Unit]
Description=understudy node
Wants=network-online.target
After=network-online.target

[Service]
DynamicUser=yes
StateDirectory=understudy
LoadCredential=node.properties:/etc/understudy/node.properties
LoadCredential=authority.pem:/etc/understudy/authority.pem
LoadCredential=node.pem:/etc/understudy/node.pem
LoadCredential=node.key:/etc/understudy/node.key
LoadCredential=control.token:/etc/understudy/control.token
ExecStart=/usr/local/bin/understudy node --config %d/node.properties
Restart=on-failure
RestartSec=2
LimitNOFILE=65536

[Install]
WantedBy=multi-user.target
)";

class Init final : public Command {
 public:
  void describe(Options& options) override {
    options.add({"--hosts", "A,B,C", "The hosts, as the others and the clients reach them", true, false,
                 [this](const std::string& text) { take_hosts(text); }});
    options.value("--out", "DIR", out_, "A new or empty directory; it gets a folder for each host").required = true;
    options.value("--zookeeper", "HOST:PORT,...[/CHROOT]", zookeeper_,
                  "Keep the metadata in this ensemble (default: in a KRaft quorum on the first three hosts)");
    options.value("--data", "DIR", data_,
                  "Where each host keeps its data (default: /var/lib/understudy, as systemd needs)");
  }

  ExitStatus run_alone(Output& output) override {
    if (std::error_code absent; fs::exists(out_, absent) && (!fs::is_directory(out_) || !fs::is_empty(out_))) {
      throw std::runtime_error(quote(out_) + " is not empty, and new certificates would not match a running cluster's");
    }
    std::random_device entropy;
    const auto cluster_id = Random(std::uint64_t{entropy()} << 32 | entropy()).uuid().text();
    std::vector<Properties> nodes;
    for (std::size_t index = 0; index < hosts_.size(); ++index) {
      std::ignore = read_node_config(nodes.emplace_back(settings_of(index, cluster_id)), {});
    }
    // Its key is not kept, so it can never sign another.
    const auto authority = make_authority("understudy " + cluster_id);
    const auto token = new_secret();
    Json folders;
    for (std::size_t index = 0; index < hosts_.size(); ++index) {
      const auto folder = fs::path(out_) / hosts_[index];
      fs::create_directories(folder);
      fs::permissions(folder, fs::perms::owner_all);
      const auto node = make_certificate(authority, hosts_[index], {hosts_[index]});
      write_private_file(folder / "node.properties", properties_text(nodes[index]));
      write_private_file(folder / "authority.pem", authority.certificate);
      write_private_file(folder / "node.pem", node.certificate);
      write_private_file(folder / "node.key", node.key);
      write_private_file(folder / token_file, token + '\n');
      write_private_file(folder / "understudy.service", systemd_unit);
      folders[hosts_[index]] = folder.string();
    }
    if (json) {
      output.line("{}", json_text({{"cluster_id", cluster_id}, {"hosts", folders}}));
    } else {
      output.line(
          "Wrote a folder for each host in {}. Copy each to its host, and there run:\n"
          "  understudy node --config FOLDER/node.properties\n"
          "For systemd, copy it to /etc/understudy and the program to /usr/local/bin, and run:\n"
          "  systemctl enable --now /etc/understudy/understudy.service\n"
          "Nodes talk on port {} with mutual TLS. Clients use port {}, which is open until you set TLS or SASL for "
          "it.\n"
          "Commands need the token: export UNDERSTUDY_TOKEN=$(cat FOLDER/control.token)",
          printable(out_), link_port, client_port);
    }
    return ExitStatus::done;
  }

 private:
  void take_hosts(const std::string& text) {
    for (const auto name : split(text, ',')) {
      if (std::ranges::count(name, ':') == 1) {
        throw std::invalid_argument(quote(name) + " has a port; to change ports, edit the files that this writes");
      }
      auto host = parse_host(trim(name));
      if (host.find_first_not_of('.') == std::string::npos) throw std::invalid_argument(quote(host) + " is not a host");
      if (std::ranges::count(hosts_, host) > 0) throw std::invalid_argument(host + " is named twice");
      hosts_.push_back(std::move(host));
    }
  }

  [[nodiscard]] Properties settings_of(std::size_t index, const std::string& cluster_id) const {
    const auto& host = hosts_[index];
    const NodeId id{static_cast<std::int32_t>(index + 1)};
    Properties settings{{"cluster.id", cluster_id},
                        {"cluster.brokers", std::to_string(hosts_.size())},
                        {"node.id", std::to_string(raw(id))},
                        {"process.roles", "broker"},
                        {"listeners", "PLAINTEXT://" + Endpoint{host, client_port}.text()},
                        {"link.address", Endpoint{host, link_port}.text()},
                        {"link.tls.authority.file", "authority.pem"},
                        {"link.tls.certificate.file", "node.pem"},
                        {"link.tls.key.file", "node.key"},
                        {"control.token.file", token_file},
                        {"data.dir", data_}};
    if (zookeeper_) {
      settings["zookeeper.connect"] = *zookeeper_;
      return settings;
    }
    std::vector<NodeId> brokers;
    while (brokers.size() < hosts_.size()) brokers.push_back(NodeId{static_cast<std::int32_t>(brokers.size() + 1)});
    std::map<NodeId, Endpoint> voters;
    for (const auto voter : choose_voters(brokers, true)) {
      voters[voter] = {hosts_.at(static_cast<std::size_t>(raw(voter) - 1)), link_port};
    }
    settings["controller.quorum.voters"] = voters_setting(voters);
    settings["controller.quorum.combined"] = "true";
    if (voters.contains(id)) settings["process.roles"] = "broker,controller";
    return settings;
  }

  std::vector<std::string> hosts_;
  std::string out_;
  std::optional<std::string> zookeeper_;
  std::string data_ = "/var/lib/understudy";
};

}  // namespace

CommandEntry init_command() {
  return {"init", "Write the configuration, certificates and systemd unit for each host of a distributed cluster",
          "Examples:\n"
          "  understudy init --hosts kafka-a,kafka-b,kafka-c --out hosts\n"
          "  understudy init --hosts 10.0.0.1,10.0.0.2,10.0.0.3 --zookeeper zk:2181/understudy --out hosts",
          make_command<Init>};
}

}  // namespace understudy
