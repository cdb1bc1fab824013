// `request`: one Kafka request of any API, from JSON, and its reply as JSON.
#include "tools/commands/request.hpp"

#include "actors/cluster/fault_options.hpp"
#include "protocol/kafka/find_coordinator.hpp"
#include "tools/client/wire_json.hpp"
#include "tools/commands/client_commands.hpp"

namespace understudy {
namespace {

using client::Client;
using client::ClientError;

// The first in the order of the wire, at any depth. Empty if there is none.
std::string first_error(const Json& reply) {
  if (reply.contains("error_code") && reply.at("error_code") != "NONE") return reply.at("error_code");
  if (!reply.is_structured()) return {};
  for (const auto& part : reply) {
    if (auto error = first_error(part); !error.empty()) return error;
  }
  return {};
}

struct Recipient {
  enum class Kind : std::uint8_t { any, broker, leader, group, transaction };

  Kind kind = Kind::any;
  NodeId broker = no_node;
  PartitionName partition;
  std::string key;
};

Recipient parse_recipient(const std::string& text) {
  using enum Recipient::Kind;
  const auto colon = text.find(':');
  const auto kind = text.substr(0, colon);
  const auto rest = text.substr(colon + 1);
  if (colon == std::string::npos || kind == "broker") return {.kind = broker, .broker = parse_broker_id(rest)};
  if (kind == "leader") return {.kind = leader, .partition = parse_partition_name(rest)};
  if (kind == "coordinator" || kind == "transaction") {
    return {.kind = kind == "coordinator" ? group : transaction, .key = rest};
  }
  throw std::invalid_argument(quote(text) + " is not an id, leader:TOPIC-N, coordinator:GROUP or transaction:ID");
}

class Request final : public ClientCommand {
 public:
  void describe(Options& options) override {
    ClientCommand::describe(options);
    options.add({"api", "API", "Such as Metadata or ListOffsets", true, false,
                 [this](const std::string& name) { api_ = kafka::find_api(api_key_of(name)); }});
    options.add({"body", "JSON", "The request's fields (default: none)", false, false,
                 [this](const std::string& text) { body_ = client::parse_json(text); }});
    options.add({"--broker", "BROKER", "An id, leader:TOPIC-N, coordinator:GROUP or transaction:ID (default: any)",
                 false, false, [this](const std::string& text) { recipient_ = parse_recipient(text); }});
    options.number("--api-version", version_, 0, INT16_MAX, "Otherwise the newest that has every field given");
    options.value("--client-id", "ID", client_id_, "The name that the request carries (default understudy)");
    options.value("--timeout", "DURATION", timeout_, "How long to wait for the reply (default 30s)");
  }

  Task<ExitStatus> run(CommandContext& context) override {
    const auto now = context.script.context().wall_clock();
    if (version_ && !api_->has_version(*version_)) {
      throw std::invalid_argument(
          fmt::format("--api-version: {} has versions {} to {}", api_->name, api_->min_version, api_->max_version));
    }
    std::ignore = encode(api_->max_version, now);
    auto options = co_await client_options(context, timeout_, recipient_.broker);
    options.request_timeout = timeout_;
    options.client_id = client_id_.value_or(options.client_id);
    Client client(context.script, std::move(options));
    const auto broker = co_await find_recipient(client, context.script.now() + timeout_);
    const auto connection = co_await client.connect(broker);
    if (!connection) throw ClientError("NETWORK_EXCEPTION: " + client.problem());

    const auto request = encode(connection->version_of(*api_), now);
    if (api_->name == "Produce" && body_.value("acks", 0) == 0) {
      connection->tell_raw(*api_, request.version, request.body);
      co_await connection->drain();
      context.output.line("{{}}");
      co_return ExitStatus::done;
    }
    const auto frame = co_await connection->call_raw(*api_, request.version, request.body);
    if (!frame) throw ClientError("NETWORK_EXCEPTION: " + connection->problem());
    const auto reply = decode(*frame, request.version);
    context.output.line("{}", json ? json_text(reply) : reply.dump(2, ' ', false, Json::error_handler_t::replace));
    if (const auto error = first_error(reply); !error.empty()) throw ClientError("the reply has the error " + error);
    co_return ExitStatus::done;
  }

