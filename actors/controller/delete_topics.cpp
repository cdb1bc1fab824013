// DeleteTopics (key 20), with the checks and messages of Kafka 4. The client is answered once the topic is hidden;
// its replicas are deleted afterwards, and those of a broker that is down when it returns.
#include "actors/controller/forwarded.hpp"

namespace understudy {
namespace {

using DoomedTopic = kafka::DeleteTopicsRequest::Topic;
using DeletionResult = kafka::DeleteTopicsResponse::Topic;

constexpr std::int16_t first_version_with_disabled_error = 3;

DeletionResult refuse(const DoomedTopic& target, ErrorCode error, std::string message) {
  return {target.name, target.topic_id, error, std::move(message)};
}

// How often the request names each target.
using Mentions = std::map<std::pair<std::optional<std::string>, TopicId>, int>;

// The topic to delete, or why there is none.
DeletionResult resolve(const ClusterImage& image, const DoomedTopic& target, const Mentions& mentions) {
  const auto invalid = [&target](const char* message) { return refuse(target, ErrorCode::invalid_request, message); };
  const bool by_id = !target.topic_id.is_zero();
  if (!target.name && !by_id) return invalid("Neither topic name nor id were specified.");
  if (target.name && by_id) return invalid("You may not specify both topic name and topic id.");
  if (mentions.at({target.name, target.topic_id}) > 1) {
    return invalid(by_id ? "Duplicate topic id." : "Duplicate topic name.");
  }
  const auto* topic = target.name ? image.find_topic(*target.name) : image.find_topic(target.topic_id);
  if (topic == nullptr || topic->hidden) {
    return by_id ? refuse(target, ErrorCode::unknown_topic_id, "This server does not host this topic ID.")
                 : refuse(target, ErrorCode::unknown_topic_or_partition,
                          "This server does not host this topic-partition.");
  }
  const auto& info = topic->info;
  if (mentions.contains({info.name, {}}) && mentions.contains({std::nullopt, info.id})) {
    return refuse({info.name, info.id}, ErrorCode::invalid_request,
                  "The provided topic name maps to an ID that was already supplied.");
  }
  return {info.name, info.id};
}

}  // namespace

Failure decide_marked_deletion(Draft& draft, const std::string& topic) {
  const auto* found = draft.image().find_topic(topic);
  if (found == nullptr) return {ErrorCode::unknown_topic_or_partition, "There is no such topic."};
  if (found->hidden) return {};
  if (!draft.settings().delete_topic_enable) return {ErrorCode::topic_deletion_disabled, "Topic deletion is disabled."};
  draft.add(DeleteTopicRecord{.topic = found->info.id, .marked = true});
  return {};
}

kafka::DeleteTopicsResponse decide_delete_topics(Draft& draft, const kafka::DeleteTopicsRequest& request,
                                                 std::int16_t version) {
  Mentions mentions;
  std::vector<DoomedTopic> targets;
  const auto add = [&](const DoomedTopic& target) {
    if (++mentions[{target.name, target.topic_id}] == 1) targets.push_back(target);
  };
  for (const auto& name : request.topic_names) add({name});
  for (const auto& target : request.topics) add(target);

  const auto disabled =
      version < first_version_with_disabled_error ? ErrorCode::invalid_request : ErrorCode::topic_deletion_disabled;
  kafka::DeleteTopicsResponse response;
  for (const auto& target : targets) {
    auto result = draft.settings().delete_topic_enable ? resolve(draft.image(), target, mentions)
                                                       : refuse(target, disabled, "Topic deletion is disabled.");
    if (result.error_code == ErrorCode::none) draft.add(DeleteTopicRecord{result.topic_id});
    response.topics.push_back(std::move(result));
  }
  return response;
}

}  // namespace understudy
