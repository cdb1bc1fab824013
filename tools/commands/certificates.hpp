#pragma once

#include <string>
#include <vector>

namespace understudy {

// In PEM.
struct KeyPair {
  std::string certificate;
  std::string key;
};

// These two throw std::runtime_error.
[[nodiscard]] KeyPair make_authority(const std::string& name);
// `hosts` are the names and addresses under which a server may show it.
[[nodiscard]] KeyPair make_certificate(const KeyPair& authority, const std::string& name,
                                       const std::vector<std::string>& hosts = {});

}  // namespace understudy
