// A whole cluster in the simulator, driven by blocking calls, for tests that send raw Kafka requests.
#pragma once

#include <stdexcept>

#include "actors/cluster/cluster.hpp"
#include "protocol/kafka/fetch.hpp"
#include "protocol/kafka/framing.hpp"
#include "protocol/kafka/produce.hpp"
#include "protocol/kafka/topics.hpp"
#include "protocol/records/record.hpp"
#include "runtime/runtime.hpp"
#include "runtime/script/socket.hpp"
#include "runtime/security/listeners.hpp"

namespace understudy {

inline Batch batch_of(const std::vector<std::string>& values, const BatchOptions& options = {},
                      Timestamp timestamp = 1'700'000'000'000) {
  std::vector<Record> records;
  records.reserve(values.size());
  for (const auto& value : values) records.push_back({.timestamp = timestamp, .value = Bytes::copy_of(value)});
  return build_batch(records, options);
}

inline std::vector<std::string> values_of(const BytesList& records) {
  std::vector<std::string> values;
  for (const auto& batch : split_batches(Bytes::join(records))) {
    for (const auto& record : read_records(batch)) values.emplace_back(record.value.value_or(Bytes()).text());
  }
  return values;
}

class SimulatedCluster {
 public:
  // One client connection. Requests may be sent ahead of their responses.
  class Connection {
   public:
    Connection(SimulatedCluster& cluster, const Endpoint& endpoint) : cluster_(cluster) {
      cluster_.run([&](Script& script) -> Task<> {
        socket_.emplace(script, endpoint, INT32_MAX);
        co_return;
      });
    }

    void send_frame(BytesList frame) { socket_->write(std::move(frame)); }

    template <class Request>
    void send(const Request& request, std::int16_t version = Request::api.max_version) {
      send_frame(kafka::encode_request(request, version, 0, "test"));
    }

    // Nothing if the connection closed or the time passed.
    std::optional<Bytes> receive_frame(Duration timeout = 1min) {
      std::optional<Bytes> frame;
      cluster_.run([&](Script&) -> Task<> { frame = co_await socket_->read(timeout); });
      return frame;
    }

    template <class Response>
    Response receive(std::int16_t version = Response::api.max_version) {
      return kafka::decode_response<Response>(receive_frame().value(), version);
    }

    template <class Request>
    typename Request::Response call(const Request& request, std::int16_t version = Request::api.max_version) {
      send(request, version);
      return receive<typename Request::Response>(version);
    }

    [[nodiscard]] bool is_open() const { return socket_->is_open(); }

   private:
    SimulatedCluster& cluster_;
    std::optional<Socket> socket_;
  };

  // The last versions that name topics, and not their ids.
  static constexpr std::int16_t named_topics_version = 12;

  explicit SimulatedCluster(std::int32_t brokers = 3, const Properties& settings = {}, std::uint64_t seed = 1,
                            const std::vector<std::string>& racks = {}, const LogStoreLimits& store_limits = {},
                            Observer* observer = nullptr, Profile profile = Profile::fast, Mode mode = Mode::zookeeper)
      : runtime_(make_simulated_runtime({.seed = seed, .pack_messages = true, .observer = observer})),
        spec_(plain_cluster(*runtime_, brokers, with_security(make_settings(profile, brokers, settings, mode)))) {
    spec_.store_limits = store_limits;
    for (std::size_t index = 0; index < racks.size(); ++index) spec_.brokers.at(index).rack = racks[index];
    start_cluster(*runtime_, spec_, [this](Script& script) -> Task<> {
      script.on<Step>([&script](Step& step, const Sender&) { script.start(perform(script, step)); });
      takes_steps_ = true;
      co_await script.sleep(forever);
    });
    runtime_->run_until([this] { return takes_steps_; }, 1min);
    run([](Script& script) { return await_serving(script); });
  }

  [[nodiscard]] SimulatedRuntime& runtime() { return *runtime_; }

