// `groups`, with the flags and the layout of kafka-consumer-groups.
#include "tools/client/groups.hpp"

#include <algorithm>
#include <array>

#include "tools/client/admin.hpp"
#include "tools/commands/client_commands.hpp"
#include "tools/commands/offset_reset.hpp"
#include "tools/control/json.hpp"

namespace understudy {
namespace {

using client::Client;
using client::ClientError;
using client::GroupClient;
using client::GroupDescription;
using client::TopicPartition;

constexpr std::array<std::string_view, 2> type_names = {"classic", "consumer"};
constexpr std::array<std::string_view, 7> state_names = {
    "empty", "preparingrebalance", "completingrebalance", "stable", "assigning", "reconciling", "dead"};

// Every view is a list of JSON objects, and its table shows some of their keys.
struct Column {
  const char* heading;
  const char* key;
  std::size_t width = 15;  // At least.
};
using Columns = std::vector<Column>;

std::string group_cell(const Json& value) {
  if (value.is_null() || (value.is_string() && value.get_ref<const std::string&>().empty()) ||
      (value.is_object() && value.empty()))
    return "-";
  if (value.is_string()) return printable(value.get_ref<const std::string&>());
  if (!value.is_object()) return value.dump();
  std::vector<std::string> topics;
  for (const auto& [topic, partitions] : value.items()) {
    topics.push_back(printable(topic) + ":" + join(partitions.get<std::vector<std::int32_t>>(), ","));
  }
  return join(topics, ";");
}

std::string group_table(Columns columns, const Json& rows) {
  for (auto& column : columns) {
    column.width = std::max(column.width, std::string_view(column.heading).size());
    for (const auto& row : rows) column.width = std::max(column.width, group_cell(row.at(column.key)).size());
  }
  const auto line = [&columns](auto text_of) {
    std::string text;
    for (const auto& column : columns) text += fmt::format("{:<{}} ", text_of(column), column.width);
    return std::string(trim(text)) + '\n';
  };
  auto text = line([](const Column& column) { return column.heading; });
  for (const auto& row : rows) text += line([&row](const Column& column) { return group_cell(row.at(column.key)); });
  return text;
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json by_topic(const std::set<TopicPartition>& partitions) {
  auto topics = Json::object();
  for (const auto& partition : partitions) topics[partition.topic].push_back(partition.index);
  return topics;
}

Task<> refresh_topics(Client& client, const std::set<TopicPartition>& partitions, Instant deadline) {
  std::vector<std::string> names;
  for (const auto& partition : partitions) {
    if (names.empty() || names.back() != partition.topic) names.push_back(partition.topic);
  }
  while (true) {
    const bool answered = co_await client.refresh(names);
    if (answered) co_return;
    co_await client.back_off("reach a broker", deadline);
  }
}

class Groups final : public ClientCommand {
 public:
  void describe(Options& options) override {
    ClientCommand::describe(options);
    options.flag("--list", list_, "List the groups");
    options.flag("--describe", describe_, "Show each partition's committed offset, lag and owner");
    options.flag("--delete", delete_, "Delete empty groups, with their offsets");
    options.flag("--delete-offsets", delete_offsets_, "Delete one group's offsets for topics that it does not read");
    options.flag("--reset-offsets", reset_offsets_, "Move the offsets of an empty group");
    options.value("--group", "ID", group_ids_, "The group; may be repeated");
    options.flag("--all-groups", all_groups_, "Every group");
    options.value("--topic", "NAME[:0,1]", topics_, "For offsets: a topic, or some of its partitions; may be repeated");
    options.flag("--all-topics", all_topics_, "With --reset-offsets: every partition that the group has an offset for");
    options.flag("--offsets", offsets_, "With --describe: show offsets, which is the default");
    options.flag("--members", members_, "With --describe: show the members");
    options.flag("--state", state_, "With --describe or --list: show the state");
    options.flag("--type", type_, "With --list: show the protocol");
    options.value("only", "STATE,TYPE,...", filters_, "After --list --state or --type: only such groups");
    options.flag("--verbose", verbose_, "With --describe: add epochs and assignments");
    reset_.describe(options);
    options.flag("--dry-run", dry_run_, "With --reset-offsets: only show the new offsets, which is the default");
    options.flag("--execute", execute_, "With --reset-offsets: commit the new offsets");
    options.flag("--export", export_, "With --reset-offsets: print the new offsets as CSV, for --from-file");
    options.value("--timeout", "DURATION", timeout_, "How long to keep trying (default 10s)");
  }

  Task<ExitStatus> run(CommandContext& context) override {
    check_usage();
    auto options = co_await client_options(context, timeout_);
    Client client(context.script, std::move(options));
    deadline_ = context.script.now() + timeout_;
    auto rows = Json::array();
    if (list_ || all_groups_) co_await list(client, rows);
    // One group's failure does not keep the rest from being done.
    auto status = ExitStatus::done;
    for (const auto& id : group_ids_) {
      try {
        GroupClient group(client, id);
        if (describe_) co_await show(client, group, rows, context.output);
        if (delete_) co_await remove(group, rows);
        if (delete_offsets_) co_await remove_offsets(client, group, rows);
        if (reset_offsets_) co_await reset(client, group, rows);
      } catch (const ClientError& error) {
        context.output.error_line("understudy: {}", error.what());
        status = ExitStatus::failed;
      }
    }
    if (json || !rows.empty()) context.output.write(json ? json_text({{rows_key(), rows}}) + '\n' : text_of(rows));
    if (reset_offsets_ && !execute_ && !dry_run_ && !export_ && !rows.empty()) {
      context.output.error_line("Nothing was changed. Add --execute to commit these offsets.");
    }
    co_return status;
  }

 private:
  void check_usage() {
    const auto require = [](bool holds, const char* message) {
      if (!holds) throw std::invalid_argument(message);
    };
    const auto count = [](auto... flags) { return (int{flags} + ...); };
    require(count(list_, describe_, delete_, delete_offsets_, reset_offsets_) == 1,
            "give one of --list, --describe, --delete, --delete-offsets and --reset-offsets");
    require(count(list_, all_groups_, !group_ids_.empty()) == 1,
            list_ ? "--list takes neither --group nor --all-groups" : "give either --group or --all-groups");
    require(count(offsets_, members_, state_) <= 1, "give at most one of --offsets, --members and --state");
    require(describe_ || !(offsets_ || members_ || verbose_), "--offsets, --members and --verbose need --describe");
    require(list_ || !(type_ || (state_ && !describe_)), "--type needs --list, and --state needs --list or --describe");
    require(filters_.empty() || (list_ && (state_ || type_)), "only --list --state and --list --type take a filter");
    require(topics_.empty() || delete_offsets_ || reset_offsets_, "--topic needs --delete-offsets or --reset-offsets");
    require(!delete_offsets_ || (group_ids_.size() == 1 && !topics_.empty()),
            "--delete-offsets needs one --group, and --topic");
    if (reset_offsets_) {
      require(reset_.strategy_count() == 1,
              "give one of --to-earliest, --to-latest, --to-current, --to-offset, --shift-by, --to-datetime, "
              "--by-duration and --from-file");
      require(count(all_topics_, !topics_.empty(), reset_.names_partitions()) == 1,
              "give one of --topic, --all-topics and --from-file");
      require(!dry_run_ || !execute_, "give at most one of --dry-run and --execute");
      reset_.prepare();
    } else {
      require(reset_.strategy_count() + count(all_topics_, dry_run_, execute_, export_) == 0,
              "the options that say how to reset offsets need --reset-offsets");
    }
    read_filters();
    read_topics();
  }

  void read_filters() {
    for (const auto& filter : filters_) {
      for (const auto word : split(filter, ',')) {
        auto name = lower_case(trim(word));
        const bool is_type = std::ranges::count(type_names, name) > 0;
        if (!is_type && std::ranges::count(state_names, name) == 0) {
          throw std::invalid_argument(fmt::format("{} is neither a state ({}) nor a type ({})", quote(word),
                                                  join(state_names, ", "), join(type_names, ", ")));
        }
        (is_type ? wanted_types_ : wanted_states_).insert(std::move(name));
      }
    }
  }

  void read_topics() {
    for (const auto& text : topics_) {
      const auto colon = text.find(':');
      auto& indexes = wanted_topics_[text.substr(0, colon)];
      if (colon == std::string::npos) continue;
      for (const auto word : split(std::string_view(text).substr(colon + 1), ',')) {
        const auto index = parse_number<std::int32_t>(word);
        if (!index || *index < 0) throw std::invalid_argument("--topic: " + quote(text) + " is not like orders:0,1");
        indexes.insert(*index);
      }
    }
  }

  Task<> list(Client& client, Json& rows) {
    const auto passes = [](const std::set<std::string>& wanted, const std::string& name) {
      return wanted.empty() || wanted.contains(lower_case(name));
    };
    const auto groups = co_await list_groups(client, deadline_);
    for (const auto& group : groups) {
      // As in Kafka, this leaves out other users of the protocol, such as Connect's workers.
      if (!group.protocol_type.empty() && group.protocol_type != "consumer") continue;
      if (!passes(wanted_states_, group.state) || !passes(wanted_types_, group.type)) continue;
      if (all_groups_) {
        group_ids_.push_back(group.group_id);
      } else {
        const auto* type = lower_case(group.type) == "consumer" ? "Consumer" : "Classic";
        rows.push_back({{"group", group.group_id}, {"type", type}, {"state", group.state}});
      }
    }
  }

  Task<> show(Client& client, GroupClient& group, Json& rows, Output& output) {
    const auto found = co_await group.describe(deadline_);
    if (!found) throw ClientError("there is no group " + quote(group.id()));
    if (!json && found->state == "Empty") {
      output.error_line("\nConsumer group '{}' has no active members.", printable(group.id()));
    } else if (!json && found->state != "Stable") {
      output.error_line("\nWarning: Consumer group '{}' is rebalancing.", printable(group.id()));
    }
    if (state_) {
      rows.push_back({{"group", group.id()},
                      {"coordinator", fmt::format("{}  ({})", group.endpoint().text(), raw(group.coordinator()))},
                      {"coordinator_id", raw(group.coordinator())},
                      {"assignment_strategy", found->assignor},
                      {"state", found->state},
                      {"group_epoch", or_null(found->epoch)},
                      {"target_assignment_epoch", or_null(found->target_epoch)},
                      {"members", found->members.size()}});
    } else if (members_) {
      add_members(group.id(), *found, rows);
    } else {
      co_await add_offsets(client, group, *found, rows);
    }
  }

  static void add_members(const std::string& id, const GroupDescription& group, Json& rows) {
    for (const auto& member : group.members) {
      rows.push_back({{"group", id},
                      {"consumer_id", member.id},
                      {"group_instance_id", or_null(member.instance_id)},
                      {"host", member.host},
                      {"client_id", member.client_id},
                      {"partitions", member.assigned.size()},
                      {"epoch", or_null(member.epoch)},
                      {"assignment", by_topic(member.assigned)},
                      {"target_epoch", or_null(group.target_epoch)},
                      {"target_assignment", by_topic(member.target)},
                      {"upgraded", member.upgraded}});
    }
  }

  Task<> add_offsets(Client& client, GroupClient& group, const GroupDescription& description, Json& rows) {
    const auto committed = co_await group.committed_offsets(deadline_);
    std::set<TopicPartition> partitions;
    std::map<TopicPartition, const client::GroupMember*> owners;
    for (const auto& [partition, offset] : committed) partitions.insert(partition);
    for (const auto& member : description.members) {
      partitions.insert(member.assigned.begin(), member.assigned.end());
      for (const auto& partition : member.assigned) owners[partition] = &member;
    }
    co_await refresh_topics(client, partitions, deadline_);
    for (const auto& partition : partitions) {
      std::optional<Offset> end;
      if (client.leader(partition).broker != no_node) {
        const auto listed = co_await list_offset(client, partition, client::latest_offset, deadline_);
        end = listed.offset;
      }
      const auto found = committed.find(partition);
      const auto* current = found != committed.end() ? &found->second : nullptr;
      const auto* owner = owners[partition];
      const bool has_epoch = current != nullptr && current->leader_epoch != no_leader_epoch;
      rows.push_back({{"group", group.id()},
                      {"topic", partition.topic},
                      {"partition", partition.index},
                      {"leader_epoch", has_epoch ? Json(raw(current->leader_epoch)) : Json()},
                      {"current_offset", current != nullptr ? Json(current->offset) : Json()},
                      {"log_end_offset", or_null(end)},
                      {"lag", current != nullptr && end ? Json(*end - current->offset) : Json()},
                      {"consumer_id", owner != nullptr ? Json(owner->id) : Json()},
                      {"host", owner != nullptr ? Json(owner->host) : Json()},
                      {"client_id", owner != nullptr ? Json(owner->client_id) : Json()}});
    }
  }

  static void check(ErrorCode error, std::string_view action, const GroupClient& group) {
    if (error == ErrorCode::none) return;
    if (error == ErrorCode::group_id_not_found) throw ClientError("there is no group " + quote(group.id()));
    const bool is_in_use = error == ErrorCode::non_empty_group || error == ErrorCode::unknown_member_id;
    throw ClientError(fmt::format("could not {} group {}: {}", action, quote(group.id()),
                                  is_in_use ? "it has members; stop them first" : error_name(error)));
  }

  Task<> remove(GroupClient& group, Json& rows) const {
    const kafka::DeleteGroupsRequest request{{group.id()}};
    const auto response = co_await group.call(request, deadline_);
    check(client::group_error(response), "delete", group);
    rows.push_back(group.id());
  }

  Task<std::set<TopicPartition>> wanted_partitions(Client& client) const {
    std::set<TopicPartition> partitions;
    for (const auto& [name, indexes] : wanted_topics_) {
      const std::set<TopicPartition> first{{name, 0}};
      co_await refresh_topics(client, first, deadline_);
      for (const auto index : indexes) partitions.insert({name, index});
      const auto count = indexes.empty() ? std::max<std::ptrdiff_t>(std::ssize(client.topic(name).leaders), 1) : 0;
      for (std::int32_t index = 0; index < count; ++index) partitions.insert({name, index});
    }
    co_return partitions;
  }

  static void check_exist(Client& client, const std::set<TopicPartition>& partitions) {
    for (const auto& partition : partitions) {
      const auto& topic = client.topic(partition.topic);
      if (topic.leaders.empty()) throw ClientError("there is no topic " + quote(partition.topic));
      check_partition(partition.topic, topic, partition.index);
    }
  }

  Task<> remove_offsets(Client& client, GroupClient& group, Json& rows) const {
    const auto partitions = co_await wanted_partitions(client);
    check_exist(client, partitions);
    kafka::OffsetDeleteRequest request{group.id()};
    for (const auto& [topic, index] : partitions) {
      if (request.topics.empty() || request.topics.back().name != topic) request.topics.push_back({topic});
      request.topics.back().partitions.push_back(index);
    }
    const auto response = co_await group.call(request, deadline_);
    check(response.error_code, "delete offsets of", group);
    auto first_error = ErrorCode::none;
    for (const auto& topic : response.topics) {
      for (const auto& [index, error] : topic.partitions) {
        if (first_error == ErrorCode::none) first_error = error;
        rows.push_back({{"topic", topic.name},
                        {"partition", index},
                        {"status", error == ErrorCode::none ? "Successful" : "Error: " + error_name(error)}});
      }
    }
    check(first_error, "delete every offset of", group);
  }

  Task<> reset(Client& client, GroupClient& group, Json& rows) const {
    const auto found = co_await group.describe(deadline_);
    if (found && found->state != "Empty") check(ErrorCode::non_empty_group, "reset the offsets of", group);
    auto partitions = co_await wanted_partitions(client);
    if (reset_.names_partitions()) partitions = reset_.partitions_in_file(group.id());
    if (all_topics_) {
      if (!found) check(ErrorCode::group_id_not_found, "", group);
      const auto committed = co_await group.committed_offsets(deadline_);
      for (const auto& [partition, offset] : committed) partitions.insert(partition);
    }
    co_await refresh_topics(client, partitions, deadline_);
    check_exist(client, partitions);
    const auto offsets = co_await reset_.plan(client, group, std::move(partitions), deadline_);
    if (execute_) {
      const auto request = group.commit_request(offsets);
      const auto response = co_await group.call(request, deadline_);
      check(client::group_error(response), "reset the offsets of", group);
    }
    for (const auto& [partition, offset] : offsets) {
      rows.push_back(
          {{"group", group.id()}, {"topic", partition.topic}, {"partition", partition.index}, {"new_offset", offset}});
    }
  }

  [[nodiscard]] const char* rows_key() const {
    if (delete_) return "deleted";
    if (list_ || state_) return "groups";
    return members_ ? "members" : "offsets";
  }

  [[nodiscard]] std::string text_of(const Json& rows) const {
    std::string text;
    if (delete_) {
      for (const auto& id : rows) text += fmt::format("{}'{}'", text.empty() ? "" : ", ", group_cell(id));
      return fmt::format("Deletion of requested consumer groups ({}) was successful.\n", text);
    }
    if (list_ && !state_ && !type_) {
      for (const auto& row : rows) text += group_cell(row.at("group")) + '\n';
    } else if (export_) {
      for (const auto& row : rows) {
        text +=
            fmt::format("{}{},{},{}\n", group_ids_.size() > 1 ? group_cell(row.at("group")) + "," : "",
                        group_cell(row.at("topic")), group_cell(row.at("partition")), group_cell(row.at("new_offset")));
      }
    } else {
      text = (list_ ? "" : "\n") + group_table(columns(rows), rows);
    }
    return text;
  }

  [[nodiscard]] Columns columns(const Json& rows) const {
    Columns shown;
    const auto add = [&shown](bool wanted, const Columns& more) {
      if (wanted) shown.insert(shown.end(), more.begin(), more.end());
    };
    const Columns partition{{"TOPIC", "topic"}, {"PARTITION", "partition", 10}};
    const Columns client{{"HOST", "host"}, {"CLIENT-ID", "client_id"}};
    add(!delete_offsets_, {{"GROUP", "group", list_ ? 25U : 15U}});
    if (list_) {
      add(type_, {{"TYPE", "type", 20}});
      add(state_, {{"STATE", "state"}});
    } else if (!describe_) {
      add(true, partition);
      add(true, {delete_offsets_ ? Column{"STATUS", "status"} : Column{"NEW-OFFSET", "new_offset"}});
    } else if (state_) {
      add(true, {{"COORDINATOR (ID)", "coordinator", 25},
                 {"ASSIGNMENT-STRATEGY", "assignment_strategy", 20},
                 {"STATE", "state", 20}});
      add(verbose_, {{"GROUP-EPOCH", "group_epoch"}, {"TARGET-ASSIGNMENT-EPOCH", "target_assignment_epoch", 25}});
      add(true, {{"#MEMBERS", "members"}});
    } else if (members_) {
      // NOLINTNEXTLINE(modernize-use-ranges): a JSON array is not a C++20 range.
      const auto any_row = [&rows](auto test) { return std::any_of(rows.begin(), rows.end(), test); };
      const auto is_static = [](const Json& row) { return !row.at("group_instance_id").is_null(); };
      add(true, {{"CONSUMER-ID", "consumer_id"}});
      add(any_row(is_static), {{"GROUP-INSTANCE-ID", "group_instance_id"}});
      add(true, client);
      add(true, {{"#PARTITIONS", "partitions"}});
      add(verbose_, {{"CURRENT-EPOCH", "epoch"},
                     {"CURRENT-ASSIGNMENT", "assignment", 20},
                     {"TARGET-EPOCH", "target_epoch"},
                     {"TARGET-ASSIGNMENT", "target_assignment", 20}});
      const auto awaits_upgrade = [](const Json& row) {
        return !row.at("epoch").is_null() && row.at("upgraded") == false;
      };
      add(verbose_ && any_row(awaits_upgrade), {{"UPGRADED", "upgraded"}});
    } else {
      add(true, partition);
      add(verbose_, {{"LEADER-EPOCH", "leader_epoch"}});
      add(true, {{"CURRENT-OFFSET", "current_offset"},
                 {"LOG-END-OFFSET", "log_end_offset"},
                 {"LAG", "lag"},
                 {"CONSUMER-ID", "consumer_id"}});
      add(true, client);
    }
    return shown;
  }

  bool list_ = false;
  bool describe_ = false;
  bool delete_ = false;
  bool delete_offsets_ = false;
  bool reset_offsets_ = false;
  std::vector<std::string> group_ids_;
  bool all_groups_ = false;
  std::vector<std::string> topics_;
  bool all_topics_ = false;
  bool offsets_ = false;
  bool members_ = false;
  bool state_ = false;
  bool type_ = false;
  std::vector<std::string> filters_;
  bool verbose_ = false;
  OffsetReset reset_;
  bool dry_run_ = false;
  bool execute_ = false;
  bool export_ = false;
  Duration timeout_ = 10s;

  std::set<std::string> wanted_states_;
  std::set<std::string> wanted_types_;
  std::map<std::string, std::set<std::int32_t>> wanted_topics_;  // No partitions stands for all.
  Instant deadline_;
};

}  // namespace

CommandEntry groups_command() {
  return {"groups", "List, describe or delete consumer groups, or move their offsets",
          "Examples:\n"
          "  understudy groups --describe --group billing\n"
          "  understudy groups --reset-offsets --group billing --topic orders --to-earliest --execute",
          make_command<Groups>};
}

}  // namespace understudy
