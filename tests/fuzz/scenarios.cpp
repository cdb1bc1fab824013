// The files that people type: scenarios, properties with their security settings, and topics' descriptions.
#include <filesystem>
#include <set>

#include "runtime/security/listeners.hpp"
#include "runtime/settings/sources.hpp"
#include "runtime/sort_unique.hpp"
#include "tests/fuzz/targets.hpp"
#include "tools/commands/described_cluster.hpp"
#include "tools/node/node_config.hpp"
#include "tools/scenario/program.hpp"

namespace understudy::fuzz {
namespace {

enum Typed : std::uint8_t { scenario_file, broker_file, node_file, description, typed_count };

void run_scenarios(std::string_view input) {
  const auto kind = take_choice(input) % typed_count;
  if (kind == scenario_file) {
    return allowing<scenario::LineError>([&] { std::ignore = scenario::check_program(input, "/nonexistent", {}); });
  }
  allowing<std::invalid_argument>([&] {
    if (kind == description) return void(parse_described_cluster(input));
    const auto given = parse_properties(input);
    kind == node_file ? void(read_node_config(given, "/nonexistent"))
                      : void(std::pair(make_settings(Profile::fast, 3, given), read_security(given)));
  });
}

Seeds scenario_seeds() {
  Seeds seeds{
      char{broker_file} +
          std::string("listeners=A://:1,B://[::1]:2\r\nlistener.security.protocol.map=A:SASL_PLAINTEXT,B:PLAINTEXT\n"
                      "sasl.enabled.mechanisms=PLAIN,OAUTHBEARER\nsuper.users=User:\\u00e9;\nlog.retention.hours : 1\n"
                      "listener.name.a.plain.sasl.jaas.config=M required \\\n user_a=\"b\";\nlog.dirs=/a,/b\n"
                      "authorizer.class.name=kafka.security.authorizer.AclAuthorizer\n"),
      char{description} + std::string("Topic: a\tPartitionCount: 1\tReplicationFactor: 2\tConfigs: retention.ms=1\n"
                                      "\tTopic: a\tPartition: 0\tLeader: 1\tReplicas: 1,2\tIsr: 1\n")};
  std::set<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(UNDERSTUDY_SOURCE_DIR "/configs"))
    files.insert(entry);
  for (const auto& file : files) {
    if (file.extension() == ".properties") seeds.push_back(char{node_file} + read_text_file(file, 1));
    if (file.extension() != ".scenario") continue;
    // A line at a time, since a whole file takes long to check.
    const auto text = read_text_file(file, 1);
    for (const auto line : split(text, '\n')) {
      if (!line.starts_with('#')) seeds.push_back(char{scenario_file} + std::string(line));
    }
  }
  sort_unique(seeds);
  return seeds;
}

}  // namespace

const Target scenarios{"scenarios", run_scenarios, scenario_seeds};

}  // namespace understudy::fuzz
