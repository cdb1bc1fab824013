// Who the control server lets in, and what callers can hold, with a handler that stands for the cluster.
#include <list>

#include "runtime/runtime.hpp"
#include "tests/tools/control/raw_http.hpp"
#include "tools/control/access.hpp"
#include "tools/control/http.hpp"

namespace understudy {
namespace {

constexpr std::size_t large_answer_bytes = 32 << 20;  // More than a socket's buffers take.

class Server : public testing::Test {
 protected:
  void start(const std::optional<std::string>& token, const HttpLimits& limits = {}) {
    url_ = "http://127.0.0.1:" + std::to_string(server_.emplace(0, "127.0.0.1", token, limits).port());
    server_->serve([](const ControlRequest& call, const ControlServer::Respond& respond) {
      if (call.path.ends_with("follow")) return respond({.is_stream = true, .continuation = "/v1/events?wait=1h"});
      if (call.path == "/large") return respond({200, std::string(large_answer_bytes, 'x')});
      if (!may_wait(call)) respond({200, "{}"});
    });
  }

  int status(const std::string& call, const std::string& headers = "") {
    return HttpCall(url_, request(call, "", headers + "Connection: close\r\n")).answer().status;
  }

  int status_for_client(const std::optional<std::string>& token) {
    int status = 0;
    HttpControlClient client(url_, token);
    const auto runtime = make_live_runtime({.log_level = LogLevel::off});
    const auto call = [&](Script& script) -> Task<> {
      ControlRequest get{"GET", "/v1/cluster"};
      status = (co_await client.call(script, get, 30s)).status;
      runtime->quit();
    };
    runtime->start_node(operator_node, Role::script, script_factory([&](Script& script) { return call(script); }));
    runtime->run();
    return status;
  }

  std::optional<ControlServer> server_;
  std::string url_;
};

TEST_F(Server, WithATokenOnlyHealthChecksAndThePageAreOpen) {
  start("s3cret");
  for (const std::string path : {"/v1/cluster", "/metrics", "/v1/openapi.json", "/healthz/", "/v1/events?/readyz"}) {
    EXPECT_EQ(status("GET " + path), 401) << path;
    EXPECT_EQ(status("GET " + path, "Authorization: bearer s3cret\r\n"), 200) << path;
  }
  EXPECT_EQ(status("POST /v1/shutdown"), 401);
  EXPECT_EQ(status("GET /healthz"), 200);
  EXPECT_EQ(status("GET /readyz"), 200);
  for (const std::string wrong : {"Bearer s3cre", "Bearer s3crets3cret", "Bearer ", "Basic s3cret", "s3cret"}) {
    const auto text =
        HttpCall(url_, request("GET /v1/cluster", "", "Connection: close\r\nAuthorization: " + wrong + "\r\n"))
            .read_all();
    EXPECT_TRUE(text.starts_with("HTTP/1.1 401") && mentions(text, "\"error\"") && !mentions(text, "s3c")) << text;
  }
}

TEST_F(Server, TheClientSendsItsToken) {
  start("s3cret");
  EXPECT_EQ(status_for_client("s3cret"), 200);
  EXPECT_EQ(status_for_client(std::nullopt), 401);
}

TEST_F(Server, ATokenDoesNotLetInAnotherSite) {
  start("s3cret");
  for (const std::string header :
       {"Host: other.example", "Origin: http://other.example", "Sec-Fetch-Site: cross-site"}) {
    EXPECT_EQ(status("GET /v1/cluster", "Authorization: Bearer s3cret\r\n" + header + "\r\n"), 403) << header;
  }
}

TEST(ServerAccess, OffLoopbackATokenIsNeededAndAnyHostNameServes) {
  EXPECT_THROW(ControlServer(0, "0.0.0.0"), std::invalid_argument);
  EXPECT_THROW(ControlServer(0, "::", ""), std::invalid_argument);
  EXPECT_THROW(ControlServer(0, "127.0.0.1", "two\r\nlines"), std::invalid_argument);
  const ControlAccess access("0.0.0.0", false, "s3cret");
  const auto status = [&](const Caller& caller) {
    return access.refusal("/v1/faults", caller).value_or(ControlResponse{}).status;
  };
  EXPECT_EQ(status({.host = "kafka:9088", .origin = "http://kafka:9088", .authorization = "Bearer s3cret"}), 200);
  EXPECT_EQ(status({.host = "kafka:9088", .origin = "http://other.example", .authorization = "Bearer s3cret"}), 403);
  EXPECT_EQ(status({.host = "rebound.example:9088", .origin = "http://rebound.example:9088"}), 401);
}

TEST_F(Server, HalfSentRequestsMakeWayForOthers) {
  start(std::nullopt, {.connections = 8, .idle = 1h, .request = 1h});
  const HttpCall stream(url_, request("GET /v1/events?follow"));
  EXPECT_TRUE(mentions(stream.read_all("\r\n\r\n"), "200 OK"));
  std::list<HttpCall> stalled;
  for (int count = 0; count < 40; ++count) stalled.emplace_back(url_, count % 2 == 0 ? "" : "GET /v1/clu");
  EXPECT_EQ(status("GET /v1/cluster"), 200);
  EXPECT_EQ(stalled.front().read_all(), "");
  server_.reset();
  EXPECT_TRUE(mentions(stream.read_all(), "the cluster stopped"));
}

TEST_F(Server, ASilentOrHalfSentRequestIsClosedInTime) {
  start(std::nullopt, {.idle = 1h, .request = 20ms});
  EXPECT_EQ(HttpCall(url_, "POST /v1/faults HTTP/1.1\r\nContent-Length: 9\r\n\r\n{").read_all(), "");
  start(std::nullopt, {.idle = 20ms, .request = 1h});
  EXPECT_EQ(HttpCall(url_, "").read_all(), "");
}

TEST_F(Server, AnswersThatNobodyReadsAreDropped) {
  start(std::nullopt, {.unread_bytes = large_answer_bytes * 3 / 2, .answer = 1h});
  std::list<HttpCall> readers;
  for (int count = 0; count < 3; ++count) {
    EXPECT_TRUE(mentions(readers.emplace_back(url_, request("GET /large")).read_all("\r\n"), "200 OK"));
  }
  EXPECT_LT(readers.front().read_all().size(), large_answer_bytes / 2);
  EXPECT_GT(readers.back().read_all().size(), large_answer_bytes - 4096);
}

TEST_F(Server, WaitsAndStreamsLeaveRoomForOtherCalls) {
  start(std::nullopt, {.waiting_calls = 2});
  std::list<HttpCall> streams;
  for (int count = 0; count < 2; ++count) {
    EXPECT_TRUE(mentions(streams.emplace_back(url_, request("GET /v1/events?follow")).read_all("\r\n\r\n"), "200 OK"));
  }
  EXPECT_EQ(status("POST /v1/wait"), 503);
  EXPECT_EQ(status("GET /v1/requests?%77ait=1h"), 503);
  EXPECT_EQ(status("DELETE /v1/faults"), 200);
}

}  // namespace
}  // namespace understudy
