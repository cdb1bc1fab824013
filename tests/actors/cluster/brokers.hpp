#pragma once

#include "protocol/ids.hpp"

namespace understudy {

inline constexpr NodeId one{1};
inline constexpr NodeId two{2};
inline constexpr NodeId three{3};

}  // namespace understudy
