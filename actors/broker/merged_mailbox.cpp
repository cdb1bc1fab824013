#include "actors/broker/merged_mailbox.hpp"

#include "actors/broker/hosted_replicas.hpp"

namespace understudy {
namespace {

// Past this, the commands stop waiting for the connections.
constexpr std::size_t waiting_commands_max = 1 << 16;

}  // namespace

bool MergedMailbox::hold(Message& message, const Sender& sender) {
  const bool is_command = message.visit<LeaderAndIsr, UpdateMetadata, StopReplica>([](const auto& /*command*/) {});
  const bool is_from_controller = sender.address.role == Role::controller || sender.address.role == Role::registrar;
  if (!is_from_controller || (!is_command && marked_.empty())) return false;
  later_.emplace_back(std::move(message), sender);
  if (marked_.empty()) {
    send_markers();
  } else if (later_.size() > waiting_commands_max && !std::exchange(awaited_, {}).empty()) {
    await_writes();
  }
  return true;
}

void MergedMailbox::send_markers() {
  marked_ = std::exchange(later_, {});
  awaited_ = connections_;
  for (const auto& connection : awaited_) context_.send(connection, QueueMarker{});
  if (awaited_.empty()) await_writes();
}

void MergedMailbox::on(ConnectionClosed& /*news*/, const Sender& sender) {
  connections_.erase(sender.address);
  note_passed(sender.address);
}

void MergedMailbox::note_passed(const Address& connection) {
  if (awaited_.erase(connection) > 0 && awaited_.empty()) await_writes();
}

void MergedMailbox::await_writes() {
  std::vector<PartitionId> partitions;
  for (const auto& [message, sender] : marked_) {
    if (const auto* roles = message.get_if<LeaderAndIsr>()) {
      for (const auto& state : roles->partitions) partitions.push_back(state.id);
    } else if (const auto* stop = message.get_if<StopReplica>()) {
      partitions.insert(partitions.end(), stop->partitions.begin(), stop->partitions.end());
    }
  }
  replicas_.await_writes(partitions, [this] {
    for (auto& [message, sender] : std::exchange(marked_, {})) handle_(message, sender);
    if (!later_.empty()) send_markers();
  });
}

}  // namespace understudy