  void run(const ScriptBody& body) {
    bool done = false;
    runtime_->post(first_script_address, Step{&body, &done});
    if (!runtime_->run_until([&done] { return done; }, 48h)) throw std::runtime_error("a step never ended");
  }

  // Lets simulated time go by.
  void pass(Duration time) {
    runtime_->run_until([] { return false; }, time);
  }

  ClusterStatus status() {
    ClusterStatus status;
    run([&](Script& script) -> Task<> { status = co_await cluster_status(script); });
    return status;
  }

  void wait(const Condition& condition = {}) {
    run([&](Script& script) -> Task<> {
      const auto outcome = co_await wait_for(script, condition, 1min);
      if (!outcome.met()) throw std::runtime_error(outcome.obstacle);
    });
  }

  void inject(FaultKind kind, std::string_view target) {
    const Fault fault{kind, parse_target(target)};
    run([&](Script& script) -> Task<> { co_await inject_fault(script, fault); });
  }

  // Returns once the cluster is healthy again.
  void heal() {
    run([](Script& script) -> Task<> { co_await understudy::heal(script); });
    wait();
  }

  Connection connect(int broker) { return {*this, spec_.brokers.at(static_cast<std::size_t>(broker - 1)).advertised}; }

  template <class Request>
  typename Request::Response call(int broker, const Request& request, std::int16_t version = Request::api.max_version) {
    return connect(broker).call(request, version);
  }

  // `replicas` lists each partition's brokers.
  TopicId create_topic(const std::string& name, const std::vector<std::vector<int>>& replicas = {{1, 2, 3}},
                       const Properties& settings = {}) {
    kafka::CreateTopicsRequest::Topic topic{name};
    for (const auto& brokers : replicas) {
      auto& assignment = topic.assignments.emplace_back();
      assignment.index = static_cast<std::int32_t>(topic.assignments.size()) - 1;
      for (const int broker : brokers) assignment.broker_ids.push_back(NodeId{broker});
    }
    for (const auto& [key, value] : settings) topic.configs.push_back({key, value});
    const auto created = call(1, kafka::CreateTopicsRequest{{topic}}).topics.at(0);
    if (created.error_code != ErrorCode::none) throw std::runtime_error(error_name(created.error_code));
    wait();
    return created.topic_id;
  }

  static kafka::ProduceRequest produce_request(const std::string& topic, const Batch& batch, std::int16_t acks = -1,
                                               std::int32_t partition = 0) {
    return {.acks = acks, .timeout_ms = 30000, .topics = {{.name = topic, .partitions = {{partition, batch.bytes}}}}};
  }

  static kafka::FetchRequest fetch_request(const std::string& topic, Offset offset, std::int32_t partition = 0) {
    return {.min_bytes = 1,
            .topics = {{.name = topic,
                        .partitions = {{.index = partition, .fetch_offset = offset, .partition_max_bytes = 1 << 20}}}}};
  }

  kafka::ProduceResponse::Partition produce(int broker, const std::string& topic, const Batch& batch,
                                            std::int16_t acks = -1, std::int32_t partition = 0) {
    return call(broker, produce_request(topic, batch, acks, partition), named_topics_version)
        .topics.at(0)
        .partitions.at(0);
  }

  kafka::FetchResponse::Partition fetch(int broker, const std::string& topic, Offset offset,
                                        std::int32_t partition = 0) {
    return call(broker, fetch_request(topic, offset, partition), named_topics_version).topics.at(0).partitions.at(0);
  }

 private:
  static SharedSettings with_security(Settings settings) {
    settings.security = read_security(settings.given);
    return std::make_shared<const Settings>(std::move(settings));
  }

  struct Step {
    const ScriptBody* body;
    bool* done;
  };

  static Task<> perform(Script& script, Step step) {
    co_await (*step.body)(script);
    *step.done = true;
  }

  std::unique_ptr<SimulatedRuntime> runtime_;
  ClusterSpec spec_;
  bool takes_steps_ = false;
};

}  // namespace understudy
