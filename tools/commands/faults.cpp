// The commands that break a cluster and mend it: fault, faults and heal.
#include <algorithm>
#include <ranges>

#include "actors/cluster/fault_options.hpp"
#include "tools/commands/cluster_commands.hpp"
#include "tools/commands/control_call.hpp"
#include "tools/control/fault_routes.hpp"

namespace understudy {
namespace {

// For a target that does not spell its nodes out.
std::string hit_text(const AppliedFault& applied) {
  const auto kind = applied.fault.target.kind;
  if (kind != Target::Kind::all && kind != Target::Kind::rack && applied.fault.target.given()) return {};
  std::vector<std::string> names;
  std::ranges::transform(applied.nodes, std::back_inserter(names), node_name);
  return " (" + join(names, ", ") + ")";
}

class InjectFault final : public ScriptCommand {
 public:
  void describe(Options& options) override {
    auto& kind = options.value("kind", "WORD", kind_, "What to do; see below");
    kind.required = true;
    kind.choices = join(std::views::transform(fault_kinds(), &FaultKindInfo::name), "|");
    for (const auto& option : fault_options()) {
      options.add({.name = option.word(),
                   .placeholder = std::string(option.placeholder),
                   .help = std::string(option.help),
                   .take = [this, &option](const std::string& text) { option.set(fault_, text); }});
    }
  }

  Task<ExitStatus> run(CommandContext& context) override {
    // Wrong usage is reported as such even when no cluster is running.
    fault_.kind = parse_fault_kind(kind_);
    check_options(fault_);
    const auto answer = co_await call_control(context, "POST", "/v1/faults", fault_body(fault_), shutdown_patience);
    context.output.line("{}", json ? json_text(answer) : text_of(answer));
    co_return ExitStatus::done;
  }

 private:
  [[nodiscard]] std::string text_of(const Json& answer) const {
    const AppliedFault applied{.nodes = nodes_from_json(answer.at("nodes")),
                               .peers = nodes_from_json(answer.value("peers", Json::array())),
                               .fault = fault_};
    return fmt::format("fault {}: {}{}", cell(answer.at("id")), printable(applied.text()), hit_text(applied));
  }

  std::string kind_;
  Fault fault_;
};

class ListFaults final : public ScriptCommand {
 public:
  void describe(Options& /*options*/) override {}

  Task<ExitStatus> run(CommandContext& context) override {
    const auto answer = co_await call_control(context, "GET", "/v1/faults");
    context.output.write(json ? json_text(answer) + "\n" : text_of(answer.at("faults")));
    co_return ExitStatus::done;
  }

 private:
  static std::string text_of(const Json& faults) {
    if (faults.empty()) return "No faults so far.\n";
    std::vector<std::vector<std::string>> rows{{"ID", "STATE", "FIRED", "FAULT"}};
    for (const auto& fault : faults) {
      rows.push_back({cell(fault.at("id")), fault.at("in_force") == true ? "in force" : "ended",
                      cell(fault.at("fired")), cell(fault.at("text"))});
    }
    return table(rows);
  }
};

class Heal final : public ScriptCommand {
 public:
  void describe(Options& options) override {
    options.number("id", id_, 1, INT64_MAX, "The id that `fault` printed (default: every fault)");
    options.flag("--discard", discard_, "Lose what a hold has kept back, and reset its connections");
  }

  Task<ExitStatus> run(CommandContext& context) override {
    const auto path = id_ ? fmt::format("/v1/faults/{}", *id_) : "/v1/faults";
    const std::string body = discard_ ? R"({"discard":true})" : "";
    const auto answer = co_await call_control(context, "DELETE", path, body, shutdown_patience);
    std::string text;
    for (const auto& fault : answer.at("healed")) text += fmt::format("healed {}\n", fault_text(fault));
    if (text.empty()) text = "no fault was in force\n";
    context.output.write(json ? json_text(answer) + "\n" : text);
    co_return ExitStatus::done;
  }

 private:
  std::optional<std::int64_t> id_;
  bool discard_ = false;
};

std::string fault_help() {
  std::string text = "Kinds:\n";
  for (const auto& kind : fault_kinds()) {
    text += fmt::format("  {:<30}{}\n", fmt::format("{} {}", kind.name, kind.usage), kind.help);
  }
  return text +
         "\nTargets:\n"
         "  broker:2  broker:1,3  rack:NAME  controller  leader:orders-0  follower:orders-0  coordinator:GROUP\n"
         "  controller:101  zookeeper  metadata  clients  random  all\n\n"
         "Examples:\n"
         "  understudy fault kill leader:orders-0\n"
         "  understudy fault pause controller --for 5s\n"
         "  understudy fault slow clients all --delay 200ms\n"
         "  understudy fault error --api Produce --code NOT_ENOUGH_REPLICAS --topic orders --count 3";
}

}  // namespace

CommandEntry fault_command() {
  static const auto help = fault_help();
  return {"fault", "Break a node, a link, a disk, a clock or some requests", help, make_command<InjectFault>};
}

CommandEntry faults_command() {
  return {"faults", "List every fault so far, and how often it fired",
          "Examples:\n"
          "  understudy faults\n"
          "  understudy faults --json",
          make_command<ListFaults>};
}

CommandEntry heal_command() {
  return {"heal", "Undo one fault or all, and restart what was killed",
          "Examples:\n"
          "  understudy heal\n"
          "  understudy heal 2 && understudy wait healthy\n"
          "  understudy heal 3 --discard",
          make_command<Heal>};
}

}  // namespace understudy
