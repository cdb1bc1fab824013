// A broker's folder with one file replaced, which must never yield a record that was not written. And, since checksums
// stop most of that early, what the files hold behind them.
#include "actors/controller/znodes.hpp"
#include "actors/transaction/records.hpp"
#include "protocol/invariant.hpp"
#include "protocol/packing.hpp"
#include "protocol/records/record.hpp"
#include "runtime/disk/disk.hpp"
#include "runtime/log/log_store.hpp"
#include "runtime/log/manifest.hpp"
#include "runtime/log/stored_file.hpp"
#include "tests/fuzz/targets.hpp"

namespace understudy::fuzz {
namespace {

constexpr PartitionId stored_partition{{1, 2}, 0};
constexpr Offset stored_batches = 12;
constexpr LogStoreLimits small_limits{.large_append_bytes = 200,
                                      .large_synced_append_bytes = 200,
                                      .write_behind_bytes = 200,
                                      .kept_buffer_bytes = 100,
                                      .index_interval_bytes = 1,
                                      .unsettled_batches = 2};

Batch stored_batch(Offset offset) {
  const Record record{.timestamp = offset,
                      .value = Bytes::copy_of(std::string(offset % 3 == 0 ? 150 : 5, static_cast<char>('a' + offset)))};
  auto batch = build_batch({&record, 1}, {Compression::none, 7, 0, static_cast<std::int32_t>(offset)});
  stamp_batch(batch, offset, LeaderEpoch{0});
  return batch;
}

void open_store(LogStore& store, FileSystem& files) {
  std::ignore = store.recover(files, {3, 4});
  const auto topic =
      std::make_shared<const TopicSettings>(TopicSettings{.segment_bytes = 700, .segment_ms = INT64_MAX});
  store.commit(files, std::array{LogChange{stored_partition, log_change::Configure{"orders", topic}}}, 0);
}

using Files = std::vector<std::pair<std::string, Bytes>>;  // A folder has no bytes.

void list_files(FileSystem& files, const std::string& folder, Files& found) {
  for (const auto& name : files.list(folder)) {
    const std::string path = std::filesystem::path(folder) / name;
    const auto size = files.size(path);
    if (size != 0) found.emplace_back(path, size ? files.read(path, 0, *size) : Bytes());
    if (!size) list_files(files, path, found);
  }
}

const Files& sound_files() {
  static const auto found = [] {
    const auto files = make_memory_file_system("fuzz");
    LogStore store(NodeId{1}, std::make_shared<Settings>(), small_limits);
    open_store(store, *files);
    for (Offset offset = 0; offset < stored_batches; ++offset) {
      store.commit(*files, std::array{LogChange{stored_partition, log_change::Append{{stored_batch(offset)}, offset}}},
                   0);
      if (offset == stored_batches / 2) store.begin_checkpoint (*files)(*files);
    }
    Files all;
    list_files(*files, "", all);
    return all;
  }();
  return found;
}

void recover_with(std::size_t replaced, std::string_view content) {
  const auto files = make_memory_file_system("fuzz");
  for (std::size_t index = 0; const auto& [path, bytes] : sound_files()) {
    const auto part = index++ == replaced ? as_bytes(content) : bytes.span();
    bytes.empty() ? void(files->make_directory(path)) : files->append(path, 0, {&part, 1});
  }
  allowing<IoError>([&] {
    LogStore store(NodeId{1}, std::make_shared<Settings>(), small_limits);
    open_store(store, *files);
    for (Offset offset = 0; offset < store.summary(stored_partition).end; ++offset) {
      const auto read = store.plan_read(*files, stored_partition, offset, INT64_MAX, 1)(*files);
      INVARIANT(read.at(0).bytes == stored_batch(offset).bytes);
    }
    std::ignore = store.plan_timestamp_search(*files, stored_partition, 5, INT64_MAX)(*files);
  });
}

void decode_contents(std::string_view input) {
  const auto bytes = Bytes::copy_of(input);
  allowing<Malformed>([&] { std::ignore = decode_identity(bytes.span()); });
  allowing<Malformed>([&] { std::ignore = decode_manifest(bytes.span()); });
  allowing<Malformed>([&] { std::ignore = decode_entry(bytes); });
  allowing<Malformed>([&] { std::ignore = unpack<std::vector<MetadataRecord>>(bytes.span()); });
  allowing<Malformed>([&] { std::ignore = decode_transaction(bytes); });
  allowing<Malformed>([&] { std::ignore = znodes::parse_broker(input, NodeId{1}, {}); });
  allowing<Malformed>([&] { std::ignore = znodes::parse_producer_ids(input); });
}

void run_stored_files(std::string_view input) {
  const auto choice = take_choice(input);
  choice < sound_files().size() ? recover_with(choice, input) : decode_contents(input);
}

Seeds stored_file_seeds() {
  const std::vector<MetadataRecord> records{LiveBrokersRecord{{{}}}, TopicRecord{{}, {{NodeId{1}}}}, PartitionRecord{},
                                            SettingsRecord{}};
  Seeds seeds{'\xff' + std::string(pack(records).text()), '\xff' + znodes::format_broker({.damaged = {{}}}, 0),
              '\xff' + std::string(encode_transaction({}).text())};
  for (char choice = 0; const auto& [path, bytes] : sound_files()) {
    seeds.push_back(choice++ + std::string(bytes.text()));
    // Past an envelope, a checkpoint's number, or a journal's start and its first entry's header.
    for (const std::size_t skipped : {24U, 32U, 60U}) {
      if (bytes.size() > skipped) seeds.push_back('\xff' + std::string(bytes.text().substr(skipped)));
    }
  }
  return seeds;
}

}  // namespace

const Target stored_files{"stored-files", run_stored_files, stored_file_seeds};

}  // namespace understudy::fuzz
