// The only file that includes CLI11, which is slow to compile.
#include <CLI/CLI.hpp>
#include <algorithm>

#include "actors/cluster/fault_options.hpp"
#include "tools/commands/command.hpp"

namespace understudy {
namespace {

CLI::Option* declare(CLI::App& app, const Option& option) {
  if (option.placeholder.empty()) return app.add_flag(option.name, option.help)->disable_flag_override();
  auto* declared = app.add_option(option.name, CLI::callback_t(), option.help);
  declared->type_name(option.placeholder)->required(option.required);
  declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  if (option.repeats && declared->get_positional()) declared->expected(1, -1)->allow_extra_args();
  return declared;
}

[[noreturn]] void refuse_extra(const std::string& word, const Options& options) {
  if (!word.starts_with('-')) throw std::invalid_argument("unexpected argument " + quote(word));
  std::vector<std::string_view> names;
  for (const auto& option : options.all()) {
    std::ranges::copy(split(option.name, ','), std::back_inserter(names));
  }
  const auto name = word.substr(0, word.find('='));
  throw std::invalid_argument("unknown option " + quote(name) + suggestion(name, names));
}

void take_values(const Option& option, const CLI::Option& parsed) {
  if (option.placeholder.empty()) {
    if (parsed.count() > 0) option.take("");
    return;
  }
  if (parsed.count() > 1 && !option.repeats) throw std::invalid_argument(parsed.get_name() + " is given twice");
  try {
    for (const auto& value : parsed.results()) option.take(value);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(parsed.get_name() + ": " + error.what());
  }
}

// The only positional argument, if it is an optional list.
const Option* trailing_list(const Options& options) {
  const auto is_positional = [](const Option& option) { return !option.name.starts_with('-'); };
  if (std::ranges::count_if(options.all(), is_positional) != 1) return nullptr;
  const auto& only = *std::ranges::find_if(options.all(), is_positional);
  return only.repeats && !only.required ? &only : nullptr;
}

// Gives false if the words ask for help.
bool parse_into(CLI::App& app, const Options& options, std::span<const std::string> words) {
  // CLI11 would read [a,b] as two values, so a list that is all that can follow "--" takes those words as they are.
  const auto* list = trailing_list(options);
  const auto dashes = list != nullptr ? std::ranges::find(words, "--") : words.end();
  const std::span verbatim(dashes == words.end() ? dashes : dashes + 1, words.end());
  words = {words.begin(), dashes};

  std::vector<const CLI::Option*> declared;
  for (const auto& option : options.all()) declared.push_back(declare(app, option));
  app.allow_extras();
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    return false;
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument(printable(error.what()));
  }
  for (const auto& extra : app.remaining()) {
    if (extra != "--") refuse_extra(extra, options);
  }
  for (std::size_t index = 0; index < declared.size(); ++index) take_values(options.all()[index], *declared[index]);
  for (const auto& word : verbatim) list->take(word);
  return true;
}

void write_overview(Output& output) {
  output.line("A Kafka cluster in one process.\n\nUsage: understudy COMMAND [OPTIONS]\n\nCommands:");
  for (const auto& entry : command_list()) output.line("  {:<12}{}", entry.name, entry.summary);
  output.line(
      "\nExamples:\n"
      "  understudy up --topic orders:3\n"
      "  understudy fault kill leader:orders-0 --for 5s\n"
      "  understudy wait healthy\n\n"
      "`understudy COMMAND --help` describes a command. Exit status: 0 done, 1 failed or timed out, 2 wrong usage.");
}

CommandEntry find_command(const std::string& name) {
  std::vector<std::string_view> names;
  for (const auto& entry : command_list()) {
    if (entry.name == name) return entry;
    names.push_back(entry.name);
  }
  const bool is_fault = std::ranges::count(fault_kinds(), name, &FaultKindInfo::name) > 0;
  const auto hint =
      is_fault
          ? fmt::format("; it is a fault, as in `fault {} TARGET`, and `up` and `down` start and stop a cluster", name)
          : suggestion(name, names);
  throw std::invalid_argument(fmt::format("unknown command {}{}", quote(name),
                                          hint.empty() ? "; the commands are " + join(names, ", ") : hint));
}

}  // namespace

Options options_of(Command& command) {
  Options options;
  command.describe(options);
  if (auto* script = dynamic_cast<ScriptCommand*>(&command)) {
    options.value(
        "--control", "URL", script->control_url,
        fmt::format("The cluster's control API (default: UNDERSTUDY_CONTROL, or port {})", default_control_port));
    options.value("--token", "TOKEN", script->token,
                  "What the control API demands, if anything (default: UNDERSTUDY_TOKEN)");
  }
  options.flag("--json", command.json, "Print JSON");
  return options;
}

void parse_options(const Options& options, const std::vector<std::string>& words) {
  CLI::App app;
  app.set_help_flag();
  parse_into(app, options, words);
}

std::unique_ptr<Command> parse_command(const std::vector<std::string>& words, Output& output) {
  if (words.empty()) throw std::invalid_argument("name a command, such as `understudy up`; --help lists them");
  if (words[0] == "--version") {
    output.line("understudy {}", UNDERSTUDY_VERSION);
    return nullptr;
  }
  if (words[0] == "help" || words[0] == "--help" || words[0] == "-h") {
    if (words.size() > 1) return parse_command({words[1], "--help"}, output);
    write_overview(output);
    return nullptr;
  }

  const auto entry = find_command(words[0]);
  auto command = entry.make();
  const auto options = options_of(*command);
  CLI::App app(std::string(entry.summary) + ".\n", "understudy " + words[0]);
  app.footer(std::string(entry.examples));
  if (parse_into(app, options, std::span(words).subspan(1))) return command;
  output.write(app.help());
  return nullptr;
}

}  // namespace understudy
