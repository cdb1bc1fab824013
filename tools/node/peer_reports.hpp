// Each process of a distributed cluster records only what its own node did. This asks the others for the rest.
#pragma once

#include <map>

#include "runtime/reports/recorder.hpp"
#include "tools/control/api.hpp"

namespace understudy {

// Part of a node's first script.
class PeerReports {
 public:
  // Starts to answer the other nodes' questions.
  explicit PeerReports(Script& script);

  // As `serve_control_request`, but events and explanations are those of every node that answers.
  Task<ControlResponse> serve(ControlRequest request);

 private:
  struct Answer {
    Address node;
    std::string body;
  };

  struct Cursor {
    Incarnation incarnation = any_incarnation;
    std::uint64_t next = 0;
  };

  Task<> answer_peer(std::string target, Sender peer);
  Task<> ask_peer(Address node, std::string target, std::vector<Answer>& answers);
  Task<> gather_events();
  Task<> keep_gathering();
  Task<ControlResponse> explain(ControlRequest request);

  Script& script_;
  std::optional<Duration> event_time_;  // Of the one that is being added.
  Recorder events_;
  std::map<NodeId, Cursor> cursors_;
  bool is_gathering_ = false;
  Signal gathered_{script_};
};

}  // namespace understudy
