#include "tools/scenario/program.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "runtime/runtime.hpp"
#include "tools/commands/condition_arguments.hpp"

namespace understudy::scenario {
namespace {

using Words = std::vector<std::string>;

bool is_option(const std::string& word, std::string_view name) { return word.substr(0, word.find('=')) == name; }

void refuse_options(const Words& words, std::initializer_list<std::string_view> names) {
  for (const auto name : names) {
    if (std::ranges::none_of(words, [name](const std::string& word) { return is_option(word, name); })) continue;
    throw std::invalid_argument(fmt::format("this cluster is private and temporary, so leave out {}", name));
  }
}

// So that a scenario runs from any directory.
void anchor_files(Words& words, const Options& options, const std::string& directory) {
  for (const auto& option : options.all()) {
    if (directory.empty() || !option.placeholder.starts_with("FILE")) continue;
    for (auto word = words.begin(); word != words.end(); ++word) {
      if (!is_option(*word, option.name)) continue;
      const auto start = word->find('=') + 1;
      if (start == 0 && ++word == words.end()) break;
      if (word->find_first_of("/{", start) != start) word->insert(start, directory + "/");
    }
  }
}

std::optional<StepEntry> find_step(const Words& words) {
  for (const auto& entry : step_list()) {
    if (entry.name == words[0] || (words.size() > 1 && entry.name == words[0] + " " + words[1])) return entry;
  }
  return std::nullopt;
}

[[noreturn]] void refuse_command(const std::string& name) {
  std::vector<std::string_view> names{"expect", "join", "eventually"};
  for (const auto& entry : step_list()) names.push_back(entry.name);
  for (const auto& entry : command_list()) names.push_back(entry.name);
  auto hint = suggestion(name, names);
  if (name == "understudy") hint = "; leave out the program's name";
  if (name.find('=') != std::string::npos) hint = "; to name a line, put spaces around the =";
  throw std::invalid_argument(fmt::format("unknown command {}{}", quote(name), hint));
}

// The words of the `wait` that looks just once.
Words condition_as_wait(Words words) {
  std::vector<std::string_view> kinds;
  for (const auto& entry : step_list()) {
    if (entry.name.starts_with("expect ")) kinds.push_back(split_words(entry.name).back());
  }
  const auto known = "a condition of `wait`, or one of " + join(kinds, ", ");
  if (words.size() < 2) throw std::invalid_argument("expect needs " + known);
  if (std::ranges::count(condition_names(), words[1]) == 0) {
    std::ranges::copy(condition_names(), std::back_inserter(kinds));
    throw std::invalid_argument(fmt::format("{} is not {}{}", quote(words[1]), known, suggestion(words[1], kinds)));
  }
  if (std::ranges::any_of(words, [](const std::string& word) { return is_option(word, "--timeout"); })) {
    throw std::invalid_argument("expect looks once; to wait, use `wait`");
  }
  words[0] = "wait";
  words.insert(words.end(), {"--timeout", "0s"});
  return words;
}

// A command checks its usage before it first calls the cluster, so one that gets this far has passed.
struct ReachedCluster {};

class NoCluster final : public ControlClient {
 public:
  Task<ControlResponse> call(Script& /*script*/, ControlRequest /*request*/, Duration /*patience*/) override {
    throw ReachedCluster{};
  }
};

class Checker {
 public:
  explicit Checker(Program& program) : program_(program) {}

  Task<> check_all(Script& script) {
    for (std::size_t index = 0; index < program_.instructions.size(); ++index) {
      const auto number = program_.instructions[index].number;
      try {
        auto action = check(index);
        if (!action.command) continue;
        CapturedOutput output;
        NoCluster control;
        CommandContext context{script, output, control, false};
        co_await action.command->run(context);
      } catch (const ReachedCluster&) {
        continue;
      } catch (const std::exception& error) {
        throw LineError(number, error.what());
      }
    }
  }

 private:
  struct Named {
    Instruction* line = nullptr;
    bool running = false;
  };

  Action check(std::size_t index) {
    auto& line = program_.instructions[index];
    const auto words = line.expand([this](const std::string& reference) { return stand_in(reference); });
    if (words[0] == "up") throw std::invalid_argument("`up` can only be the first command");
    auto action = parse_action(words, program_.directory);
    line.is_expectation = words[0] == "expect";
    if (const auto step = find_step(words); step && step->reads_last) judge(line, words[1], index);
    if (line.is_expectation && !line.name.empty()) throw std::invalid_argument("an `expect` gives nothing to name");
    if (!line.is_expectation) {
      last_ = index;
      judged_ = line.background ? nullptr : &line;
    }
    if (words[0] == "join") check_join(line, words);
    if (!line.name.empty()) {
      line.wants_json = true;
      if (names_[line.name].running) throw std::invalid_argument(quote(line.name) + " still names a running line");
      names_[line.name] = {&line, line.background};
    }
    return action;
  }

  void judge(const Instruction& line, const std::string& kind, std::size_t index) {
    if (judged_ == nullptr) {
      throw std::invalid_argument(
          fmt::format("`expect {}` must follow a command; for one in the background, its `join NAME`", kind));
    }
    if (line.repeats || line.background) {
      throw std::invalid_argument("`eventually` and & belong on the command that this line is about");
    }
    auto& command = program_.instructions[last_];
    if (index == last_ + command.judges + 1) ++command.judges;
    if (kind == "field") judged_->wants_json = true;
    if (kind == "error" && judged_->must == Line::Must::succeed) judged_->must = Line::Must::finish;
  }

