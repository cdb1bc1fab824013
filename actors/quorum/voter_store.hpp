// What a voter keeps on disk. Changes apply in memory at once, and all that are made during one write share the next.
#pragma once

#include <memory>
#include <optional>

#include "actors/quorum/metadata_log.hpp"
#include "runtime/context.hpp"

namespace understudy {

class Journal;

// In a node's directory.
inline constexpr const char* metadata_folder = "metadata";

struct Ballot {
  ControllerEpoch epoch{};
  NodeId voted_for = no_node;
  bool joined = false;  // It has all that it ever promised to have, so it may vote.
  UNDERSTUDY_FIELDS(epoch, voted_for, joined)

  friend bool operator==(const Ballot&, const Ballot&) = default;
};

class VoterStore {
 public:
  // The jobs' results, for `on`. A job that fails gives JobFailed.
  struct Loaded {
    Ballot ballot;
    MetadataLog log;
  };
  struct Written {};

  // What a node's directory holds, or nothing if that is damaged. It blocks, and changes nothing.
  [[nodiscard]] static std::optional<Loaded> read(FileSystem& node);

  // Starts to load. Nothing else may be called until that has ended.
  explicit VoterStore(Context& context);

  void on(Loaded& loaded);
  void on(const Written& written);

  [[nodiscard]] const Ballot& ballot() const { return ballot_; }
  [[nodiscard]] bool ballot_is_stored() const { return stored_ballot_ == ballot_; }
  [[nodiscard]] const MetadataLog& log() const { return log_; }
  // The log, as it is now, is synced up to here.
  [[nodiscard]] Offset stored_end() const { return stored_end_; }

  void set(const Ballot& ballot) { ballot_ = ballot; }
  void append(QuorumEntry entry) { log_.append(std::move(entry)); }
  void truncate(Offset end);
  void install(QuorumSnapshot snapshot);
  // Starts a write, unless one is under way or nothing has changed.
  void flush();

 private:
  void forget_from(Offset end);

  Context& context_;
  std::shared_ptr<Journal> journal_;
  Ballot ballot_;
  MetadataLog log_;

  Ballot stored_ballot_;
  Offset stored_end_ = 0;
  std::optional<Ballot> writing_;
  Offset written_end_ = 0;  // What `stored_end_` will be after the write under way.
  bool snapshot_is_new_ = false;
};

}  // namespace understudy
