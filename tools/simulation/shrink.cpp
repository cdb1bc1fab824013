#include "tools/simulation/shrink.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/text.hpp"
#include "tools/commands/command.hpp"

namespace understudy::simulation {
namespace {

constexpr int runs_max = 400;
// Leaving anything out changes every later delay, so a race gets a few more chances.
constexpr std::uint64_t orders_tried = 3;

}  // namespace

SeedResult shrink(SeedResult failure, const Runner& run) {
  int runs = 0;
  const auto fails_without = [&](std::size_t first, std::size_t count) {
    auto moves = failure.moves;
    const auto cut = moves.begin() + static_cast<std::ptrdiff_t>(first);
    moves.erase(cut, cut + std::min(static_cast<std::ptrdiff_t>(count), moves.end() - cut));
    for (std::uint64_t attempt = 0; attempt < orders_tried && runs < runs_max; ++attempt, ++runs) {
      auto result =
          run({.steady = failure.steady, .order = failure.order + attempt, .moves = moves, .mode = failure.mode});
      if (result.invariant != failure.invariant) continue;
      failure = std::move(result);
      return true;
    }
    return false;
  };
  for (auto count = (failure.moves.size() + 1) / 2; count > 0; count = count == 1 ? 0 : (count + 1) / 2) {
    for (std::size_t first = 0; first < failure.moves.size();) {
      if (!fails_without(first, count)) first += count;
    }
  }
  return failure;
}

std::string scenario_text(const SeedResult& failure) {
  return fmt::format("# Breaks {}: {}\n# {}\nsimulate {} --order {}\n{}\n", failure.invariant,
                     printable(failure.detail), failure.plan, failure.options(), failure.order,
                     join(failure.moves, "\n"));
}

std::optional<SavedRun> read_saved_run(std::string_view text) {
  const auto lines = scenario::read_lines(text);
  if (lines.empty() || lines.front().words.front().front().text != "simulate") return std::nullopt;
  SavedRun run;
  Options options;
  options.value("--seed", "N", run.seed, "Draws the cluster and its clients").required = true;
  options.value("--order", "N", run.options.order, "Draws the delays");
  options.add({"--mode", "MODE", "Where the metadata lives", false, false,
               [&run](const std::string& name) { run.options.mode = parse_mode(name); }});
  options.flag("--steady", run.options.steady, "The benchmark's cluster and load");
  try {
    const auto words = scenario::read_words(lines.front().text);
    parse_options(options, {words.begin() + 1, words.end()});
  } catch (const std::invalid_argument& error) {
    throw scenario::LineError(lines.front().number, error.what());
  }
  run.options.moves.emplace();
  for (const auto& line : std::span(lines).subspan(1)) run.options.moves->push_back(line.text);
  for (const auto& line : lines) run.line_numbers.push_back(line.number);
  return run;
}

}  // namespace understudy::simulation
