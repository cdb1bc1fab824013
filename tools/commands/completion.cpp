#include "tools/commands/completion.hpp"

namespace understudy {
namespace {

std::vector<std::string> long_options(const CommandEntry& entry) {
  const auto command = entry.make();
  const auto options = options_of(*command);
  std::vector<std::string> names = {"--help"};
  for (const auto& option : options.all()) {
    for (const auto name : split(option.name, ',')) {
      if (name.starts_with("--")) names.emplace_back(name);
    }
  }
  return names;
}

// A case for each word that one of a fixed list follows.
void write_choices(const CommandEntry& entry, Output& output) {
  const auto command = entry.make();
  const auto options = options_of(*command);
  for (const auto& option : options.all()) {
    const auto choices = split(option.choices.empty() ? option.placeholder : option.choices, '|');
    if (choices.size() < 2) continue;
    const auto before = option.name.starts_with('-') ? std::string_view(option.name) : entry.name;
    output.line("    '{} {}') words='{}' ;;", entry.name, before, join(choices, " "));
  }
}

void write_bash_completion(Output& output) {
  std::vector<std::string_view> commands;
  output.line("_understudy() {{\n  local words='' word=${{COMP_WORDS[COMP_CWORD]}}");
  output.line("  case \"${{COMP_WORDS[1]}} ${{COMP_WORDS[COMP_CWORD - 1]}}\" in");
  for (const auto& entry : command_list()) write_choices(entry, output);
  output.line("  esac\n  [[ $word == -* ]] && case ${{COMP_WORDS[1]}} in");
  for (const auto& entry : command_list()) {
    commands.push_back(entry.name);
    output.line("    {}) words='{}' ;;", entry.name, join(long_options(entry), " "));
  }
  output.line("  esac\n  ((COMP_CWORD == 1)) && words='{} --help --version'", join(commands, " "));
  output.line("  COMPREPLY=($(compgen -W \"$words\" -- \"$word\"))\n}}\ncomplete -o default -F _understudy understudy");
}

void write_fish_completion(Output& output) {
  for (const auto& entry : command_list()) {
    output.line("complete -c understudy -n __fish_use_subcommand -f -a {}", entry.name);
    for (const auto& name : long_options(entry)) {
      output.line("complete -c understudy -n '__fish_seen_subcommand_from {}' -l {}", entry.name, name.substr(2));
    }
  }
}

class Completion final : public Command {
 public:
  void describe(Options& options) override {
    options.value("shell", "bash|zsh|fish", shell_, "The shell that will read it").required = true;
  }

  ExitStatus run_alone(Output& output) override {
    if (json) throw std::invalid_argument("a completion script has no JSON form");
    if (shell_ == "fish") {
      write_fish_completion(output);
    } else if (shell_ == "bash" || shell_ == "zsh") {
      if (shell_ == "zsh") output.line("autoload -U +X bashcompinit && bashcompinit");
      write_bash_completion(output);
    } else {
      throw std::invalid_argument(quote(shell_) + " is not one of bash, zsh, fish");
    }
    return ExitStatus::done;
  }

 private:
  std::string shell_;
};

}  // namespace

CommandEntry completion_command() {
  return {"completion", "Print a script that completes commands and options in a shell",
          "Examples:\n"
          "  source <(understudy completion bash)\n"
          "  understudy completion fish | source",
          make_command<Completion>};
}

}  // namespace understudy
