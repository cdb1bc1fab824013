#pragma once

#include <chrono>

#include "tools/commands/command.hpp"

namespace understudy {

// The process's standard output and standard error.
class Terminal final : public Output {
 public:
  Terminal() = default;
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal() override { erase_progress(); }

  void write(std::string_view text) override;
  void write_error(std::string_view text) override;
  [[nodiscard]] bool shows_progress() const override;
  void progress(std::string_view text) override;

 private:
  void erase_progress();

  // Short work shows none.
  std::chrono::steady_clock::time_point next_progress_ = std::chrono::steady_clock::now() + 500ms;
  bool has_progress_ = false;
};

}  // namespace understudy
