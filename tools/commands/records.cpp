// `produce` and `consume`.
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "runtime/disk/file_system.hpp"
#include "tools/client/admin.hpp"
#include "tools/client/consumer.hpp"
#include "tools/client/producer.hpp"
#include "tools/commands/client_commands.hpp"
#include "tools/control/json.hpp"

namespace understudy {
namespace {

using client::Client;
using client::ClientError;

constexpr std::int64_t record_bytes_max = 64 << 20;

struct Input {
  std::string text;
  bool ended = false;
};

// Comes back soon even when there is no input, so that the process can exit.
Message read_standard_input(FileSystem& /*files*/) {
  constexpr int wait_ms = 100;
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  if (poll(&input, 1, wait_ms) <= 0) return Input{};
  std::string text(std::size_t{256} << 10, '\0');
  const auto size = read(STDIN_FILENO, text.data(), text.size());
  if (size < 0 && (errno == EINTR || errno == EAGAIN)) return Input{};
  if (size < 0) throw IoError("cannot read standard input: " + std::generic_category().message(errno));
  text.resize(static_cast<std::size_t>(size));
  return Input{std::move(text), size == 0};
}

class Produce final : public ClientCommand {
 public:
  void describe(Options& options) override {
    ClientCommand::describe(options);
    options.value("--topic", "NAME", target_.topic, "The topic to write to").required = true;
    options.number("--partition", partition_, 0, INT32_MAX, "Otherwise by key, or else each in turn");
    options.number("--count", count_, 0, INT64_MAX, "Write the numbers 1 to N instead of standard input's lines");
    options.value("--prefix", "TEXT", prefix_, "With --count: put this before each number");
    options.value("--interval", "DURATION", interval_, "With --count: wait this long between records");
    options.value("--record", "LINE", lines_, "Write this instead of standard input's lines; may be repeated");
    options.value("--null-marker", "TEXT", null_marker_, "A value that is TEXT is written as null, a tombstone");
    options.value("--client-id", "ID", client_id_, "The name that requests carry (default understudy)");
    options.number("--size", size_, 0, record_bytes_max, "With --count: pad each value to this many bytes");
    options.value("--acks", "0|1|all", acks_, "Who must have a record before it is acknowledged (default all)");
    options.flag("--no-idempotence", no_idempotence_, "Let retries write duplicates, even with --acks all");
    options.number("--broker", broker_, 0, INT32_MAX, "Write to this broker, whatever the metadata says");
    options.value("--key-separator", "TEXT", key_separator_, "A line's key is what comes before the first TEXT");
    options.value("--compression", "CODEC", compression_, "none, gzip, snappy, lz4 or zstd");
    options.number("--retries", retries_, 0, INT32_MAX, "Otherwise as many as fit in --timeout");
    options.value("--timeout", "DURATION", timeout_, "How long to keep trying each record (default 10s)");
  }

  Task<ExitStatus> run(CommandContext& context) override {
    const auto producer_options = checked_options();
    if (!count_ && lines_.empty() && !context.has_input) {
      throw std::invalid_argument("there is no standard input here; give --count or --record");
    }
    auto options = co_await client_options(context, timeout_, NodeId{broker_});
    options.auto_create_topics = true;
    options.client_id = client_id_.value_or(options.client_id);
    Client client(context.script, std::move(options));
    if (NodeId{broker_} != no_node) co_await client.find_broker(NodeId{broker_}, context.script.now() + timeout_);
    const auto topic = co_await client.await_topic(target_.topic, context.script.now() + timeout_);
    check_partition(target_.topic, topic, partition_.value_or(0));
    partition_count_ = static_cast<std::int32_t>(topic.leaders.size());

    client::Producer producer(client, producer_options);
    if (count_) {
      co_await send_numbers(context.script, producer, *count_);
    } else if (lines_.empty()) {
      co_await send_lines(context.script, producer);
    }
    for (const auto& line : lines_) {
      if (bad_input_.empty()) send(context.script, producer, line);
    }
    co_await producer.flush();
    report(context.output);
    co_return failed_ == 0 && bad_input_.empty() ? ExitStatus::done : ExitStatus::failed;
  }

