// The records inside a batch.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/records/batch.hpp"

namespace understudy {

struct RecordHeader {
  std::string key;
  std::optional<Bytes> value;
};

struct Record {
  Offset offset = 0;
  Timestamp timestamp = no_timestamp;
  std::optional<Bytes> key;
  std::optional<Bytes> value;
  std::vector<RecordHeader> headers;
};

// Decompresses if need be. Throws Malformed.
[[nodiscard]] std::vector<Record> read_records(const Batch& batch);

struct BatchOptions {
  Compression compression = Compression::none;
  ProducerId producer_id = no_producer;
  ProducerEpoch producer_epoch = -1;
  std::int32_t base_sequence = -1;
  bool transactional = false;
};

// Numbers the records from 0, whatever their `offset`.
[[nodiscard]] Batch build_batch(std::span<const Record> records, const BatchOptions& options = {});

// The same batch holding only `kept`, which may be empty: its offsets, producer and sequences do not change.
[[nodiscard]] Batch rebuild_batch(const BatchHeader& original, std::span<const Record> kept);

// What ends a transaction in one partition.
struct TransactionMarker {
  bool committed = false;
  std::int32_t coordinator_epoch = 0;
  UNDERSTUDY_FIELDS(committed, coordinator_epoch)
};

[[nodiscard]] Batch build_marker_batch(ProducerId producer_id, ProducerEpoch producer_epoch, TransactionMarker marker,
                                       Timestamp now);
// Gives nothing for a data batch or an emptied control batch.
[[nodiscard]] std::optional<TransactionMarker> read_marker(const Batch& batch);

}  // namespace understudy
