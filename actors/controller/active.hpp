// A controller from its election to its resignation, whatever stores the metadata. Requests are only filed as they
// arrive; each step makes one decision; and its commands and reply leave once it is durable.
#pragma once

#include <deque>
#include <functional>
#include <set>
#include <span>

#include "actors/controller/core.hpp"
#include "actors/controller/mailboxes.hpp"
#include "runtime/context.hpp"

namespace understudy {

class MetadataStore {
 public:
  virtual ~MetadataStore() = default;
  // Stores the records after those of earlier calls, and calls `durable`, perhaps at once, when all of them are stored.
  // After a failure it calls nothing more, and has stored some prefix.
  virtual void write(std::span<const MetadataRecord> records, std::function<void()> durable) = 0;
};

// From the controller's actor to itself. It queues behind the requests that have arrived, so those are filed first.
struct ControllerStep {};

// Answers a request that no controller will serve, with an error on which its sender tries again. False if the message
// is not a request to the controller.
bool refuse_controller_request(Context& context, const Message& request, const Sender& sender, ErrorCode error);

class ActiveController {
 public:
  // `stored` is the metadata as it was left. The first call of `brokers_changed` starts the work.
  ActiveController(Context& context, SharedSettings settings, ElectionPolicy policy, ControllerEpoch epoch,
                   MetadataStore& store, std::span<const MetadataRecord> stored);

  // False if the message is not for the controller.
  bool receive(Message& message, const Sender& sender);
  void brokers_changed(std::vector<BrokerRegistration> registered);
  // Answers NOT_CONTROLLER to all that still wait. Nothing may be called afterwards.
  void resign();

 private:
  struct Request {
    Message message;
    Sender sender;
  };

  struct Decision {
    Request request;
    Instant decided;
    std::vector<MetadataRecord> records;
    std::vector<std::pair<Address, Message>> commands;
    Message reply;
  };

  // Stands in the control mailbox for `registered_` and `out_of_date_`, so that news of brokers merges while it waits.
  struct BrokerNews {};

  void file(Message message, const Sender& sender);
  void file_broker_news();
  [[nodiscard]] bool can_step() const;
  [[nodiscard]] bool data_allowed() const;
  void schedule_step();
  void step();
  Message decide(Draft& draft, Request& request, std::set<NodeId>& need_full_state);
  void follow_settings(std::span<const MetadataRecord> records);
  void release_oldest();
  void report(std::span<const MetadataRecord> records);
  void log_changes(std::span<const MetadataRecord> records);

  Context& context_;
  SharedSettings settings_;  // With the dynamic ones.
  ElectionPolicy policy_;
  ControllerEpoch epoch_;
  MetadataStore& store_;
  ClusterImage image_;

  Mailboxes<Request> mailboxes_;
  std::optional<std::vector<BrokerRegistration>> registered_;
  std::set<NodeId> out_of_date_;  // Their links reset.
  bool broker_news_filed_ = false;
  bool started_ = false;
  bool step_scheduled_ = false;
  std::deque<Decision> undurable_;
  std::size_t undurable_records_ = 0;
};

}  // namespace understudy
