#include "tools/node/peer_reports.hpp"

#include <algorithm>

#include "actors/cluster/cluster.hpp"
#include "protocol/messages/peers.hpp"
#include "tools/control/inspection.hpp"
#include "tools/control/json.hpp"

namespace understudy {
namespace {

constexpr Duration peer_answer_timeout = 3s;
constexpr Duration gathering_interval = 200ms;
constexpr std::string_view events_path = "/v1/events";
constexpr std::string_view explain_path = "/v1/explain";

std::string_view path_of(std::string_view target) { return target.substr(0, target.find('?')); }

Event event_of(const Json& entry) {
  const auto text = [&entry](const char* key) {
    return entry.at(key).is_null() ? "" : entry.at(key).get<std::string>();
  };
  Event event{
      .kind = parse_event_kind(text("kind")), .topic = text("topic"), .group = text("group"), .text = text("text")};
  if (const auto node = text("node"); !node.empty()) {
    event.node = node == node_name(operator_node) ? operator_node : parse_node_name(node);
  }
  if (!entry.at("partition").is_null()) event.partition = PartitionId{{}, entry.at("partition").get<std::int32_t>()};
  return event;
}

std::int64_t election_epoch(const Json& explanation) {
  const auto& election = explanation.at("election");
  return election.is_null() ? -1 : election.at("leader_epoch").get<std::int64_t>();
}

}  // namespace

PeerReports::PeerReports(Script& script)
    : script_(script), events_([this] { return event_time_.value_or(recorder_of(script_.context()).now()); }) {
  script_.on<PeerQuery>(
      [this](PeerQuery& query, const Sender& peer) { script_.start(answer_peer(std::move(query.target), peer)); });
}

Task<> PeerReports::answer_peer(std::string target, Sender peer) {
  const ControlRequest request{"GET", std::move(target)};
  auto response = co_await serve_control_request(script_, request);
  script_.context().reply(peer, PeerAnswer{response.status, std::move(response.body)});
}

Task<> PeerReports::ask_peer(Address node, std::string target, std::vector<Answer>& answers) {
  const Address operator_there{.node = node.node, .role = Role::script};
  const PeerQuery query{std::move(target)};
  auto answer = co_await script_.ask<PeerAnswer>(operator_there, query, peer_answer_timeout);
  if (answer && answer->status == 200) answers.push_back({node, std::move(answer->body)});
}

Task<ControlResponse> PeerReports::serve(ControlRequest request) {
  const auto path = request.method == "GET" ? std::string(path_of(request.path)) : std::string();
  if (path == explain_path) co_return co_await explain(std::move(request));
  TaskGroup gathering(script_);
  if (path == events_path) {
    co_await gather_events();
    gathering.start_unjoined(keep_gathering());
    request.history = &events_;
  }
  co_return co_await serve_control_request(script_, std::move(request));
}

// For a call that waits for news. The script runs each round, so that the call's end does not cut one short.
Task<> PeerReports::keep_gathering() {
  while (true) {
    co_await script_.sleep(gathering_interval);
    if (!is_gathering_) script_.start(gather_events());
  }
}

Task<> PeerReports::gather_events() {
  while (is_gathering_) co_await gathered_.wait();
  is_gathering_ = true;
  const auto target = [this](const Address& node) {
    auto& cursor = cursors_[node.node];
    if (cursor.incarnation != node.incarnation) cursor = {node.incarnation};
    return fmt::format("{}?since={}&limit={}", events_path, cursor.next, history_limit_max);
  };
  const auto peers = co_await linked_peers(script_);
  std::vector<Answer> answers;
  TaskGroup asks(script_);
  for (const auto& peer : peers) asks.start(ask_peer(peer, target(peer), answers));
  co_await asks.join();
  const Address here{operator_node};
  const ControlRequest own{"GET", target(here)};
  auto own_events = co_await serve_control_request(script_, own);
  answers.push_back({here, std::move(own_events.body)});

  // By their age, since no two nodes share a clock.
  std::multimap<Duration, Event> news;
  const auto now = recorder_of(script_.context()).now();
  for (const auto& [node, body] : answers) {
    const auto page = Json::parse(body);
    cursors_[node.node].next = page.at("next");
    for (const auto& entry : page.at("events")) {
      const auto age = (page.at("now_s").get<double>() - entry.at("time_s").get<double>()) * 1s;
      news.emplace(now - std::chrono::round<Duration>(age), event_of(entry));
    }
  }
  for (const auto& [time, event] : news) {
    event_time_ = time;
    events_.happened(event);
  }
  event_time_.reset();
  is_gathering_ = false;
  gathered_.notify();
}

// Only the node that was the controller then has an election on record.
Task<ControlResponse> PeerReports::explain(ControlRequest request) {
  const auto target = request.path;
  auto response = co_await serve_control_request(script_, std::move(request));
  if (response.status != 200) co_return response;
  const auto peers = co_await linked_peers(script_);
  std::vector<Answer> answers;
  TaskGroup asks(script_);
  for (const auto& peer : peers) asks.start(ask_peer(peer, target, answers));
  co_await asks.join();
  auto best = Json::parse(response.body);
  for (const auto& answer : answers) {
    auto other = Json::parse(answer.body);
    if (election_epoch(other) > election_epoch(best)) best = std::move(other);
  }
  best["distributed"] = true;
  co_return ControlResponse{200, json_text(best)};
}

}  // namespace understudy
