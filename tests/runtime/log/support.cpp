#include "tests/runtime/log/support.hpp"

#include <algorithm>
#include <cstdlib>

#include "protocol/invariant.hpp"
#include "protocol/packing.hpp"
#include "protocol/records/record.hpp"

namespace understudy {

Batch make_batch(const BatchSpec& spec) {
  const auto value = Bytes::copy_of(std::string(spec.value_bytes, static_cast<char>('a' + spec.offset % 26)));
  std::vector<Record> records;
  records.reserve(static_cast<std::size_t>(spec.records));
  for (int index = 0; index < spec.records; ++index)
    records.push_back({.timestamp = spec.timestamp + index, .value = value});
  BatchOptions options;
  if (spec.producer != no_producer)
    options = {.producer_id = spec.producer, .producer_epoch = spec.producer_epoch, .base_sequence = spec.sequence};
  auto batch = build_batch(records, options);
  stamp_batch(batch, spec.offset, LeaderEpoch{spec.epoch});
  return batch;
}

bool same_batches(std::span<const Batch> left, std::span<const Batch> right) {
  return std::ranges::equal(left, right, {}, &Batch::bytes, &Batch::bytes);
}

bool same_producers(const ProducerStates& left, const ProducerStates& right) { return pack(left) == pack(right); }

bool same_summary(const LogSummary& left, const LogSummary& right) { return pack(left) == pack(right); }

void append_text(FileSystem& files, const std::string& path, std::string_view text) {
  const auto part = as_bytes(text);
  files.append(path, files.size(path).value_or(0), {&part, 1});
}

std::string read_text(FileSystem& files, const std::string& path) {
  return std::string(files.read(path, 0, files.size(path).value_or(0)).text());
}

void replace_text(FileSystem& files, const std::string& path, std::string_view text) {
  files.truncate(path, 0);
  append_text(files, path, text);
  files.sync(path);
}

void flip_byte(FileSystem& files, const std::string& path, std::size_t position) {
  auto text = read_text(files, path);
  text.at(position) = static_cast<char>(text.at(position) ^ (1 << position % 8));
  replace_text(files, path, text);
}

std::map<std::string, std::string> all_files(FileSystem& files, const std::string& directory) {
  std::map<std::string, std::string> found;
  const auto prefix = directory.empty() ? directory : directory + '/';
  for (const auto& name : files.list(directory)) {
    if (const auto path = prefix + name; files.size(path)) {
      found[path] = read_text(files, path);
    } else {
      found.merge(all_files(files, path));
    }
  }
  return found;
}

std::vector<std::string> paths_ending(FileSystem& files, std::string_view suffix) {
  std::vector<std::string> paths;
  for (const auto& [path, content] : all_files(files))
    if (path.ends_with(suffix)) paths.push_back(path);
  return paths;
}

TemporaryDirectory::TemporaryDirectory() : path_(testing::TempDir() + "understudy-XXXXXX") {
  INVARIANT(::mkdtemp(path_.data()) != nullptr);
}

TemporaryDirectory::~TemporaryDirectory() { make_posix_file_system(path_, false)->remove(""); }

}  // namespace understudy
