#include "runtime/security/principal_rules.hpp"

#include <re2/re2.h>

#include <stdexcept>

#include "runtime/text.hpp"

namespace understudy {

PrincipalRules::PrincipalRules(std::string_view text) {
  static const RE2 next_rule(R"(\s*(?:(DEFAULT)|RULE:((?:\\.|[^\\/])*)/((?:\\.|[^\\/])*)/([LU]?))\s*(?:,|$))");
  for (re2::StringPiece rest(trim(text).data(), trim(text).size()); !rest.empty();) {
    std::string keeps;
    std::string pattern;
    std::string letter_case;
    auto& rule = rules_.emplace_back();
    if (!RE2::Consume(&rest, next_rule, &keeps, &pattern, &rule.replacement, &letter_case)) {
      throw std::invalid_argument(quote({rest.data(), rest.size()}) + " is not DEFAULT or RULE:PATTERN/REPLACEMENT/");
    }
    if (!keeps.empty()) continue;
    rule.pattern = std::make_shared<const RE2>(pattern, RE2::Quiet);
    if (!rule.pattern->ok()) throw std::invalid_argument(quote(pattern) + ": " + printable(rule.pattern->error()));
    rule.letter_case = letter_case.empty() ? '\0' : letter_case.front();
    // Java writes a group as $1, and escapes with a backslash.
    RE2::GlobalReplace(&rule.replacement, R"(\\([^\\$]))", R"(\1)");
    RE2::GlobalReplace(&rule.replacement, R"(\$(\d))", R"(\\\1)");
    if (std::string error; !rule.pattern->CheckRewriteString(rule.replacement, &error)) {
      throw std::invalid_argument("the replacement for " + quote(pattern) + " names a group that it lacks");
    }
  }
}

std::optional<std::string> PrincipalRules::name_of(const std::string& subject) const {
  for (const auto& rule : rules_) {
    if (!rule.pattern) return subject;
    if (!RE2::FullMatch(subject, *rule.pattern)) continue;
    auto name = subject;
    RE2::GlobalReplace(&name, *rule.pattern, rule.replacement);
    if (rule.letter_case == 'U') return upper_case(name);
    return rule.letter_case == 'L' ? lower_case(name) : name;
  }
  return std::nullopt;
}

}  // namespace understudy
