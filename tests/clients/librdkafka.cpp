#include "tests/clients/librdkafka.hpp"

#include <algorithm>
#include <chrono>
#include <stdexcept>

namespace understudy::rdkafka {
namespace {

constexpr int patience_ms = 60'000;

void check(RdKafka::ErrorCode error) {
  if (error != RdKafka::ERR_NO_ERROR) throw std::runtime_error(RdKafka::err2str(error));
}

// Short backoffs only save the tests' time.
template <class Client>
std::unique_ptr<Client> make_client(const std::string& bootstrap, Config config,
                                    RdKafka::DeliveryReportCb* reports = nullptr,
                                    RdKafka::RebalanceCb* rebalances = nullptr) {
  config.insert({{"bootstrap.servers", bootstrap},
                 {"log_level", "2"},
                 {"reconnect.backoff.ms", "10"},
                 {"reconnect.backoff.max.ms", "100"},
                 {"topic.metadata.refresh.fast.interval.ms", "10"}});
  const std::unique_ptr<RdKafka::Conf> conf(RdKafka::Conf::create(RdKafka::Conf::CONF_GLOBAL));
  std::string error;
  for (const auto& [name, value] : config) {
    if (conf->set(name, value, error) != RdKafka::Conf::CONF_OK) throw std::invalid_argument(error);
  }
  if (reports != nullptr) conf->set("dr_cb", reports, error);
  if (rebalances != nullptr) conf->set("rebalance_cb", rebalances, error);
  std::unique_ptr<Client> client(Client::create(conf.get(), error));
  if (!client) throw std::runtime_error(error);
  return client;
}

// Left to itself, a client that is already connected takes up to a second to ask about a new topic.
std::unique_ptr<RdKafka::Topic> open_topic(RdKafka::Handle& client, const std::string& name) {
  std::string error;
  std::unique_ptr<RdKafka::Topic> topic(RdKafka::Topic::create(&client, name, nullptr, error));
  if (!topic) throw std::runtime_error(error);
  RdKafka::Metadata* metadata = nullptr;
  check(client.metadata(false, topic.get(), &metadata, patience_ms));
  delete metadata;
  return topic;
}

RdKafka::ErrorCode retry(const auto& step) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(patience_ms);
  while (true) {
    const std::unique_ptr<RdKafka::Error> error(step());
    if (!error) return RdKafka::ERR_NO_ERROR;
    if (!error->is_retriable() || std::chrono::steady_clock::now() > deadline) return error->code();
  }
}

Config with_defaults(Config config, Config defaults) {
  config.merge(defaults);
  return config;
}

const char* data_of(const Text& text) { return text ? text->data() : nullptr; }
std::size_t size_of(const Text& text) { return text ? text->size() : 0; }

Text text_of(const void* data, std::size_t size) {
  return data == nullptr ? Text() : std::string(static_cast<const char*>(data), size);
}

Record record_of(RdKafka::Message& message) {
  Record record{.value = text_of(message.payload(), message.len()),
                .key = text_of(message.key_pointer(), message.key_len()),
                .timestamp = message.timestamp().timestamp};
  if (const auto* headers = message.headers()) {
    for (const auto& header : headers->get_all()) {
      record.headers.emplace_back(header.key(), text_of(header.value(), header.value_size()));
    }
  }
  return record;
}

}  // namespace

Producer::Producer(const std::string& bootstrap, const std::string& topic, const Config& config)
    : client_(make_client<RdKafka::Producer>(
          bootstrap, with_defaults(config, {{"acks", "all"}, {"retry.backoff.ms", "10"}}), this)),
      topic_(open_topic(*client_, topic)) {}

Producer::~Producer() { give_up(); }

void Producer::send(const Record& record, std::int32_t partition) {
  auto* headers = RdKafka::Headers::create();
  for (const auto& [key, value] : record.headers) headers->add(key, data_of(value), size_of(value));
  check(client_->produce(topic_->name(), partition, RdKafka::Producer::RK_MSG_COPY,
                         const_cast<char*>(data_of(record.value)), size_of(record.value), data_of(record.key),
                         size_of(record.key), record.timestamp, headers, nullptr));
  ++sent_;
}

void Producer::settle(std::size_t left) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(patience_ms);
  while (deliveries_.size() + left < sent_) {
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("records are still unanswered");
    client_->poll(1);
  }
}

void Producer::give_up() {
  client_->purge(RdKafka::Producer::PURGE_QUEUE | RdKafka::Producer::PURGE_INFLIGHT);
  client_->poll(0);
}

