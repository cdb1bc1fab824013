// Finds where topics' znodes differ from what the controller stored, and makes each difference true or puts it back.
#pragma once

#include <map>
#include <set>

#include "actors/controller/zk_store.hpp"

namespace understudy {

// For one term of office.
class EditedTopics {
 public:
  EditedTopics(Context& context, ZkStore& store, ActiveController& controller, Profile profile)
      : context_(context), store_(store), controller_(controller), at_once_(profile == Profile::fast) {}

  // Looks at every znode. `ready` is called when no write of the controller's can trip over a missing one.
  void start(bool newly_elected, std::function<void()> ready);
  // Someone else's.
  void notice(std::span<const ZkEvent> events);

 private:
  // What to look at, besides a topic's own znode and its settings, and what to do about it.
  struct Suspect {
    std::vector<std::size_t> partitions;
    bool repairs = false;           // Missing znodes, and states.
    bool takes_assignment = false;  // Added partitions are always taken, as Kafka does.
    bool takes_settings = false;
    std::uint64_t revision = 0;
  };

  using Suspects = std::map<std::string, Suspect, std::less<>>;
  using Results = std::span<const ZkResult>;

  struct Edit {
    std::function<void(Draft&)> decide;
    std::function<void()> done;
  };

  void note(const ZkEvent& event);
  void suspect(std::string_view name, const Suspect& more);
  void look();
  void judge(const std::string& name, const Suspect& suspect, Results results);
  void judge_new_topic(const std::string& name, const ZkResult& znode, const ZkResult& config);
  void judge_assignment(StoredTopic& topic, const ZkResult& znode, bool takes_changes);
  void judge_settings(StoredTopic& topic, const ZkResult& config);
  void judge_states(const StoredTopic& topic, const std::vector<std::size_t>& partitions, Results results);
  void act();
  void put_back(const std::string& name, ZkOp op, std::string_view reason);
  void tell(const std::string& name, const std::string& text, LogLevel level = LogLevel::warning);

  Context& context_;
  ZkStore& store_;
  ActiveController& controller_;
  bool at_once_;
  std::function<void()> ready_;
  Suspects suspects_;
  std::vector<Edit> edits_;
  bool busy_ = true;  // One round of reading, deciding and writing is under way at a time.
};

}  // namespace understudy
