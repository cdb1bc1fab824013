// A producer and a consumer on librdkafka, cut down to what the tests say.
#pragma once

#include <librdkafka/rdkafkacpp.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace understudy::rdkafka {

using Config = std::map<std::string, std::string>;
using Text = std::optional<std::string>;

struct Record {
  Text value;
  Text key;
  std::vector<std::pair<std::string, Text>> headers;
  std::int64_t timestamp = 1;

  friend bool operator==(const Record&, const Record&) = default;
  friend std::ostream& operator<<(std::ostream& out, const Record& record) {
    return out << record.value.value_or("null").substr(0, 20) << " at " << record.timestamp;
  }
};

using Records = std::vector<Record>;

struct Delivery {
  RdKafka::ErrorCode error = RdKafka::ERR_NO_ERROR;
  std::int32_t partition = 0;
  std::int64_t offset = 0;
  std::string value;
};

// Every wait is bounded, and throws when it runs out.
class Producer final : RdKafka::DeliveryReportCb {
 public:
  Producer(const std::string& bootstrap, const std::string& topic, const Config& config = {});
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;
  ~Producer() override;

  void send(const Record& record, std::int32_t partition = 0);
  // Waits until all but `left` of the records sent have been acknowledged or have failed.
  void settle(std::size_t left = 0);
  // Fails every record that is still unanswered.
  void give_up();
  // Sends to partition 0 and waits. Gives the first error, if there was one.
  [[nodiscard]] RdKafka::ErrorCode write(const Records& records);

  // These need transactional.id. Each retries what can be retried, and gives the error that is left.
  [[nodiscard]] RdKafka::ErrorCode init_transactions();
  [[nodiscard]] RdKafka::ErrorCode begin_transaction();
  [[nodiscard]] RdKafka::ErrorCode end_transaction(bool commit);

  [[nodiscard]] const std::vector<Delivery>& deliveries() const { return deliveries_; }

 private:
  void dr_cb(RdKafka::Message& message) override;

  std::size_t sent_ = 0;
  std::vector<Delivery> deliveries_;
  std::unique_ptr<RdKafka::Producer> client_;
  std::unique_ptr<RdKafka::Topic> topic_;
};

class Consumer {
 public:
  Consumer(const std::string& bootstrap, const std::string& topic, const Config& config = {});

  // From `offset` to the high watermark. Throws if an offset is repeated, or skipped without `has_gaps`.
  [[nodiscard]] Records read(std::int32_t partition = 0, std::int64_t offset = 0, bool has_gaps = false);
  // The first offset of partition 0 whose timestamp is not earlier, or -1.
  [[nodiscard]] std::int64_t offset_for_time(std::int64_t timestamp);
  // Partition 0's log start and high watermark.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> watermarks();

 private:
  std::unique_ptr<RdKafka::Consumer> client_;
  std::unique_ptr<RdKafka::Topic> topic_;
};

// A member of a group, which commits only when told to.
class Member final : RdKafka::RebalanceCb {
 public:
  Member(const std::string& bootstrap, const std::string& group, const std::string& topic, const Config& config = {});
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;
  ~Member() override;

  // Takes what has arrived, if anything.
  void poll();
  // Commits all that it has read. False if the coordinator refused.
  [[nodiscard]] bool commit();

  std::vector<std::string> values;
  std::size_t partition_count = 0;
  int rebalances = 0;

 private:
  void rebalance_cb(RdKafka::KafkaConsumer* client, RdKafka::ErrorCode event,
                    std::vector<RdKafka::TopicPartition*>& partitions) override;

  std::unique_ptr<RdKafka::KafkaConsumer> client_;
};

}  // namespace understudy::rdkafka
