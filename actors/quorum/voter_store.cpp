#include "actors/quorum/voter_store.hpp"

#include <algorithm>
#include <array>

#include "protocol/packing.hpp"
#include "runtime/disk/folder.hpp"
#include "runtime/log/journal.hpp"
#include "runtime/observer.hpp"
#include "runtime/reports/quorum_report.hpp"

namespace understudy {
namespace {

// A journal entry, or with a snapshot a checkpoint. The stretch replaces whatever the log had from its start on.
struct StoredChange {
  Ballot ballot;
  LogStretch stretch;
  UNDERSTUDY_FIELDS(ballot, stretch)
};

void replay_change(VoterStore::Loaded& loaded, const Bytes& bytes) {
  auto [ballot, stretch] = unpack<StoredChange>(bytes.span());
  loaded.ballot = ballot;
  if (stretch.snapshot) loaded.log.install(std::move(*stretch.snapshot));
  if (stretch.after.end < loaded.log.start() || !loaded.log.holds(stretch.after)) {
    throw Malformed("an entry of the metadata log is out of place");
  }
  loaded.log.truncate(stretch.after.end);
  for (auto& entry : stretch.entries) loaded.log.append(std::move(entry));
}

}  // namespace

std::optional<VoterStore::Loaded> VoterStore::read(FileSystem& node) {
  Folder files(node, metadata_folder);
  Loaded loaded;
  const auto replay = [&loaded](const Bytes& bytes) { replay_change(loaded, bytes); };
  if (Journal::read(files, {replay, replay})) return std::nullopt;
  return loaded;
}

VoterStore::VoterStore(Context& context) : context_(context), journal_(std::make_shared<Journal>()) {
  context_.run_job(JobQueue::write, [journal = journal_](FileSystem& node) -> Message {
    Folder files(node, metadata_folder);
    files.create();
    Loaded loaded;
    const auto replay = [&loaded](const Bytes& bytes) { replay_change(loaded, bytes); };
    const auto damage = journal->open(files, {replay, replay});
    if (!damage) return loaded;
    return JobFailed{fmt::format("{}. If the other voters are whole, delete {}, and it is copied from them", *damage,
                                 files.display(""))};
  });
}

void VoterStore::on(Loaded& loaded) {
  stored_ballot_ = ballot_ = loaded.ballot;
  log_ = std::move(loaded.log);
  written_end_ = log_.end();
  writing_ = ballot_;
  on(Written{});
}

void VoterStore::on(const Written& /*written*/) {
  stored_ballot_ = *std::exchange(writing_, std::nullopt);
  for (auto end = std::max(stored_end_, log_.start()) + 1; end <= written_end_; ++end) {
    context_.observer().quorum_stepped({QuorumReport::Kind::stored, context_.node(), ballot_.epoch, log_.tip_at(end)});
  }
  stored_end_ = written_end_;
}

void VoterStore::forget_from(Offset end) {
  stored_end_ = std::min(stored_end_, end);
  written_end_ = std::min(written_end_, end);
}

void VoterStore::truncate(Offset end) {
  forget_from(end);
  log_.truncate(end);
}

void VoterStore::install(QuorumSnapshot snapshot) {
  if (!log_.holds(snapshot.tip)) forget_from(log_.start());
  log_.install(std::move(snapshot));
  snapshot_is_new_ = true;
}

void VoterStore::flush() {
  if (writing_ || (ballot_is_stored() && stored_end_ == log_.end() && !snapshot_is_new_)) return;
  const auto from = std::exchange(snapshot_is_new_, false) ? Offset{-1} : stored_end_;
  writing_ = ballot_;
  written_end_ = log_.end();
  context_.run_job(JobQueue::write,
                   [journal = journal_,
                    change = StoredChange{ballot_, log_.stretch(from, log_.end())}](FileSystem& node) -> Message {
                     Folder files(node, metadata_folder);
                     const auto bytes = pack(change);
                     if (change.stretch.snapshot) {
                       Journal::write_checkpoint(files, journal->roll(files), bytes.span());
                     } else {
                       journal->append(files, std::array{bytes.span()}, true);
                     }
                     return Written{};
                   });
}

}  // namespace understudy
