// DescribeGroups (key 15), ListGroups (16), DeleteGroups (42) and ConsumerGroupDescribe (69).
// ListGroups names only the groups that this broker coordinates: clients ask every broker.
#include "protocol/kafka/group_admin.hpp"

#include <algorithm>
#include <set>

#include "actors/broker/apis/apis.hpp"
#include "actors/broker/apis/group_routing.hpp"
#include "protocol/kafka/consumer_group.hpp"

namespace understudy {
namespace {

using kafka::ListGroupsResponse;

constexpr std::int16_t first_describe_version_with_not_found = 6;

void add_operations(const Call& call, auto& group) {
  if (group.error_code == ErrorCode::none)
    group.authorized_operations = call.allowed_operations(AclResource::group, group.group_id);
}

void serve_describe_groups(Call& call, kafka::DescribeGroupsRequest request) {
  using Response = kafka::DescribeGroupsResponse;
  auto& results = call.keep<GroupResults<Response>>(
      call,
      [&call, version = call.version(), with_operations = request.include_authorized_operations](Response& response) {
        for (auto& group : response.groups) {
          // The state Dead says it instead.
          if (group.error_code == ErrorCode::group_id_not_found && version < first_describe_version_with_not_found) {
            group.error_code = ErrorCode::none;
          }
          if (with_operations) add_operations(call, group);
        }
      });
  for (const auto& id : request.group_ids) results.ask(id, DescribeClassicGroup{id});
  results.asked_all();
}

void serve_consumer_group_describe(Call& call, kafka::ConsumerGroupDescribeRequest request) {
  using Response = kafka::ConsumerGroupDescribeResponse;
  auto& results = call.keep<GroupResults<Response>>(
      call, [&call, with_operations = request.include_authorized_operations](Response& response) {
        for (auto& group : response.groups) {
          if (with_operations) add_operations(call, group);
        }
      });
  for (const auto& id : request.group_ids) {
    id.empty() ? results.add(id, ErrorCode::invalid_group_id) : results.ask(id, DescribeConsumerGroup{id});
  }
  results.asked_all();
}

void serve_delete_groups(Call& call, kafka::DeleteGroupsRequest request) {
  auto& results = call.keep<GroupResults<kafka::DeleteGroupsResponse>>(call, [](auto&) {});
  std::set<std::string_view> asked;
  for (const auto& id : request.group_ids) {
    if (asked.insert(id).second) results.ask(id, DeleteGroup{id});
  }
  results.asked_all();
}

void serve_list_groups(Call& call, kafka::ListGroupsRequest request) {
  struct Listing {
    ListGroupsResponse response;
    std::size_t missing = 0;
  };
  const auto coordinators = local_coordinators(call, Role::group_coordinator);
  auto& listing = call.keep<Listing>(Listing{.missing = coordinators.size()});
  if (coordinators.empty()) return call.respond(listing.response);
  const auto collect = [&call, &listing](ErrorCode error, ListGroupsResponse* part) {
    // A partition that has just moved is listed by its new leader.
    if (part == nullptr && error != ErrorCode::not_coordinator) return call.respond(ListGroupsResponse{0, error});
    if (part != nullptr) std::ranges::move(part->groups, std::back_inserter(listing.response.groups));
    if (--listing.missing == 0) call.respond(listing.response);
  };
  for (const auto& coordinator : coordinators) ask_coordinator<ListGroupsResponse>(call, coordinator, request, collect);
}

}  // namespace

const Api describe_groups_api = api_of<kafka::DescribeGroupsRequest, serve_describe_groups>();
const Api consumer_group_describe_api = api_of<kafka::ConsumerGroupDescribeRequest, serve_consumer_group_describe>();
const Api delete_groups_api = api_of<kafka::DeleteGroupsRequest, serve_delete_groups>();
const Api list_groups_api = api_of<kafka::ListGroupsRequest, serve_list_groups>();

}  // namespace understudy