  void check_join(Instruction& line, const Words& words) {
    if (words.size() > 2 || line.background || line.repeats || line.must != Line::Must::succeed || !line.name.empty()) {
      throw std::invalid_argument("write just `join`, or `join NAME`");
    }
    // The line that it waits for says whether it may fail.
    line.must = Line::Must::finish;
    judged_ = nullptr;
    if (words.size() == 1) {
      for (auto& entry : names_) entry.second.running = false;
      return;
    }
    auto& named = find_name(words[1]);
    if (!named.line->background) throw std::invalid_argument(quote(words[1]) + " does not run in the background");
    named.running = false;
    judged_ = named.line;
  }

  Named& find_name(const std::string& name) {
    if (names_.contains(name)) return names_.at(name);
    std::vector<std::string_view> known;
    known.reserve(names_.size());
    for (const auto& entry : names_) known.push_back(entry.first);
    const auto hint = suggestion(name, known);
    throw std::invalid_argument(
        fmt::format("no earlier line is named {}{}", quote(name),
                    hint.empty() ? "; name one with `" + printable(name) + " = COMMAND`" : hint));
  }

  // The real value is known only in a run.
  std::string stand_in(const std::string& reference) {
    const auto name = reference.substr(0, reference.find('.'));
    const auto& named = find_name(name);
    if (named.running) throw std::invalid_argument(fmt::format("{0} may still be running; add `join {0}` first", name));
    if (name == reference && named.line->words.front().front().text != "fault") {
      throw std::invalid_argument(fmt::format("${0} is not a fault; name one of its fields, as ${0}.FIELD", name));
    }
    return reference.ends_with("topic_id") ? Uuid().text() : "1";
  }

  Program& program_;
  std::map<std::string, Named> names_;
  std::size_t last_ = 0;           // The last line that is not an `expect`.
  Instruction* judged_ = nullptr;  // The command whose result that line leaves.
};

void plan_cluster(Program& program, std::optional<Mode> mode) {
  const auto& line = program.up;
  if (line.background || line.repeats || line.must != Line::Must::succeed || !line.name.empty()) {
    throw std::invalid_argument("`up` takes only its options");
  }
  auto words = line.expand([](const std::string& reference) -> std::string {
    throw std::invalid_argument(fmt::format("${} has no value before the cluster starts", reference));
  });
  words.erase(words.begin());
  program.cluster = plan_own_cluster(std::move(words), program.directory, mode);
}

}  // namespace

OwnCluster plan_own_cluster(Words words, const std::string& directory, std::optional<Mode> mode) {
  refuse_options(words, {"--data", "--detach", "--listen", "--advertise", "--control-port", "--exit-on-stdin-close"});
  OwnCluster cluster;
  auto& arguments = cluster.arguments;
  arguments.mode = mode;
  Options options;
  arguments.describe(options);
  bool implied = false;
  options.flag("--ephemeral", implied, "It always is");
  anchor_files(words, options, directory);
  parse_options(options, words);
  arguments.port = 0;
  arguments.zookeeper_port.reset();
  const auto& named = arguments.named_brokers;
  if (!named.empty() && arguments.broker_count.value_or(std::ssize(named)) != std::ssize(named)) {
    throw std::invalid_argument("give --brokers or --broker, not both");
  }
  // The caller's environment must not change what a scenario shows.
  const char* const no_variables = nullptr;
  CapturedOutput output;
  const auto shape = new_shape(named, arguments.broker_count);
  cluster.spec = arguments.plan(shape, arguments.voters(shape), &no_variables, output);
  cluster.notes = output.result.error;
  return cluster;
}

Action parse_action(Words words, const std::string& directory) {
  if (words[0] == "join") return {};
  Options options;
  if (const auto entry = find_step(words)) {
    auto step = entry->make();
    step->describe(options);
    parse_options(options, {words.begin() + std::ssize(split_words(entry->name)), words.end()});
    step->check();
    return {.step = std::move(step)};
  }
  if (words[0] == "expect") words = condition_as_wait(std::move(words));
  const auto commands = command_list();
  const auto entry = std::ranges::find(commands, words[0], &CommandEntry::name);
  if (entry == commands.end()) refuse_command(words[0]);
  const auto sample = entry->make();
  if (dynamic_cast<ScriptCommand*>(sample.get()) == nullptr || words[0] == "down") {
    throw std::invalid_argument(fmt::format("`{}` cannot run inside a scenario", words[0]));
  }
  refuse_options(words, {"--bootstrap-server", "--control"});
  sample->describe(options);
  anchor_files(words, options, directory);
  CapturedOutput help;
  auto command = parse_command(words, help);
  if (!command) throw std::invalid_argument("--help does nothing in a scenario");
  return {.command = std::unique_ptr<ScriptCommand>(static_cast<ScriptCommand*>(command.release()))};
}

Program check_program(std::string_view text, const std::string& directory, std::optional<Mode> mode) {
  Program program{.directory = directory, .up = {.text = "up", .words = {{{"up"}}}}};
  const auto lines = read_lines(text);
  if (lines.empty()) throw LineError(1, "there is no command in it");
  for (const auto& line : lines) {
    if (&line == &lines.front() && line.words.front().front().text == "up") {
      program.up = line;
    } else {
      program.instructions.push_back({line});
    }
  }
  try {
    plan_cluster(program, mode);
  } catch (const std::exception& error) {
    throw LineError(program.up.number, error.what());
  }
  Checker checker(program);
  const auto runtime = make_simulated_runtime({});
  runtime->start_node(operator_node, Role::script,
                      script_factory([&checker](Script& script) { return checker.check_all(script); }));
  runtime->run();
  return program;
}

}  // namespace understudy::scenario
