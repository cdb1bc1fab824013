#pragma once

#include <string>
#include <utility>

#include "runtime/disk/file_system.hpp"

namespace understudy {

// One folder of a node's directory, seen as the whole of it. With no name, it is the whole.
class Folder final : public FileSystem {
 public:
  Folder(FileSystem& node, std::string name) : node_(node), name_(std::move(name)) {}

  // Durably, unless it is there already.
  void create() {
    if (name_.empty()) return;
    node_.make_directory(name_);
    node_.sync_directory("");
  }

  void append(const std::string& path, std::uint64_t position, std::span<const ByteSpan> parts) override {
    node_.append(inside(path), position, parts);
  }
  [[nodiscard]] Bytes read(const std::string& path, std::uint64_t position, std::size_t size) override {
    return node_.read(inside(path), position, size);
  }
  [[nodiscard]] std::optional<std::uint64_t> size(const std::string& path) override { return node_.size(inside(path)); }
  [[nodiscard]] std::vector<std::string> list(const std::string& path) override { return node_.list(inside(path)); }
  bool make_directory(const std::string& path) override { return node_.make_directory(inside(path)); }
  void sync(const std::string& path) override { node_.sync(inside(path)); }
  void sync_directory(const std::string& path) override { node_.sync_directory(inside(path)); }
  void truncate(const std::string& path, std::uint64_t size) override { node_.truncate(inside(path), size); }
  void rename(const std::string& from, const std::string& to) override { node_.rename(inside(from), inside(to)); }
  void remove(const std::string& path) override { node_.remove(inside(path)); }
  [[nodiscard]] DiskSpace space() const override { return node_.space(); }
  [[nodiscard]] std::string display(const std::string& path) const override { return node_.display(inside(path)); }

 private:
  [[nodiscard]] std::string inside(const std::string& path) const {
    if (name_.empty()) return path;
    return path.empty() ? name_ : name_ + '/' + path;
  }

  FileSystem& node_;
  std::string name_;
};

}  // namespace understudy
