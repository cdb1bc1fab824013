// The requests that tools leave under /admin: reassignments, preferred elections and topic deletions.
#pragma once

#include <map>
#include <set>

#include "actors/controller/zk_store.hpp"
#include "actors/controller/znodes.hpp"

namespace understudy {

// For one term of office. It begins with the requests that it finds. Each is removed only once its work is stored, so a
// successor finds what is left.
class AdminZnodes {
 public:
  AdminZnodes(Context& context, ZkStore& store, ActiveController& controller);

  // Someone else's.
  void notice(const ZkEvent& event);

 private:
  using Entries = std::vector<znodes::AdminEntry>;

  // A znode that lists partitions. One round of reading, deciding and writing is under way for it at a time.
  struct List {
    const char* path;
    bool is_new = true;  // Only its creation starts work, as in Kafka.
    bool due = true;
    bool busy = false;
  };

  void look(List& list);
  void serve(List& list, const ZkResult& znode);
  void start_reassignments(Draft& draft, const Entries& entries);
  void hold_elections(Draft& draft, const Entries& entries);
  void trim(List& list, Entries entries, std::int32_t version);
  [[nodiscard]] bool is_finished(const znodes::AdminEntry& entry) const;
  void on_durable(std::span<const MetadataRecord> records);
  void delete_topics();
  void tell_skipped(const List& list, const std::vector<std::string>& reasons);

  Context& context_;
  ZkStore& store_;
  ActiveController& controller_;
  List reassignments_{znodes::reassignments};
  List elections_{znodes::preferred_elections};
  std::set<std::pair<std::string, std::int32_t>> taken_;  // The partitions that the reassignments began with.
  std::set<TopicId> moving_topics_;
  std::set<std::string> marked_;  // Topics whose deletion waits for its turn.
};

}  // namespace understudy
