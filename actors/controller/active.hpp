// A controller from its election to its resignation, whatever stores the metadata. Requests are only filed as they
// arrive; each step makes one decision; and its commands and reply leave once it is durable.
#pragma once

#include <deque>
#include <functional>
#include <optional>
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
  // Whether the brokers derive their commands from it. Otherwise the controller sends them.
  [[nodiscard]] virtual bool is_read_by_brokers() const { return false; }
};

// From the controller's actor to itself. It queues behind the requests that have arrived, so those are filed first.
struct ControllerStep {};

// Answers a request that no controller will serve, with an error on which its sender tries again. False if the message
// is not a request to the controller.
bool refuse_controller_request(Context& context, const Message& request, const Sender& sender, ErrorCode error);

class ActiveController {
 public:
  // The ids of the timers that it takes from its actor.
  static constexpr std::uint32_t rebalance_timer = 100;
  static constexpr std::uint32_t view_timer = 101;

  // `stored` is the metadata as it was left, and `elected` is when the load began. The first call of `brokers_changed`
  // starts the work.
  ActiveController(Context& context, SharedSettings settings, ElectionPolicy policy, ControllerEpoch epoch,
                   MetadataStore& store, std::span<const MetadataRecord> stored, std::optional<Instant> elected = {});

  // False if the message is not for the controller.
  bool receive(Message& message, const Sender& sender);
  void brokers_changed(std::vector<BrokerRegistration> registered);
  // Files work that was found in the store, such as a request in a znode. `decide` runs in its turn, after the brokers
  // are known, with the functions of core.hpp. `done` runs once that decision is durable and the brokers have been
  // told. Neither runs after `resign`. The caller bounds what it has waiting, as a full mailbox does not refuse this.
  void submit(Lane lane, std::function<void(Draft&)> decide, std::function<void()> done = {});
  // Called with each decision's records once they are durable. A reassignment has ended when a PartitionRecord is not
  // `is_being_reassigned`, and a deletion with its RemoveTopicRecord. The listener may `submit`.
  void on_durable(std::function<void(std::span<const MetadataRecord>)> listener) { listener_ = std::move(listener); }
  // It runs ahead of the store.
  [[nodiscard]] const ClusterImage& image() const { return image_; }

  // Answers NOT_CONTROLLER to all that still wait. Nothing may be called afterwards.
  void resign();

 private:
  struct Request {
    Message message;
    Sender sender;
    Instant filed;
  };

  struct Submitted {
    std::function<void(Draft&)> decide;
    std::function<void()> done;
  };

  struct Decision {
    Request request;
    Instant decided;
    std::vector<MetadataRecord> records;
    std::vector<std::pair<Address, Message>> commands;
    Message reply;
    DecisionNotes notes;
    ElectionTimes times;
  };

  // Stands in the control mailbox for `registered_` and `out_of_date_`, so that news of brokers merges while it waits.
  struct BrokerNews {};

  void file(Message message, const Sender& sender);
  void put(Lane lane, Message message, const Sender& sender = {});
  [[nodiscard]] Duration time_until_stalled() const;
  void refuse_stalled_views();
  void file_broker_news();
  [[nodiscard]] bool can_step() const;
  [[nodiscard]] bool data_allowed() const;
  void schedule_step();
  void step();
  Message decide(Draft& draft, Request& request, std::set<NodeId>& need_full_state);
  void add_commands(Decision& decision, const std::set<NodeId>& need_full_state) const;
  [[nodiscard]] ControllerView describe() const;
  void schedule_rebalance(std::span<const MetadataRecord> records);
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

  Instant elected_;
  Instant next_rebalance_;
  std::function<void(std::span<const MetadataRecord>)> listener_;

  Mailboxes<Request> mailboxes_;
  std::vector<std::pair<Lane, Submitted>> submitted_early_;
  std::optional<std::vector<BrokerRegistration>> registered_;
  std::set<NodeId> out_of_date_;  // Their links reset.
  bool broker_news_filed_ = false;
  bool started_ = false;
  bool step_scheduled_ = false;
  std::deque<Decision> undurable_;
  std::size_t undurable_records_ = 0;
};

}  // namespace understudy
