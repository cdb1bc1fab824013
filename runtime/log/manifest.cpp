#include "runtime/log/manifest.hpp"

#include "protocol/packing.hpp"
#include "runtime/log/journal.hpp"
#include "runtime/log/stored_file.hpp"

namespace understudy {
namespace {

// An entry is the size of its steps, the steps, and the payload.
constexpr std::size_t steps_at = sizeof(std::uint32_t);

}  // namespace

struct EntryWriter::Packed {
  msgpack::sbuffer buffer{256};
};

EntryWriter::EntryWriter() : parts_(1), packed_(std::make_unique<Packed>()) {}

EntryWriter::~EntryWriter() = default;

void EntryWriter::write(FileSystem& files, Journal& journal, bool sync) {
  if (steps_.empty()) return;
  auto& buffer = packed_->buffer;
  buffer.clear();
  buffer.write("size", steps_at);
  packing::Packer packer(buffer);
  packing::write(packer, steps_);
  steps_.clear();
  const std::span packed(reinterpret_cast<std::uint8_t*>(buffer.data()), buffer.size());
  store_number(packed, 0, static_cast<std::uint32_t>(packed.size() - steps_at));
  parts_.front() = packed;
  journal.append(files, parts_, sync);
  clear();
}

void EntryWriter::clear() {
  steps_.clear();
  parts_.resize(1);
}

Bytes encode(const StoreIdentity& identity) { return pack(identity); }

Bytes encode(const Manifest& manifest) { return pack(manifest); }

StoreIdentity decode_identity(ByteSpan bytes) { return unpack<StoreIdentity>(bytes); }

Manifest decode_manifest(ByteSpan bytes) {
  auto manifest = unpack<Manifest>(bytes);
  for (const auto& [partition, log] : manifest.logs) {
    if (log.start() > log.end()) throw Malformed("a log ends before its start");
    for (const auto& segment : log.segments)
      if (segment.written + segment.buffer.size() != segment.size) throw Malformed("a segment's sizes disagree");
  }
  return manifest;
}

JournalEntry decode_entry(const Bytes& bytes) {
  if (bytes.size() < steps_at || load_number<std::uint32_t>(bytes.span(), 0) > bytes.size() - steps_at)
    throw Malformed("an entry is shorter than its steps");
  const auto payload_at = steps_at + load_number<std::uint32_t>(bytes.span(), 0);
  return {.steps = unpack<std::vector<JournalStep>>(bytes.span().first(payload_at).subspan(steps_at)),
          .payload = bytes.slice(payload_at, bytes.size() - payload_at)};
}

}  // namespace understudy
