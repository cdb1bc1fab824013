#include "protocol/records/batch.hpp"

#include <algorithm>

#include "protocol/big_endian.hpp"
#include "protocol/records/compression.hpp"
#include "protocol/records/crc32c.hpp"
#include "protocol/records/layout.hpp"

namespace understudy {
namespace {

// The fields that the checksum covers, in their order on the wire.
void visit_checksummed_fields(auto& header, auto&& visit) {
  std::size_t position = batch_position::attributes;
  const auto each = [&](auto&... fields) { ((visit(position, fields), position += sizeof fields), ...); };
  each(header.attributes, header.last_offset_delta, header.base_timestamp, header.max_timestamp, header.producer_id,
       header.producer_epoch, header.base_sequence, header.record_count);
}

std::uint32_t checksum_of(const Bytes& batch) { return crc32c(batch.span().subspan(batch_position::attributes)); }

}  // namespace

std::optional<BatchHeader> read_batch_header(ByteSpan bytes) {
  if (bytes.size() < batch_header_size || bytes[batch_position::magic] != batch_magic) return std::nullopt;
  const auto* data = bytes.data();
  const auto size = batch_position::leader_epoch + load_big_endian<std::uint32_t>(data + batch_position::length);
  if (size < batch_header_size || size > INT32_MAX) return std::nullopt;
  BatchHeader header{.base_offset = load_big_endian<Offset>(data),
                     .size = static_cast<std::uint32_t>(size),
                     .leader_epoch = LeaderEpoch{load_big_endian<std::int32_t>(data + batch_position::leader_epoch)},
                     .crc = load_big_endian<std::uint32_t>(data + batch_position::crc)};
  visit_checksummed_fields(header, [data]<class Field>(std::size_t position, Field& field) {
    field = load_big_endian<Field>(data + position);
  });
  return header;
}

std::vector<Batch> split_batches(const Bytes& bytes) {
  std::vector<Batch> batches;
  for (std::size_t position = 0;;) {
    const auto header = read_batch_header(bytes.span().subspan(position));
    if (!header || header->size > bytes.size() - position) return batches;
    batches.push_back({*header, bytes.slice(position, header->size)});
    position += header->size;
  }
}

bool checksum_holds(const Batch& batch) {
  return batch.bytes.size() >= batch_header_size && checksum_of(batch.bytes) == batch.header.crc;
}

void stamp_batch(Batch& batch, Offset base_offset, LeaderEpoch leader_epoch) {
  batch.header.base_offset = base_offset;
  batch.header.leader_epoch = leader_epoch;
  auto* data = batch.bytes.writable().data();
  store_big_endian(data, base_offset);
  store_big_endian(data + batch_position::leader_epoch, raw(leader_epoch));
}

void seal_batch(Batch& batch) {
  auto& header = batch.header;
  auto* data = batch.bytes.writable().data();
  stamp_batch(batch, header.base_offset, header.leader_epoch);
  header.size = static_cast<std::uint32_t>(batch.bytes.size());
  store_big_endian(data + batch_position::length,
                   static_cast<std::int32_t>(header.size - batch_position::leader_epoch));
  data[batch_position::magic] = batch_magic;
  visit_checksummed_fields(header,
                           [data](std::size_t position, auto field) { store_big_endian(data + position, field); });
  header.crc = checksum_of(batch.bytes);
  store_big_endian(data + batch_position::crc, header.crc);
}

Batch assemble_batch(const BatchHeader& header, ByteSpan records) {
  Scratch compressed;
  if (header.compression() != Compression::none) {
    compress(header.compression(), records, compressed);
    records = compressed.span();
  }
  Batch batch{header, Bytes::uninitialised(batch_header_size + records.size())};
  std::copy_n(records.data(), records.size(), batch.bytes.writable().data() + batch_header_size);
  seal_batch(batch);
  return batch;
}

ByteSpan plain_records(const Batch& batch, Scratch& scratch) {
  if (batch.bytes.size() < batch_header_size) throw Malformed("a batch is shorter than its header");
  const auto stored = batch.bytes.span().subspan(batch_header_size);
  if (batch.header.compression() == Compression::none) return stored;
  decompress(batch.header.compression(), stored, scratch);
  return scratch.span();
}

}  // namespace understudy