 private:
  struct Encoded {
    std::int16_t version = 0;
    Bytes body;
  };

  // Newer versions drop fields, such as a topic's name, so the fields given choose the version.
  [[nodiscard]] Encoded encode(std::int16_t newest, Timestamp now) const {
    const auto& layout = client::layout_of(*api_).request;
    const auto first = version_.value_or(newest);
    const auto last = version_.value_or(api_->min_version);
    for (auto version = first;; --version) {
      try {
        return {version, client::encode_json(*api_, layout, version, body_, now)};
      } catch (const client::FieldNotInVersion& error) {
        if (version_) throw;
        if (version == last) throw std::invalid_argument(fmt::format("no version has every field: {}", error.what()));
      }
    }
  }

  [[nodiscard]] Json decode(const Bytes& frame, std::int16_t version) const {
    try {
      kafka::Reader in(frame, kafka::response_elements_max);
      const auto body_version = kafka::read_response_header(in, *api_, version);
      return client::decode_json(*api_, client::layout_of(*api_).response, body_version, in);
    } catch (const Malformed& error) {
      throw ClientError(fmt::format("the reply does not decode: {}", error.what()));
    }
  }

  Task<NodeId> find_recipient(Client& client, Instant deadline) {
    using enum Recipient::Kind;
    if (recipient_.kind == broker) co_await client.find_broker(recipient_.broker, deadline);
    if (recipient_.kind == broker || recipient_.kind == any) co_return recipient_.broker;
    while (true) {
      auto lookup = recipient_.kind == leader ? find_leader(client, deadline) : find_coordinator(client);
      const auto found = co_await lookup;
      // An answer that is out of date may name a broker that has died.
      if (client.knows(found)) co_return found;
      co_await client.back_off("find the broker to ask", deadline);
    }
  }

  Task<NodeId> find_leader(Client& client, Instant deadline) {
    const auto& partition = recipient_.partition;
    const auto topic = co_await client.await_topic(partition.topic, deadline);
    check_partition(partition.topic, topic, partition.index);
    client.note_problem(partition.text() + " has no leader");
    co_return topic.leaders[static_cast<std::size_t>(partition.index)].broker;
  }

  Task<NodeId> find_coordinator(Client& client) {
    kafka::FindCoordinatorRequest request;
    request.key = recipient_.key;
    request.key_type = recipient_.kind == Recipient::Kind::transaction ? 1 : 0;
    request.coordinator_keys.push_back(recipient_.key);
    const auto response = co_await client.call(no_node, request);
    if (!response) co_return no_node;
    const std::vector<std::string> no_topics;
    co_await client.refresh(no_topics);
    const auto* batched = response->coordinators.empty() ? nullptr : &response->coordinators.front();
    const auto error = batched != nullptr ? batched->error_code : response->error_code;
    client.note_problem(error == ErrorCode::none ? "the coordinator is not running" : error_name(error));
    co_return batched != nullptr ? batched->node_id : response->node_id;
  }

  const kafka::ApiInfo* api_ = nullptr;
  Json body_ = Json::object();
  Recipient recipient_;
  std::optional<std::int16_t> version_;
  std::optional<std::string> client_id_;
  Duration timeout_ = 30s;
};

}  // namespace

CommandEntry request_command() {
  return {"request", "Send one Kafka request, written as JSON, and print the reply",
          "A field that is left out has its default. The exit status is 1 if the reply holds an error code.\n\n"
          "Examples:\n"
          "  understudy request --broker 2 Metadata '{\"topics\": [{\"name\": \"orders\"}]}'\n"
          "  understudy request --broker transaction:checkout InitProducerId \\\n"
          "    '{\"transactional_id\": \"checkout\", \"transaction_timeout_ms\": 60000}'",
          make_command<Request>};
}

}  // namespace understudy