 private:
  [[nodiscard]] client::ProducerOptions checked_options() const {
    using client::Acks;
    const std::map<std::string, Acks> acks{
        {"0", Acks::none}, {"1", Acks::leader}, {"all", Acks::all}, {"-1", Acks::all}};
    constexpr std::array<std::string_view, 5> codecs{"none", "gzip", "snappy", "lz4", "zstd"};
    const auto codec = static_cast<std::size_t>(std::ranges::find(codecs, compression_) - codecs.begin());
    if (!acks.contains(acks_)) throw std::invalid_argument("--acks: " + quote(acks_) + " is not 0, 1 or all");
    if (codec == codecs.size()) {
      throw std::invalid_argument("--compression: " + quote(compression_) + " is not one of " + join(codecs, ", "));
    }
    refuse_if(size_ > 0 && !count_, "--size needs --count");
    refuse_if((!prefix_.empty() || interval_) && !count_, "--prefix and --interval need --count");
    refuse_if(count_ && !lines_.empty(), "give --count or --record, not both");
    if (key_separator_ && (count_ || key_separator_->empty())) {
      throw std::invalid_argument("--key-separator cannot be empty, or go with --count");
    }
    return {.acks = acks.at(acks_),
            .idempotent = acks.at(acks_) == Acks::all && !no_idempotence_,
            .compression = static_cast<Compression>(codec),
            .retries = retries_,
            .delivery_timeout = timeout_,
            .fixed_broker = NodeId{broker_}};
  }

  Task<> send_numbers(Script& script, client::Producer& producer, std::int64_t count) {
    constexpr std::int64_t records_a_turn = 10'000;
    while (sent_ < count && failed_ == 0) {
      auto value = prefix_ + std::to_string(sent_ + 1);
      value.resize(std::max(value.size(), size_), ' ');
      send(script, producer, value);
      co_await producer.await_room();
      if (sent_ < count && (interval_ || sent_ % records_a_turn == 0)) co_await script.sleep(interval_.value_or(0s));
    }
  }

  Task<> send_lines(Script& script, client::Producer& producer) {
    std::string unread;
    for (bool ended = false; !ended && failed_ == 0 && bad_input_.empty();) {
      Job job = read_standard_input;
      const Message result = co_await script.run_job(JobQueue::read, std::move(job));
      if (const auto* failed = result.get_if<JobFailed>()) {
        bad_input_ = failed->reason;
        break;
      }
      const auto& input = *result.get_if<Input>();
      ended = input.ended;
      const auto searched = unread.size();
      unread += ended && !unread.empty() ? "\n" : input.text;
      std::size_t start = 0;
      for (auto end = unread.find('\n', searched); end != std::string::npos && bad_input_.empty();) {
        send(script, producer, std::string_view(unread).substr(start, end - start));
        start = end + 1;
        end = unread.find('\n', start);
      }
      unread.erase(0, start);
      if (std::ssize(unread) > record_bytes_max) {
        bad_input_ = fmt::format("line {} is longer than {} bytes", sent_ + 1, record_bytes_max);
      }
      co_await producer.await_room();
    }
  }

  void send(Script& script, client::Producer& producer, std::string_view line) {
    Record record{.timestamp = script.context().wall_clock()};
    target_.index = static_cast<std::int32_t>(sent_ % partition_count_);
    if (key_separator_) {
      const auto end = line.find(*key_separator_);
      if (end == std::string_view::npos) {
        bad_input_ = fmt::format("line {} has no key separator {}", sent_ + 1, quote(*key_separator_));
        return;
      }
      record.key = Bytes::copy_of(line.substr(0, end));
      target_.index = client::partition_for_key(as_bytes(line.substr(0, end)), partition_count_);
      line.remove_prefix(end + key_separator_->size());
    }
    if (line != null_marker_) record.value = Bytes::copy_of(line);
    target_.index = partition_.value_or(target_.index);
    ++sent_;
    producer.send(target_, std::move(record), [this](const client::Delivery& delivery) {
      if (!delivery.failure) return;
      if (failed_++ == 0) first_failure_ = delivery.failure;
      if (delivery.indefinite) ++indefinite_;
    });
  }

  void report(Output& output) const {
    const auto delivered = sent_ - failed_;
    if (json) {
      Json result{{"topic", target_.topic}, {"delivered", delivered}, {"failed", failed_}, {"indefinite", indefinite_}};
      if (first_failure_) result["error"] = error_name(first_failure_.code);
      output.line("{}", json_text(result));
    } else if (delivered > 0 || failed_ == 0) {
      output.line("{} {} record{} to {}.", acks_ == "0" ? "Sent" : "Wrote", delivered, delivered == 1 ? "" : "s",
                  target_.topic);
    }
    if (first_failure_) {
      output.error_line("understudy: {} of {} records failed{}: {}", failed_, sent_,
                        indefinite_ > 0 ? fmt::format(" ({} may still be in the log)", indefinite_) : "",
                        client::describe(first_failure_));
    }
    if (!bad_input_.empty()) output.error_line("understudy: {}", bad_input_);
  }

