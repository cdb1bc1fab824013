#pragma once

#include <string>
#include <vector>

namespace understudy {

// In PEM.
struct Certificates {
  struct Holder {
    std::string certificate;
    std::string key;
  };

  std::string authority;  // Its key is not kept, so it can never sign another.
  std::vector<Holder> holders;
};

// A new authority, and a certificate from it for each name. Throws std::runtime_error.
[[nodiscard]] Certificates make_certificates(const std::string& authority_name, const std::vector<std::string>& names);

}  // namespace understudy
