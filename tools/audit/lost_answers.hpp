#pragma once

#include <map>
#include <set>
#include <span>

#include "tools/audit/ledger.hpp"

namespace understudy {

// A reset destroys answers that a client has not yet read, and no broker can tell which. So an answer is taken to be
// lost if it was among the last on its connection, its broker was being broken, and its batch then came again.
class LostAnswers {
 public:
  explicit LostAnswers(const Ledger& ledger);

  // `writes` are those of one partition, in order of arrival.
  [[nodiscard]] std::set<const Ledger::Write*> among(std::span<const Ledger::Write* const> writes) const;

 private:
  [[nodiscard]] bool is_in_doubt(const Ledger::Write& write) const;

  const Ledger& ledger_;
  std::map<std::uint64_t, Duration> last_answers_;  // By connection.
};

}  // namespace understudy