  std::optional<std::int32_t> partition_;
  std::optional<std::int64_t> count_;
  std::string prefix_;
  std::optional<Duration> interval_;
  std::vector<std::string> lines_;
  std::optional<std::string> null_marker_;
  std::optional<std::string> client_id_;
  std::size_t size_ = 0;
  std::string acks_ = "all";
  bool no_idempotence_ = false;
  std::int32_t broker_ = raw(no_node);
  std::optional<std::string> key_separator_;
  std::string compression_ = "none";
  std::int32_t retries_ = INT32_MAX;
  Duration timeout_ = 10s;

  client::TopicPartition target_;
  std::int32_t partition_count_ = 0;
  std::int64_t sent_ = 0;
  std::int64_t failed_ = 0;
  std::int64_t indefinite_ = 0;
  Failure first_failure_;
  std::string bad_input_;
};

std::string_view text_of(const std::optional<Bytes>& bytes) { return bytes ? bytes->text() : "null"; }
Json json_of(const std::optional<Bytes>& bytes) { return bytes ? Json(bytes->text()) : Json(); }

class Consume final : public ClientCommand {
 public:
  void describe(Options& options) override {
    ClientCommand::describe(options);
    options.value("--topic", "NAME", topic_, "The topic to read").required = true;
    options.number("--partition", partition_, 0, INT32_MAX, "Otherwise all of them");
    options.flag("--from-beginning", from_beginning_, "The same as --offset earliest");
    options.value("--offset", "N|earliest|latest", offset_, "Where to start (default latest); N needs --partition");
    options.value("--isolation-level", "LEVEL", isolation_level_,
                  "read_committed hides open and aborted transactions (default read_uncommitted)");
    options.number("--max-messages", max_messages_, 0, INT64_MAX, "Exit after this many records");
    options.flag("--exit-at-end", exit_at_end_, "Exit after the records that were there at the start");
    options.value("--timeout", "DURATION", timeout_, "Exit after this long without a record");
    options.value("--client-id", "ID", client_id_, "The name that requests carry (default understudy)");
    options.flag("--print-timestamp", print_timestamp_, "Put each record's timestamp before its value");
    options.flag("--print-partition", print_partition_, "Put each record's partition before its value");
    options.flag("--print-offset", print_offset_, "Put each record's offset before its value");
    options.flag("--print-key", print_key_, "Put each record's key before its value");
  }

  Task<ExitStatus> run(CommandContext& context) override {
    const auto start = checked_start();
    const client::ConsumerOptions consumer_options{.read_committed = reads_committed()};
    auto& script = context.script;
    const auto patience = timeout_.value_or(default_patience);
    auto options = co_await client_options(context, patience);
    options.client_id = client_id_.value_or(options.client_id);
    Client client(script, std::move(options));
    client::Consumer consumer(client, consumer_options);
    co_await assign(client, consumer, start, script.now() + patience);

    const auto quiet_max = timeout_.value_or(exit_at_end_ ? default_patience : 24h);
    while (printed_ != max_messages_ && !(exit_at_end_ && ends_.empty())) {
      client.note_problem("");
      const auto polled = co_await consumer.poll(quiet_max);
      for (const auto& fetched : polled) print(context.output, fetched, consumer.position(fetched.partition));
      if (!polled.empty() || (!timeout_ && !exit_at_end_)) continue;
      if (!max_messages_ && !exit_at_end_) break;
      throw ClientError(fmt::format("timed out after {} records{}", printed_,
                                    client.problem().empty() ? "" : ": " + client.problem()));
    }
    co_return ExitStatus::done;
  }

 private:
  static constexpr Duration default_patience = 10s;
  static constexpr Duration absence_patience = 300ms;  // For a topic made a moment ago to reach the brokers.

  // An offset, or one of ListOffsets' two special times.
  [[nodiscard]] Offset checked_start() const {
    if (from_beginning_ && offset_) throw std::invalid_argument("--from-beginning cannot go with --offset");
    const auto text = offset_.value_or(from_beginning_ ? "earliest" : "latest");
    if (text == "earliest") return client::earliest_offset;
    if (text == "latest") return client::latest_offset;
    const auto offset = parse_number<Offset>(text).value_or(-1);
    if (offset < 0) throw std::invalid_argument("--offset: " + quote(text) + " is not an offset, earliest or latest");
    if (!partition_) throw std::invalid_argument("a number for --offset needs --partition");
    return offset;
  }

