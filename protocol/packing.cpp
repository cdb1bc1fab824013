#include "protocol/packing.hpp"

namespace understudy::packing {

msgpack::object_handle parse(ByteSpan bytes) {
  constexpr std::size_t depth_max = 32;
  // Every element takes a byte, so no honest count is above the size of the input.
  const auto size = bytes.size();
  const msgpack::unpack_limit limit(size, size, size, size, size, depth_max);
  const auto by_reference = [](msgpack::type::object_type, std::size_t, void*) { return true; };
  try {
    return msgpack::unpack(reinterpret_cast<const char*>(bytes.data()), size, by_reference, nullptr, limit);
  } catch (const msgpack::unpack_error& error) {
    throw Malformed(std::string("bad msgpack: ") + error.what());
  }
}

}  // namespace understudy::packing
