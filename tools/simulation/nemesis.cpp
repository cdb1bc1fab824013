#include "tools/simulation/nemesis.hpp"

#include <algorithm>
#include <array>

#include "actors/zookeeper/ops.hpp"
#include "runtime/runtime.hpp"
#include "runtime/text.hpp"
#include "tools/client/znodes.hpp"
#include "tools/scenario/program.hpp"
#include "tools/simulation/broken_invariant.hpp"

namespace understudy::simulation {

namespace {

constexpr Duration recovery_time_max = 60s;
constexpr Duration moment_wait_max = 8s;
// In the order of Moment.
constexpr std::array<std::string_view, 5> moment_names{"acknowledgement", "election", "truncation", "isr-change",
                                                       "decision"};

struct MomentReached {
  Moment moment{};
  NodeId node = no_node;
};

const std::string& word_at(const std::vector<std::string>& words, std::size_t index) {
  if (index >= words.size()) throw std::invalid_argument(quote(words.front()) + " needs more words");
  return words[index];
}

}  // namespace

Task<> require_healthy(Stage& stage) {
  for (const auto kind : {Condition::Kind::reassigned, Condition::Kind::healthy}) {
    const Condition condition{kind};
    const auto outcome = co_await wait_for(stage.script, condition, recovery_time_max);
    if (outcome.met()) continue;
    throw BrokenInvariant("progress", fmt::format("not healthy {} after the last fault healed: {}",
                                                  duration_text(recovery_time_max), outcome.obstacle));
  }
}

Nemesis::Nemesis(Stage& stage, Runtime& runtime) : stage_(stage), runtime_(runtime), background_(stage.script) {
  stage.checker.on_moment = [&runtime, wanted = wanted_, script = stage.script.context().self()](Moment moment,
                                                                                                 NodeId node) {
    if (wanted->erase(moment) > 0) runtime.post(script, MomentReached{moment, node});
  };
  stage.script.on<MomentReached>([this](MomentReached& reached, const Sender& /*sender*/) {
    marked_[reached.moment] = reached.node;
    reached_.at(reached.moment).notify();
  });
}

Task<> Nemesis::play(Words words, bool in_background) {
  if (in_background) {
    if (words.front() == "settle") throw std::invalid_argument("`settle` cannot run in the background");
    background_.start_unjoined(perform(std::move(words)));
  } else {
    co_await perform(std::move(words));
  }
}

Task<> Nemesis::settle() {
  co_await background_.join();
  const auto will_heal = [](const AppliedFault& fault) { return fault.in_force() && fault.fault.duration; };
  while (true) {
    faults_ = co_await fault_history(stage_.script);
    if (std::ranges::none_of(faults_, will_heal)) break;
    co_await stage_.script.sleep(500ms);
  }
  co_await heal(stage_.script);
  co_await require_healthy(stage_);
}

Task<> Nemesis::perform(Words words) {
  const auto name = words.front();
  if (name == "sleep") {
    co_await stage_.script.sleep(parse_duration(word_at(words, 1)));
  } else if (name == "burst") {
    stage_.burst_until = stage_.script.now() + parse_duration(word_at(words, 1));
    stage_.stirred.notify();
  } else if (name == "settle") {
    co_await settle();
  } else if (name == "at") {
    co_await perform_at_moment(std::move(words));
  } else if (name == "reset-link") {
    stage_.events.note(join(words, " "));
    const auto one = parse_node_name(word_at(words, 1));
    const auto other = parse_node_name(word_at(words, 2));
    if (one != other) runtime_.reset_link(one, other);
  } else if (name == "znode") {
    co_await edit_znode(std::move(words));
  } else {
    co_await run_command(std::move(words));
  }
}

// at MOMENT DELAY COMMAND...
Task<> Nemesis::perform_at_moment(Words words) {
  const auto* name = std::ranges::find(moment_names, word_at(words, 1));
  if (name == moment_names.end()) {
    throw std::invalid_argument(fmt::format("{} is not one of {}", quote(words[1]), join(moment_names, ", ")));
  }
  const auto moment = static_cast<Moment>(name - moment_names.begin());
  const auto delay = parse_duration(word_at(words, 2));
  Words command(1, word_at(words, 3));
  command.insert(command.end(), words.begin() + 4, words.end());

  wanted_->insert(moment);
  auto& signal = reached_.try_emplace(moment, stage_.script).first->second;
  const bool reached = co_await signal.wait(moment_wait_max);
  if (!reached) co_return;
  std::ranges::replace(command, "marked", node_name(marked_[moment]));
  if (delay > 0s) co_await stage_.script.sleep(delay);
  co_await perform(std::move(command));
}

Task<> Nemesis::run_command(Words words) {
  for (auto& word : words) {
    if (words.front() == "fault" && !pin_target(word)) co_return;
  }
  stage_.events.note(join(words, " "));
  const auto action = scenario::parse_action(words, {});
  if (!action.command) throw std::invalid_argument(quote(words.front()) + " cannot follow `simulate`");
  scenario::CapturedOutput output;
  LocalControlClient control;
  CommandContext context{stage_.script, output, control, false};
  try {
    co_await action.command->run(context);
  } catch (const std::runtime_error& error) {
    output.write_error(error.what());
  }
  if (!output.result.error.empty()) stage_.events.note(words.front() + ": " + printable(trim(output.result.error)));
}

// znode create|set|delete PATH [DATA]
Task<> Nemesis::edit_znode(Words words) {
  const auto& verb = word_at(words, 1);
  if (verb != "create" && verb != "set" && verb != "delete") {
    throw std::invalid_argument(quote(verb) + " is not create, set or delete");
  }
  auto edit = verb == "delete" ? zk::remove(word_at(words, 2)) : zk::create(word_at(words, 2), word_at(words, 3));
  if (verb == "set") edit.kind = ZkOpKind::set_data;
  stage_.events.note(join(words, " "));
  const auto spec = co_await cluster_spec(stage_.script);
  const Endpoint zookeeper{spec.listen_hosts.front(), spec.zookeeper_port};
  co_await client::write_znode(stage_.script, zookeeper, edit);
}

bool Nemesis::pin_target(std::string& word) {
  std::vector<NodeId> brokers;
  const auto colon = word.find(':');
  const auto role = word.substr(0, colon);
  if (word == "controller") {
    brokers = {stage_.checker.controller()};
  } else if (role == "leader" || role == "follower" || role == "replicas") {
    const auto states = stage_.checker.partition_states();
    const auto named = [&](const PartitionState& state) {
      return stage_.events.partition_name(state.id) == word.substr(colon + 1);
    };
    const auto state = std::ranges::find_if(states, named);
    if (state == states.end()) return false;
    brokers = role == "leader" ? std::vector(1, state->leader) : state->replicas;
    if (role == "follower") std::erase(brokers, state->leader);
  } else {
    return true;
  }
  word = Target{.brokers = brokers}.text();
  return !brokers.empty() && brokers.front() != no_node;
}

}  // namespace understudy::simulation
