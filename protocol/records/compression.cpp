#include "protocol/records/compression.hpp"

#define ZLIB_CONST
#include <isa-l/igzip_lib.h>
#include <lz4frame.h>
#include <snappy.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <memory>
#include <string>

#include "protocol/big_endian.hpp"
#include "protocol/invariant.hpp"

namespace understudy {
namespace {

constexpr std::size_t block_size = std::size_t{64} << 10U;

template <auto Free>
struct FreeWith {
  void operator()(auto* context) const { Free(context); }
};

[[noreturn]] void reject(const char* codec, const char* reason) {
  throw Malformed(std::string("bad ") + codec + " data: " + reason);
}

// Room for a decoder's next step. It ends one byte past the limit, so that going over shows.
std::span<std::uint8_t> room_to_expand(Scratch& out) {
  const auto allowed = decompressed_size_max + 1 - out.size();
  const auto room = out.room(std::min(block_size, allowed));
  return room.first(std::min(room.size(), allowed));
}

void commit_expanded(Scratch& out, std::size_t size) {
  out.commit(size);
  if (out.size() > decompressed_size_max) throw DecompressedTooLarge();
}

// ISA-L inflates faster than zlib. Deflating stays with zlib, whose output is the same on every processor.
void gzip_decompress(ByteSpan input, Scratch& out) {
  thread_local const auto state = std::make_unique<inflate_state>();
  do {
    isal_inflate_init(state.get());
    state->crc_flag = ISAL_GZIP;
    state->next_in = const_cast<std::uint8_t*>(input.data());
    state->avail_in = static_cast<std::uint32_t>(input.size());
    while (state->block_state != ISAL_BLOCK_FINISH) {
      const auto room = room_to_expand(out);
      state->next_out = room.data();
      state->avail_out = static_cast<std::uint32_t>(room.size());
      if (isal_inflate(state.get()) != ISAL_DECOMP_OK) reject("gzip", "it is damaged");
      commit_expanded(out, room.size() - state->avail_out);
      if (state->block_state != ISAL_BLOCK_FINISH && state->avail_out > 0) reject("gzip", "it is cut short");
    }
    input = input.last(state->avail_in);
  } while (as_text(input).starts_with("\x1F\x8B"));  // Another member follows.
}

struct Deflater {
  Deflater() {
    constexpr int gzip_window_bits = MAX_WBITS + 16;
    constexpr int memory_level = 8;
    const int status =
        deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window_bits, memory_level, Z_DEFAULT_STRATEGY);
    INVARIANT(status == Z_OK);
  }
  ~Deflater() { deflateEnd(&stream); }
  Deflater(const Deflater&) = delete;
  Deflater& operator=(const Deflater&) = delete;

