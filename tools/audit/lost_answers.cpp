#include "tools/audit/lost_answers.hpp"

#include <algorithm>
#include <unordered_map>

namespace understudy {
namespace {

// How long a busy client may leave an answer unread.
constexpr Duration unread_max = 100ms;

}  // namespace

LostAnswers::LostAnswers(const Ledger& ledger) : ledger_(ledger) {
  for (const auto& request : ledger.requests) {
    if (request.answered != 0) last_answers_[request.connection] = request.answer_time;
  }
}

bool LostAnswers::is_in_doubt(const Ledger::Write& write) const {
  if (!ledger_.has_times || !write.acknowledged || write.idempotent) return false;
  const auto& request = *write.request;
  const auto read_by = request.answer_time + unread_max;
  if (last_answers_.at(request.connection) > read_by) return false;
  const auto broke_it = [&](const Ledger::Fault& fault) {
    return fault.node == request.broker && fault.start_time <= read_by && fault.end_time >= request.answer_time;
  };
  if (std::ranges::none_of(ledger_.faults, broke_it)) return false;
  // From a client that sends identical records, one more proves nothing.
  const auto first = ledger_.fingerprints.begin() + static_cast<std::ptrdiff_t>(write.first_record);
  return std::count(first, first + write.count, *first) == 1;
}

std::set<const Ledger::Write*> LostAnswers::among(std::span<const Ledger::Write* const> writes) const {
  std::set<const Ledger::Write*> lost;
  std::unordered_map<std::uint64_t, const Ledger::Write*> in_doubt;  // By first record.
  for (const auto* write : writes) {
    for (std::uint32_t index = 0; index < write->count && !in_doubt.empty(); ++index) {
      const auto earlier = in_doubt.extract(ledger_.fingerprints[write->first_record + index]);
      if (earlier.empty()) continue;
      const auto& first = *earlier.mapped()->request;
      const auto& again = *write->request;
      if (first.connection != again.connection && first.answered < again.arrived) lost.insert(earlier.mapped());
    }
    if (is_in_doubt(*write)) in_doubt[ledger_.fingerprints[write->first_record]] = write;
  }
  return lost;
}

}  // namespace understudy
