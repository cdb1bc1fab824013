#pragma once

#include <functional>
#include <map>

#include "protocol/kafka/group_records.hpp"

namespace understudy {

// One group's offsets: those in force, and those that wait for their transaction's marker.
class GroupOffsets {
 public:
  struct Entry {
    kafka::OffsetValue value;
    Offset position = 0;  // Of its record. Of two commits the later record wins, whenever its transaction ends.
  };
  using Partitions = std::map<std::int32_t, Entry>;
  using Topics = std::map<std::string, Partitions, std::less<>>;
  using Condition = std::function<bool(const std::string& topic, std::int32_t partition, const kafka::OffsetValue&)>;

  // With no_producer it is in force at once.
  void put(ProducerId producer, const std::string& topic, std::int32_t partition, Entry entry);
  void end_transaction(ProducerId producer, bool committed);
  // Drops its pending offsets too. True if there was anything to drop.
  bool erase(const std::string& topic, std::int32_t partition);

  [[nodiscard]] const Topics& committed() const { return committed_; }
  [[nodiscard]] const kafka::OffsetValue* find(std::string_view topic, std::int32_t partition) const;
  [[nodiscard]] bool is_pending(std::string_view topic, std::int32_t partition) const;
  [[nodiscard]] bool empty() const { return committed_.empty() && pending_.empty(); }
  // The partitions with an offset, committed or pending, that meets the condition. One may be listed twice.
  [[nodiscard]] std::vector<std::pair<std::string, std::int32_t>> select(const Condition& condition) const;

 private:
  Topics committed_;
  std::map<ProducerId, Topics> pending_;
};

}  // namespace understudy