RdKafka::ErrorCode Producer::write(const Records& records) {
  const auto first = deliveries_.size();
  for (const auto& record : records) send(record);
  settle();
  for (auto index = first; index < deliveries_.size(); ++index) {
    if (deliveries_[index].error != RdKafka::ERR_NO_ERROR) return deliveries_[index].error;
  }
  return RdKafka::ERR_NO_ERROR;
}

RdKafka::ErrorCode Producer::init_transactions() {
  return retry([this] { return client_->init_transactions(patience_ms); });
}

RdKafka::ErrorCode Producer::begin_transaction() {
  return retry([this] { return client_->begin_transaction(); });
}

RdKafka::ErrorCode Producer::end_transaction(bool commit) {
  return retry([this, commit] {
    return commit ? client_->commit_transaction(patience_ms) : client_->abort_transaction(patience_ms);
  });
}

void Producer::dr_cb(RdKafka::Message& message) {
  deliveries_.push_back(
      {message.err(), message.partition(), message.offset(), text_of(message.payload(), message.len()).value_or("")});
}

Consumer::Consumer(const std::string& bootstrap, const std::string& topic, const Config& config)
    : client_(make_client<RdKafka::Consumer>(bootstrap, with_defaults(config, {{"check.crcs", "true"},
                                                                               {"enable.partition.eof", "true"},
                                                                               {"auto.offset.reset", "error"},
                                                                               {"fetch.wait.max.ms", "10"},
                                                                               {"fetch.error.backoff.ms", "10"}}))),
      topic_(open_topic(*client_, topic)) {}

Records Consumer::read(std::int32_t partition, std::int64_t offset, bool has_gaps) {
  check(client_->start(topic_.get(), partition, offset));
  Records records;
  auto error = RdKafka::ERR_NO_ERROR;
  while (error == RdKafka::ERR_NO_ERROR) {
    const std::unique_ptr<RdKafka::Message> message(client_->consume(topic_.get(), partition, patience_ms));
    error = message->err();
    if (error != RdKafka::ERR_NO_ERROR) break;
    if (has_gaps) offset = std::max(offset, message->offset());
    if (message->offset() != offset++) error = RdKafka::ERR__BAD_MSG;
    records.push_back(record_of(*message));
  }
  // librdkafka hangs if it is destroyed with a partition still started.
  client_->stop(topic_.get(), partition);
  if (error != RdKafka::ERR__PARTITION_EOF) check(error);
  return records;
}

std::int64_t Consumer::offset_for_time(std::int64_t timestamp) {
  const std::unique_ptr<RdKafka::TopicPartition> query(RdKafka::TopicPartition::create(topic_->name(), 0, timestamp));
  std::vector queries{query.get()};
  check(client_->offsetsForTimes(queries, patience_ms));
  check(query->err());
  return query->offset();
}

std::pair<std::int64_t, std::int64_t> Consumer::watermarks() {
  std::pair<std::int64_t, std::int64_t> offsets;
  check(client_->query_watermark_offsets(topic_->name(), 0, &offsets.first, &offsets.second, patience_ms));
  return offsets;
}

Member::Member(const std::string& bootstrap, const std::string& group, const std::string& topic, const Config& config)
    : client_(make_client<RdKafka::KafkaConsumer>(bootstrap,
                                                  with_defaults(config, {{"group.id", group},
                                                                         {"enable.auto.commit", "false"},
                                                                         {"auto.offset.reset", "earliest"},
                                                                         {"fetch.wait.max.ms", "20"},
                                                                         {"heartbeat.interval.ms", "50"}}),
                                                  nullptr, this)) {
  check(client_->subscribe({topic}));
}

Member::~Member() { client_->close(); }

void Member::poll() {
  const std::unique_ptr<RdKafka::Message> message(client_->consume(5));
  if (message->err() == RdKafka::ERR_NO_ERROR) values.push_back(record_of(*message).value.value_or(""));
}

bool Member::commit() { return client_->commitSync() == RdKafka::ERR_NO_ERROR; }

void Member::rebalance_cb(RdKafka::KafkaConsumer* client, RdKafka::ErrorCode event,
                          std::vector<RdKafka::TopicPartition*>& partitions) {
  const bool gains = event == RdKafka::ERR__ASSIGN_PARTITIONS;
  ++rebalances;
  partition_count = gains ? partition_count + partitions.size() : partition_count - partitions.size();
  if (client->rebalance_protocol() == "COOPERATIVE") {
    const std::unique_ptr<RdKafka::Error> error(gains ? client->incremental_assign(partitions)
                                                      : client->incremental_unassign(partitions));
  } else {
    gains ? client->assign(partitions) : client->unassign();
  }
}

}  // namespace understudy::rdkafka