  z_stream stream{};
};

void gzip_compress(ByteSpan plain, Scratch& out) {
  thread_local Deflater deflater;
  auto& stream = deflater.stream;
  deflateReset(&stream);
  const auto bound = deflateBound(&stream, plain.size());
  stream.next_in = plain.data();
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = out.room(bound).data();
  stream.avail_out = static_cast<uInt>(bound);
  const int status = deflate(&stream, Z_FINISH);
  INVARIANT(status == Z_STREAM_END);
  out.commit(stream.total_out);
}

// Java frames snappy as the xerial library does: a magic, two versions, then blocks that each follow their length.
// librdkafka sends one bare block.
constexpr std::string_view xerial_header{"\x82SNAPPY\0\0\0\0\1\0\0\0\1", 16};
constexpr std::string_view xerial_magic = xerial_header.substr(0, 8);

char* as_chars(std::span<std::uint8_t> bytes) { return reinterpret_cast<char*>(bytes.data()); }

void snappy_decompress_block(ByteSpan block, Scratch& out) {
  constexpr std::size_t expansion_max = 22;  // The densest element copies 64 bytes with three.
  const auto* data = as_text(block).data();
  std::size_t size = 0;
  if (!snappy::GetUncompressedLength(data, block.size(), &size) || size > block.size() * expansion_max) {
    reject("snappy", "a block states an impossible size");
  }
  if (size > decompressed_size_max - out.size()) throw DecompressedTooLarge();
  if (!snappy::RawUncompress(data, block.size(), as_chars(out.room(size + 1)))) reject("snappy", "it is damaged");
  out.commit(size);
}

void snappy_decompress(ByteSpan input, Scratch& out) {
  if (input.size() < xerial_header.size() || !as_text(input).starts_with(xerial_magic)) {
    snappy_decompress_block(input, out);
    return;
  }
  while (!input.empty()) {
    if (input.size() >= xerial_header.size() && as_text(input).starts_with(xerial_magic)) {
      input = input.subspan(xerial_header.size());
      continue;
    }
    if (input.size() < 4) reject("snappy", "it is cut short");
    const std::size_t size = load_big_endian<std::uint32_t>(input.data());
    if (size > input.size() - 4) reject("snappy", "it is cut short");
    snappy_decompress_block(input.subspan(4, size), out);
    input = input.subspan(4 + size);
  }
}

void snappy_compress(ByteSpan plain, Scratch& out) {
  out.append(as_bytes(xerial_header));
  while (!plain.empty()) {
    const auto block = plain.first(std::min(plain.size(), block_size));
    const auto room = out.room(4 + snappy::MaxCompressedLength(block.size()));
    std::size_t size = 0;
    snappy::RawCompress(reinterpret_cast<const char*>(block.data()), block.size(), as_chars(room) + 4, &size);
    store_big_endian(room.data(), static_cast<std::uint32_t>(size));
    out.commit(4 + size);
    plain = plain.subspan(block.size());
  }
}

template <class Context>
Context* make_lz4_context(LZ4F_errorCode_t (*create)(Context**, unsigned)) {
  Context* context = nullptr;
  const auto status = create(&context, LZ4F_VERSION);
  INVARIANT(!LZ4F_isError(status));
  return context;
}

void lz4_decompress(ByteSpan input, Scratch& out) {
  constexpr unsigned independent_blocks = 0x20;
  constexpr unsigned uses_dictionary = 0x01;
  if (input.size() < 5 || !as_text(input).starts_with("\x04\x22\x4D\x18")) reject("lz4", "it is not a frame");
  if ((input[4] & (independent_blocks | uses_dictionary)) != independent_blocks) {
    reject("lz4", "its blocks are not independent");
  }
  thread_local const std::unique_ptr<LZ4F_dctx, FreeWith<LZ4F_freeDecompressionContext>> context(
      make_lz4_context(LZ4F_createDecompressionContext));
  LZ4F_resetDecompressionContext(context.get());
  for (std::size_t expected = 1; expected != 0;) {
    const auto room = room_to_expand(out);
    auto written = room.size();
    auto consumed = input.size();
    expected = LZ4F_decompress(context.get(), room.data(), &written, input.data(), &consumed, nullptr);
    if (LZ4F_isError(expected)) reject("lz4", LZ4F_getErrorName(expected));
    if (expected != 0 && written == 0 && consumed == 0) reject("lz4", "it is cut short");
    commit_expanded(out, written);
    input = input.subspan(consumed);
  }
}

void lz4_compress(ByteSpan plain, Scratch& out) {
  LZ4F_preferences_t preferences{};
  preferences.frameInfo.blockSizeID = LZ4F_max64KB;
  preferences.frameInfo.blockMode = LZ4F_blockIndependent;
  // No kept context: this one lives on the stack, and a used one could change the output.
  const auto room = out.room(LZ4F_compressFrameBound(plain.size(), &preferences));
  const auto size = LZ4F_compressFrame(room.data(), room.size(), plain.data(), plain.size(), &preferences);
  INVARIANT(!LZ4F_isError(size));
  out.commit(size);
}

void zstd_decompress(ByteSpan input, Scratch& out) {
  constexpr std::size_t kept_context_size_max = std::size_t{16} << 20U;  // A frame may ask for a window of 128 MiB.
  thread_local std::unique_ptr<ZSTD_DCtx, FreeWith<ZSTD_freeDCtx>> context;
  if (!context || ZSTD_sizeof_DCtx(context.get()) > kept_context_size_max) context.reset(ZSTD_createDCtx());
  INVARIANT(context != nullptr);
  ZSTD_DCtx_reset(context.get(), ZSTD_reset_session_only);
  ZSTD_inBuffer source{input.data(), input.size(), 0};
  for (std::size_t expected = 1; expected != 0 || source.pos < source.size;) {
    const auto room = room_to_expand(out);
    ZSTD_outBuffer target{room.data(), room.size(), 0};
    expected = ZSTD_decompressStream(context.get(), &target, &source);
    if (ZSTD_isError(expected)) reject("zstd", ZSTD_getErrorName(expected));
    if (expected != 0 && source.pos == source.size && target.pos < target.size) reject("zstd", "it is cut short");
    commit_expanded(out, target.pos);
  }
}

void zstd_compress(ByteSpan plain, Scratch& out) {
  thread_local const std::unique_ptr<ZSTD_CCtx, FreeWith<ZSTD_freeCCtx>> context(ZSTD_createCCtx());
  INVARIANT(context != nullptr);
  const auto room = out.room(ZSTD_compressBound(plain.size()));
  const auto size =
      ZSTD_compressCCtx(context.get(), room.data(), room.size(), plain.data(), plain.size(), ZSTD_CLEVEL_DEFAULT);
  INVARIANT(!ZSTD_isError(size));
  out.commit(size);
}

void copy_plain(ByteSpan plain, Scratch& out) { out.append(plain); }

struct Codec {
  void (*compress)(ByteSpan, Scratch&);
  void (*decompress)(ByteSpan, Scratch&);
};

Codec codec_for(Compression compression) {
  switch (compression) {
    case Compression::none:
      return {copy_plain, copy_plain};
    case Compression::gzip:
      return {gzip_compress, gzip_decompress};
    case Compression::snappy:
      return {snappy_compress, snappy_decompress};
    case Compression::lz4:
      return {lz4_compress, lz4_decompress};
    case Compression::zstd:
      return {zstd_compress, zstd_decompress};
  }
  throw Malformed("unknown compression type " + std::to_string(raw(compression)));
}

}  // namespace

void compress(Compression compression, ByteSpan plain, Scratch& out) { codec_for(compression).compress(plain, out); }

void decompress(Compression compression, ByteSpan compressed, Scratch& out) {
  codec_for(compression).decompress(compressed, out);
}

}  // namespace understudy
