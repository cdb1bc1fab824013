// `elect`, with the flags and the layout of kafka-leader-election.
#include "tools/commands/client_commands.hpp"
#include "tools/commands/partition_files.hpp"
#include "tools/control/json.hpp"

namespace understudy {
namespace {

using client::ElectionType;

ElectionType parse_election_type(const std::string& text) {
  if (lower_case(text) == "preferred") return ElectionType::preferred;
  if (lower_case(text) == "unclean") return ElectionType::unclean;
  throw std::invalid_argument(quote(text) + " is neither preferred nor unclean");
}

// Kafka's tool prints the Java exception, and operators' scripts look for its name.
std::string exception_text(const Failure& failure) {
  std::string name;
  const auto words = error_name(failure.code);
  for (const auto word : split(words, '_')) name += word.front() + lower_case(word.substr(1));
  if (!name.ends_with("Exception")) name += "Exception";
  return fmt::format("org.apache.kafka.common.errors.{}{}{}", name, failure.message.empty() ? "" : ": ",
                     printable(failure.message));
}

class Elect final : public ClientCommand {
 public:
  void describe(Options& options) override {
    ClientCommand::describe(options);
    options.add({"--election-type", "preferred|unclean",
                 "The first replica if it is in sync; or, where there is no leader, any live replica", true, false,
                 [this](const std::string& text) { type_ = parse_election_type(text); }});
    options.value("--topic", "NAME", topic_, "With --partition: the one partition");
    options.number("--partition", partition_, 0, INT32_MAX, "With --topic");
    options.flag("--all-topic-partitions", all_, "Every partition that needs the election");
    options.value("--path-to-json-file", "FILE|JSON", file_,
                  R"(The partitions: {"partitions":[{"topic":"orders","partition":0}]})");
    options.value("--timeout", "DURATION", timeout_, "How long to keep trying (default 30s)");
  }

  Task<ExitStatus> run(CommandContext& context) override {
    refuse_if(std::ranges::count(std::array{topic_.has_value(), all_, file_.has_value()}, true) != 1,
              "give exactly one of --topic, --all-topic-partitions and --path-to-json-file");
    refuse_if(topic_.has_value() != partition_.has_value(), "--topic and --partition go together");
    const auto file = file_ ? read_election_file(*file_) : PartitionFile();
    auto options = co_await client_options(context, timeout_);
    client::Client client(context.script, std::move(options));
    const auto deadline = context.script.now() + timeout_;
    if (file_) co_await look_up(client, file, deadline);

    std::optional<std::set<client::TopicPartition>> partitions;
    if (!all_) {
      auto& named = partitions.emplace();
      if (topic_) named.insert({*topic_, partition_.value_or(0)});
      for (const auto& entry : file.entries) named.insert(entry.partition);
    }
    const auto outcomes = co_await elect_leaders(client, type_, std::move(partitions), deadline);
    report(outcomes, context.output);
    co_return ExitStatus::done;
  }

 private:
  void report(const client::PartitionOutcomes& outcomes, Output& output) const {
    const auto* type = type_ == ElectionType::preferred ? "PREFERRED" : "UNCLEAN";
    std::vector<std::string> elected;
    std::vector<std::string> not_needed;
    auto failed = Json::array();
    std::string errors;
    for (const auto& [partition, failure] : outcomes) {
      const auto name = printable(partition.text());
      if (!failure || failure.code == ErrorCode::election_not_needed) {
        (failure ? not_needed : elected).push_back(name);
        continue;
      }
      failed.push_back({{"partition", name}, {"error", error_name(failure.code)}, {"message", failure.message}});
      errors += fmt::format("Error completing leader election ({}) for partition: {}: {}\n", type, name,
                            exception_text(failure));
    }
    if (json) {
      output.line("{}", json_text({{"elected", elected}, {"not_needed", not_needed}, {"failed", failed}}));
    } else {
      if (!elected.empty()) {
        output.line("Successfully completed leader election ({}) for partitions {}", type, join(elected, ", "));
      }
      if (!not_needed.empty()) output.line("Valid replica already elected for partitions {}", join(not_needed, ", "));
      output.write(errors);
    }
    if (!failed.empty()) throw client::ClientError(fmt::format("{} replica(s) could not be elected", failed.size()));
  }

  ElectionType type_ = ElectionType::preferred;
  std::optional<std::string> topic_;
  std::optional<std::int32_t> partition_;
  bool all_ = false;
  std::optional<std::string> file_;
  Duration timeout_ = 30s;
};

}  // namespace

CommandEntry elect_command() {
  return {"elect", "Hold a preferred or an unclean leader election",
          "Examples:\n"
          "  understudy elect --election-type preferred --all-topic-partitions\n"
          "  understudy elect --election-type unclean --topic orders --partition 0",
          make_command<Elect>};
}

}  // namespace understudy
