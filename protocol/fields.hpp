#pragma once

// Lists a struct's fields for protocol/packing.hpp, without the cost of including msgpack here.
// Stored data is read by position: add fields at the end only.
#define UNDERSTUDY_FIELDS(...)           \
  template <class Visitor>               \
  void fields(Visitor&& visitor) {       \
    visitor(__VA_ARGS__);                \
  }                                      \
  template <class Visitor>               \
  void fields(Visitor&& visitor) const { \
    visitor(__VA_ARGS__);                \
  }
