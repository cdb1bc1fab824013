// Each kind of fault and each option, described once for the command line, the control API and printing.
#pragma once

#include <span>

#include "actors/cluster/fault.hpp"

namespace understudy {

struct FaultKindInfo {
  std::string_view name;
  std::string_view usage;  // What follows the name.
  std::string_view help;
};

// In the order of FaultKind.
[[nodiscard]] std::span<const FaultKindInfo> fault_kinds();

struct FaultOption {
  enum class Form : std::uint8_t { positional, flag, number, text };

  std::string_view name;  // Without dashes in front.
  Form form = Form::text;
  std::string_view placeholder;
  std::string_view help;
  std::uint32_t kinds = 0;  // A bit for each FaultKind that takes it.
  // A flag ignores its text. Throws std::invalid_argument.
  void (*set)(Fault&, std::string_view text) = nullptr;
  // What `set` reads back, or nothing if the fault lacks the option.
  std::optional<std::string> (*get)(const Fault&) = nullptr;

  [[nodiscard]] bool fits(FaultKind kind) const { return (kinds >> raw(kind) & 1U) != 0; }
  // As on the command line: --client-id, or target.
  [[nodiscard]] std::string word() const { return (form == Form::positional ? "" : "--") + std::string(name); }
};

// In the order in which they are printed.
[[nodiscard]] std::span<const FaultOption> fault_options();

// Of a served API, by its name in any case. Throws std::invalid_argument.
[[nodiscard]] std::int16_t api_key_of(std::string_view name);
// By its name in any case, or its number. Throws std::invalid_argument.
[[nodiscard]] ErrorCode parse_error_code(std::string_view text);

}  // namespace understudy
