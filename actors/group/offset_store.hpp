#pragma once

#include <set>

#include "actors/group/group.hpp"
#include "actors/group/group_offsets.hpp"
#include "actors/group/messages.hpp"

namespace understudy {

// Answers a commit with `error`, except for the partitions that do not exist.
[[nodiscard]] kafka::OffsetCommitResponse answer_commit(const kafka::OffsetCommitRequest& request,
                                                        const ClusterView& view, bool by_topic_id, ErrorCode error);

// The offsets of all of one coordinator's groups.
class OffsetStore {
 public:
  // Given the partitions that would be written, decides whether they may be.
  using Admission = std::function<ErrorCode(std::span<const PartitionId>)>;

  explicit OffsetStore(Coordinator& coordinator) : coordinator_(coordinator) {}

  void replay(const BatchHeader& batch, const Record& record);
  void end_transaction(ProducerId producer, bool committed);

  [[nodiscard]] kafka::OffsetCommitResponse commit(const FromClient<kafka::OffsetCommitRequest>& commit,
                                                   const Admission& admit);
  [[nodiscard]] kafka::OffsetCommitResponse commit(CommitTransactionalOffsets& commit, const Admission& admit);
  [[nodiscard]] std::vector<kafka::OffsetFetchResponse::Topic> fetch(const FetchGroupOffsets& request) const;
  [[nodiscard]] kafka::OffsetDeleteResponse erase(const kafka::OffsetDeleteRequest& request, const Group& group);

  void erase_group(const std::string& group_id);
  void erase_topics(const std::set<TopicId>& deleted);
  void erase_expired(const Group& group);

  [[nodiscard]] std::vector<CommittedTopic> survey(const std::string& group_id) const;
  [[nodiscard]] const std::map<std::string, GroupOffsets>& groups() const { return groups_; }

 private:
  struct Accepted {
    kafka::OffsetKey key;
    kafka::OffsetValue value;
    Record record;
  };

  // Fills in the response, and gives what is to be written.
  [[nodiscard]] std::vector<Accepted> accept(const kafka::OffsetCommitRequest& request, bool by_topic_id,
                                             const Admission& admit, kafka::OffsetCommitResponse& response) const;
  void put(ProducerId producer, const kafka::OffsetKey& key, kafka::OffsetValue value, Offset position);
  bool drop(const kafka::OffsetKey& key);
  void erase(const kafka::OffsetKey& key);
  void erase_if(const std::string& group_id, const GroupOffsets::Condition& condition);

  Coordinator& coordinator_;
  std::map<std::string, GroupOffsets> groups_;                // Only those with offsets.
  std::map<ProducerId, std::set<std::string>> transactions_;  // The groups that each open one has committed for.
};

}  // namespace understudy
