// Record batches in each codec. Whatever is accepted must be readable.
#include "protocol/big_endian.hpp"
#include "protocol/invariant.hpp"
#include "protocol/malformed.hpp"
#include "protocol/records/crc32c.hpp"
#include "protocol/records/layout.hpp"
#include "protocol/records/record.hpp"
#include "protocol/records/validation.hpp"
#include "tests/fuzz/targets.hpp"

namespace understudy::fuzz {
namespace {

constexpr int codec_count = 5;

// Otherwise almost no mutation would get past these two.
void mend_size_and_checksum(Bytes& bytes) {
  using namespace batch_position;
  if (bytes.size() < attributes) return;
  store_big_endian(&bytes.writable()[leader_epoch - sizeof(std::int32_t)],
                   static_cast<std::int32_t>(bytes.size() - leader_epoch));
  store_big_endian(&bytes.writable()[crc], crc32c(bytes.span().subspan(attributes)));
}

void run_batches(std::string_view input) {
  const auto choice = take_choice(input);
  auto bytes = Bytes::copy_of(input);
  if ((choice & 1U) == 0) mend_size_and_checksum(bytes);
  allowing<Malformed>([&] {
    for (const auto& batch : split_batches(bytes)) std::ignore = std::pair(read_records(batch), read_marker(batch));
  });
  BatchRules rules{.needs_keys = (choice & 2U) != 0, .log_append_time = (choice & 4U) != 0};
  if ((choice & 8U) != 0) rules.compression = static_cast<Compression>((choice >> 4U) % codec_count);
  const auto validated = validate_batch(std::move(bytes), rules, 13, 1000);
  if (!validated.failure) INVARIANT(std::ssize(read_records(validated.batch)) == validated.batch.header.record_count);
}

Seeds batch_seeds() {
  const Record record{
      .timestamp = 1000, .key = Bytes::copy_of("key"), .value = Bytes::copy_of(std::string(80, 'v')), .headers = {{}}};
  Seeds seeds;
  for (int codec = 0; codec < codec_count; ++codec) {
    const auto batch = build_batch(std::array{record, record}, {static_cast<Compression>(codec), 7, 0, 0});
    seeds.push_back('\0' + std::string(batch.bytes.text()));
  }
  return seeds;
}

}  // namespace

const Target batches{"batches", run_batches, batch_seeds};

}  // namespace understudy::fuzz