  [[nodiscard]] bool reads_committed() const {
    if (isolation_level_ == "read_committed") return true;
    if (isolation_level_ == "read_uncommitted") return false;
    throw std::invalid_argument("--isolation-level: " + quote(isolation_level_) +
                                " is not read_committed or read_uncommitted");
  }

  Task<> assign(Client& client, client::Consumer& consumer, Offset start, Instant deadline) {
    const auto topic = co_await client.await_topic(topic_, deadline, absence_patience);
    check_partition(topic_, topic, partition_.value_or(0));
    for (client::TopicPartition partition{topic_}; partition.index < std::ssize(topic.leaders); ++partition.index) {
      if (partition_ && partition.index != partition_) continue;
      auto offset = start;
      if (start < 0) {
        const auto listed = co_await list_offset(client, partition, start, deadline, reads_committed());
        offset = listed.offset;
      }
      if (exit_at_end_) {
        const auto end = co_await list_offset(client, partition, client::latest_offset, deadline, reads_committed());
        if (offset == end.offset) continue;
        ends_[partition.index] = end.offset;
      }
      consumer.assign(partition, offset);
    }
  }

  void print(Output& output, const client::Fetched& fetched, Offset position) {
    const auto index = fetched.partition.index;
    if (fetched.truncated_at) {
      output.error_line("understudy: {} lost its records from offset {} on; reading again from there",
                        fetched.partition.text(), *fetched.truncated_at);
    }
    const auto end = ends_.find(index);
    if (exit_at_end_ && end == ends_.end()) return;
    std::string text;
    for (const auto& record : fetched.records) {
      if (printed_ == max_messages_ || (exit_at_end_ && record.offset >= end->second)) break;
      text += json ? json_line(index, record) : text_line(index, record);
      text += '\n';
      ++printed_;
    }
    output.write(text);
    if (exit_at_end_ && position >= end->second) ends_.erase(end);
  }

  // The fields come in kafka-console-consumer's order.
  [[nodiscard]] std::string text_line(std::int32_t partition, const Record& record) const {
    std::string line;
    if (print_timestamp_) line += fmt::format("Timestamp:{}\t", record.timestamp);
    if (print_partition_) line += fmt::format("Partition:{}\t", partition);
    if (print_offset_) line += fmt::format("Offset:{}\t", record.offset);
    if (print_key_) line += fmt::format("{}\t", text_of(record.key));
    return line += text_of(record.value);
  }

  [[nodiscard]] std::string json_line(std::int32_t partition, const Record& record) const {
    auto headers = Json::array();
    for (const auto& header : record.headers)
      headers.push_back({{"key", header.key}, {"value", json_of(header.value)}});
    return json_text({{"topic", topic_},
                      {"partition", partition},
                      {"offset", record.offset},
                      {"timestamp", record.timestamp},
                      {"key", json_of(record.key)},
                      {"value", json_of(record.value)},
                      {"headers", headers}});
  }

  std::string topic_;
  std::optional<std::int32_t> partition_;
  bool from_beginning_ = false;
  std::optional<std::string> offset_;
  std::string isolation_level_ = "read_uncommitted";
  std::optional<std::int64_t> max_messages_;
  bool exit_at_end_ = false;
  std::optional<Duration> timeout_;
  std::optional<std::string> client_id_;
  bool print_timestamp_ = false;
  bool print_partition_ = false;
  bool print_offset_ = false;
  bool print_key_ = false;

  std::map<std::int32_t, Offset> ends_;  // With --exit-at-end, of the partitions still being read.
  std::int64_t printed_ = 0;
};

}  // namespace

CommandEntry produce_command() {
  return {"produce", "Write standard input's lines, or generated records, to a topic",
          "Examples:\n"
          "  understudy produce --topic orders --count 100\n"
          "  echo alice:paid | understudy produce --topic orders --key-separator : --acks 1",
          make_command<Produce>};
}

CommandEntry consume_command() {
  return {"consume", "Print a topic's records",
          "Examples:\n"
          "  understudy consume --topic orders --from-beginning --exit-at-end\n"
          "  understudy consume --topic orders --partition 0 --offset 42 --max-messages 1 --json",
          make_command<Consume>};
}

}  // namespace understudy
