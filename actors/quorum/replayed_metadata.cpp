#include "actors/quorum/replayed_metadata.hpp"

#include "protocol/packing.hpp"
#include "runtime/observer.hpp"
#include "runtime/reports/quorum_report.hpp"

namespace understudy {
namespace {

void add_topic_records(std::vector<MetadataRecord>& records, const TopicImage& topic) {
  TopicRecord created{topic.info};
  for (const auto& partition : topic.partitions) {
    const auto& state = partition.state;
    created.assignment.push_back(state.replicas);
    if (!state.adding_replicas.empty()) created.adding_replicas[state.id.index] = state.adding_replicas;
    if (!state.removing_replicas.empty()) created.removing_replicas[state.id.index] = state.removing_replicas;
  }
  records.emplace_back(std::move(created));
  for (const auto& partition : topic.partitions) {
    if (partition.state.leader_epoch != no_leader_epoch) records.emplace_back(PartitionRecord{partition.state});
  }
  if (topic.hidden) records.emplace_back(DeleteTopicRecord{topic.info.id});
}

std::vector<MetadataRecord> apply_packed(ClusterImage& image, const Bytes& packed) {
  auto records = unpack<std::vector<MetadataRecord>>(packed.span());
  for (const auto& record : records) image.apply(record);
  return records;
}

}  // namespace

Bytes pack_records(std::span<const MetadataRecord> records) { return pack(records); }

std::vector<MetadataRecord> records_of(const ClusterImage& image) {
  LiveBrokersRecord live;
  for (const auto& [id, broker] : image.live_brokers()) live.brokers.push_back(broker);
  RegistrationsHandledRecord known;
  for (const auto& [id, broker] : image.known_brokers()) known.registrations.push_back(broker);
  std::vector<MetadataRecord> records{ClusterIdRecord{image.cluster_id()}, std::move(live), std::move(known),
                                      ProducerIdsRecord{.last = image.next_producer_id() - 1}};
  for (const auto broker : image.stopping_brokers()) records.emplace_back(BrokerStoppingRecord{broker});
  for (const auto& [resource, overrides] : image.overrides()) {
    records.emplace_back(SettingsRecord{{resource.first, resource.second, overrides}});
  }
  // A deletion frees the names that collide with its topic's, so it comes before any topic that has taken one.
  for (const bool hidden : {true, false}) {
    for (const auto& [id, topic] : image.topics()) {
      if (topic.hidden == hidden) add_topic_records(records, topic);
    }
  }
  return records;
}

bool ReplayedMetadata::apply(Context& context, ControllerEpoch epoch, const LogStretch& stretch,
                             const Applied& applied) {
  if (stretch.after.end > end_) {
    if (!stretch.snapshot) return false;
    image_ = {};
    apply_packed(image_, stretch.snapshot->records);
    end_ = stretch.after.end;
    applied(nullptr);
  }
  for (auto end = stretch.after.end; const auto& entry : stretch.entries) {
    if (++end <= end_) continue;
    context.observer().quorum_stepped(
        {QuorumReport::Kind::applied, context.node(), epoch, {entry.epoch, end}, no_node, entry.records.span()});
    const auto records = apply_packed(image_, entry.records);
    end_ = end;
    applied(&records);
  }
  return true;
}

}  // namespace understudy
