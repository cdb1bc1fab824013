#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace re2 {
class RE2;
}

namespace understudy {

// `ssl.principal.mapping.rules`: from a certificate's subject to a user's name.
class PrincipalRules {
 public:
  // DEFAULT, or RULE:PATTERN/REPLACEMENT/[L|U], with commas between. Throws std::invalid_argument.
  explicit PrincipalRules(std::string_view text);
  PrincipalRules() : rules_(1) {}

  // By the first rule that matches, if any does.
  [[nodiscard]] std::optional<std::string> name_of(const std::string& subject) const;

 private:
  struct Rule {
    std::shared_ptr<const re2::RE2> pattern;  // Null keeps the subject.
    std::string replacement;
    char letter_case = 0;
  };

  std::vector<Rule> rules_;
};

}  // namespace understudy
