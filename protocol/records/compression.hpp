// Kafka's four codecs. Each thread makes a codec's context on first use and keeps it.
#pragma once

#include "protocol/malformed.hpp"
#include "protocol/records/batch.hpp"
#include "protocol/records/scratch.hpp"

namespace understudy {

// The most that one batch may expand to. It is above the largest request, so any batch that could have been sent
// uncompressed fits.
inline constexpr std::size_t decompressed_size_max = std::size_t{128} << 20U;

class DecompressedTooLarge : public Malformed {
 public:
  DecompressedTooLarge() : Malformed("the batch expands to more than 128 MiB") {}
};

// Both append to `out`.
void compress(Compression compression, ByteSpan plain, Scratch& out);
// Throws Malformed, also for forms that Java's consumers could not read.
void decompress(Compression compression, ByteSpan compressed, Scratch& out);

}  // namespace understudy
