// Handling any API alike. The schemas give like fields like names, so one walk by name serves them all.
#pragma once

#include <span>

#include "protocol/kafka/all.hpp"
#include "protocol/kafka/framing.hpp"
#include "protocol/malformed.hpp"

namespace understudy {

template <class T>
std::span<const T> items(const std::vector<T>& list) {
  return list;
}

template <class T>
std::span<const T> items(const std::optional<std::vector<T>>& list) {
  return list ? items(*list) : std::span<const T>();
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are the names of fields.
#define UNDERSTUDY_ECHO(from, to) \
  if constexpr (requires {        \
                  asked.from;     \
                  answer.to;      \
                })                \
  answer.to = asked.from
#define UNDERSTUDY_ECHO_EACH(from, to)                                                      \
  if constexpr (requires {                                                                  \
                  asked.from;                                                               \
                  answer.to;                                                                \
                }) {                                                                        \
    for (const auto& part : items(asked.from)) echo(part, answer.to.emplace_back(), error); \
  }
// NOLINTEND(bugprone-macro-parentheses)

// Gives the answer an entry for each thing asked about, with its name and the error.
template <class Asked, class Answer>
void echo([[maybe_unused]] const Asked& asked, [[maybe_unused]] Answer& answer, [[maybe_unused]] ErrorCode error) {
  if constexpr (requires { answer.error_code; }) answer.error_code = error;
  if constexpr (requires { answer.offset; }) answer.offset = -1;
  if constexpr (requires { answer.port; }) answer.port = -1;
  if constexpr (std::is_same_v<Asked, std::int32_t>) {
    if constexpr (requires { answer.index; }) answer.index = asked;
  } else if constexpr (std::is_same_v<Asked, std::string>) {
    if constexpr (requires { answer.name; }) answer.name = asked;
    if constexpr (requires { answer.key; }) answer.key = asked;
    if constexpr (requires { answer.group_id; }) answer.group_id = asked;
    if constexpr (requires { answer.transactional_id; }) answer.transactional_id = asked;
  } else {
    UNDERSTUDY_ECHO(name, name);
    UNDERSTUDY_ECHO(topic_id, topic_id);
    UNDERSTUDY_ECHO(index, index);
    UNDERSTUDY_ECHO(group_id, group_id);
    UNDERSTUDY_ECHO(member_id, member_id);
    UNDERSTUDY_ECHO(transactional_id, transactional_id);
    UNDERSTUDY_ECHO(entity, entity);
    UNDERSTUDY_ECHO(resource_type, resource_type);
    UNDERSTUDY_ECHO(resource_name, resource_name);
    if constexpr (requires { answer.topics; }) {
      UNDERSTUDY_ECHO(producer_id, producer_id);
    }
    UNDERSTUDY_ECHO_EACH(topics, topics)
    UNDERSTUDY_ECHO_EACH(topic_names, topics)
    UNDERSTUDY_ECHO_EACH(partitions, partitions)
    UNDERSTUDY_ECHO_EACH(groups, groups)
    UNDERSTUDY_ECHO_EACH(group_ids, groups)
    UNDERSTUDY_ECHO_EACH(coordinator_keys, coordinators)
    UNDERSTUDY_ECHO_EACH(resources, results)
    UNDERSTUDY_ECHO_EACH(transactions, transactions)
    UNDERSTUDY_ECHO_EACH(transactional_ids, transactions)
    UNDERSTUDY_ECHO_EACH(markers, markers)
    UNDERSTUDY_ECHO_EACH(creations, results)
    UNDERSTUDY_ECHO_EACH(filters, results)
    UNDERSTUDY_ECHO_EACH(entries, entries)
    UNDERSTUDY_ECHO_EACH(users, results)
    UNDERSTUDY_ECHO_EACH(deletions, results)
    UNDERSTUDY_ECHO_EACH(upsertions, results)
  }
}

// Gives false if the request is not one of these, or cannot be read.
template <class... Requests>
bool with_request(kafka::MessageTypes<Requests...> /*types*/, const kafka::RequestHeader& header, const Bytes& body,
                  const auto& use) {
  try {
    return (
        (header.api_key == Requests::api.key && (use(kafka::decode_body<Requests>(body, header.api_version)), true)) ||
        ...);
  } catch (const Malformed&) {
    return false;
  }
}

}  // namespace understudy
