// What a broker's checkpoint, journal entries and identity file hold. Together they say which bytes of which segments
// count, so recovery never has to scan a segment to find out.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "runtime/log/cleaner.hpp"
#include "runtime/log/stored_log.hpp"

namespace understudy {

struct StoreIdentity {
  NodeId broker = no_node;
  Uuid directory_id;
  std::string cluster_id;
  std::string abandoning;  // While files are being set aside: the damage that called for it.
  UNDERSTUDY_FIELDS(broker, directory_id, cluster_id, abandoning)
};

struct Manifest {
  std::map<PartitionId, StoredLog> logs;
  std::uint64_t next_serial = 0;
  std::map<PartitionId, std::string> damaged;  // With the warning for each.
  UNDERSTUDY_FIELDS(logs, next_serial, damaged)
};

namespace journalled {

struct Create {
  std::string directory;
  UNDERSTUDY_FIELDS(directory)
};

struct Roll {
  std::uint64_t serial = 0;
  Offset base = 0;
  Timestamp opened_at = no_timestamp;
  UNDERSTUDY_FIELDS(serial, base, opened_at)

  [[nodiscard]] Segment segment() const {
    return {.serial = serial, .base = base, .end = base, .opened_at = opened_at};
  }
};

// Takes the next batches of the entry's payload into the last segment.
struct Append {
  std::uint64_t batch_count = 0;
  bool whole = true;    // Otherwise the payload has their outlines, and only the segment has their records.
  bool synced = false;  // The whole log, up to the last of them, is as durable as this entry.
  Offset high_watermark = 0;
  UNDERSTUDY_FIELDS(batch_count, whole, synced, high_watermark)
};

struct HighWatermark {
  Offset offset = 0;
  UNDERSTUDY_FIELDS(offset)
};

struct Start {
  Offset offset = 0;
  UNDERSTUDY_FIELDS(offset)
};

struct Remove {
  UNDERSTUDY_FIELDS()
};

struct Suspect {
  bool suspect = true;
  UNDERSTUDY_FIELDS(suspect)
};

struct Damage {
  std::string warning;
  UNDERSTUDY_FIELDS(warning)
};

// Of the step's log, or of every log if it names none.
struct ForgetDamage {
  UNDERSTUDY_FIELDS()
};

// Stored by index: add kinds at the end only.
using Step = std::variant<Create, Roll, Append, HighWatermark, LogCut, Start, Remove, Suspect, Damage, ForgetDamage,
                          LogReplacement>;

}  // namespace journalled

struct JournalStep {
  PartitionId partition;
  journalled::Step step;
  UNDERSTUDY_FIELDS(partition, step)
};

class Journal;

// Gathers one journal entry. It keeps its memory from one to the next.
class EntryWriter {
 public:
  EntryWriter();
  ~EntryWriter();

  void add(const PartitionId& partition, journalled::Step step) { steps_.push_back({partition, std::move(step)}); }
  // Not copied: the bytes must last until `write` or `clear`.
  void add_payload(ByteSpan bytes) { parts_.push_back(bytes); }
  // Does nothing if there are no steps. Leaves the writer empty.
  void write(FileSystem& files, Journal& journal, bool sync);
  void clear();

 private:
  struct Packed;
  std::vector<JournalStep> steps_;
  std::vector<ByteSpan> parts_;  // The first is for the steps.
  std::unique_ptr<Packed> packed_;
};

struct JournalEntry {
  std::vector<JournalStep> steps;
  Bytes payload;
};

[[nodiscard]] Bytes encode(const StoreIdentity& identity);
[[nodiscard]] Bytes encode(const Manifest& manifest);

// These throw Malformed.
[[nodiscard]] StoreIdentity decode_identity(ByteSpan bytes);
[[nodiscard]] Manifest decode_manifest(ByteSpan bytes);
[[nodiscard]] JournalEntry decode_entry(const Bytes& bytes);

}  // namespace understudy
