// Several strings of any bytes as one name in ASCII, which a znode's path and a JSON key both keep as it is.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace understudy {

[[nodiscard]] std::string stored_name(std::initializer_list<std::string_view> parts);
// Empty if it is malformed.
[[nodiscard]] std::vector<std::string> parts_of_stored_name(std::string_view name);

}  // namespace understudy
