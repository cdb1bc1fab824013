#pragma once

#include <system_error>
#include <vector>

#include "runtime/disk/file_system.hpp"
#include "runtime/fault_rule.hpp"

namespace understudy {

// A disk as one job sees it while disk faults are in force. What is stored is never harmed, so healing is complete.
class StruckDisk final : public FileSystem {
 public:
  StruckDisk(FileSystem& files, const std::vector<SharedFaultRule>& rules) : files_(files), rules_(rules) {}

  // The slow disks that the job has used. Its result should wait for each.
  [[nodiscard]] const std::vector<SharedFaultRule>& slowed_by() const { return slowed_by_; }

  void append(const std::string& path, std::uint64_t position, std::span<const ByteSpan> parts) override;
  [[nodiscard]] Bytes read(const std::string& path, std::uint64_t position, std::size_t size) override;
  [[nodiscard]] std::optional<std::uint64_t> size(const std::string& path) override;
  [[nodiscard]] std::vector<std::string> list(const std::string& directory) override;
  bool make_directory(const std::string& directory) override;
  void sync(const std::string& path) override;
  void sync_directory(const std::string& directory) override;
  void truncate(const std::string& path, std::uint64_t size) override;
  void rename(const std::string& from, const std::string& to) override;
  void remove(const std::string& path) override;
  [[nodiscard]] DiskSpace space() const override;
  [[nodiscard]] std::string display(const std::string& path) const override { return files_.display(path); }

 private:
  // Counts a firing of each rule that does.
  [[nodiscard]] bool strikes(FaultRule::Effect effect, const std::string& path);
  // Throws if the disk has failed.
  void begin(const char* action, const std::string& path);
  [[noreturn]] void refuse(const char* action, const std::string& path, std::errc cause) const;

  FileSystem& files_;
  const std::vector<SharedFaultRule>& rules_;
  std::vector<SharedFaultRule> slowed_by_;
};

}  // namespace understudy
