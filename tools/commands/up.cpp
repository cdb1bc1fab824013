// `understudy up`: the process that holds a cluster.
#include "tools/commands/up.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "runtime/runtime.hpp"
#include "tools/commands/cluster_commands.hpp"
#include "tools/commands/process.hpp"
#include "tools/commands/up_arguments.hpp"
#include "tools/control/http.hpp"
#include "tools/control/operation_routes.hpp"

namespace understudy {
namespace {

constexpr const char* default_data_directory = "understudy-data";
constexpr const char* detached_log = "understudy.log";

struct StopRequested {};

struct ControlCall {
  ControlRequest request;
  ControlServer::Respond respond;
};

Task<> answer(Script& script, ControlCall call, DataDirectory& directory) {
  const bool resizes = may_resize(call.request);
  auto response = co_await serve_control_request(script, std::move(call.request));
  if (resizes) {
    const auto spec = co_await cluster_spec(script);
    ClusterShape shape;
    for (const auto& broker : spec.brokers) shape[broker.id] = broker.rack;
    try {
      directory.reshape(shape);
    } catch (const std::runtime_error& error) {
      response =
          error_response(500, std::string("the cluster has changed, but its new shape is not stored: ") + error.what());
    }
  }
  call.respond(std::move(response));
}

class Up final : public Command {
 public:
  Up() = default;
  explicit Up(Guest& guest) : ephemeral_(true), log_level_(LogLevel::error), guest_(&guest) { arguments_.port = 0; }

  void describe(Options& options) override {
    arguments_.describe(options);
    options.number("--control-port", control_port_, 0, UINT16_MAX,
                   "The control API's port, on loopback (default: 9088, or a free one with another --port)");
    options.add(
        {"--log-level", "LEVEL",
         fmt::format("One of debug, info, warning, error and off (default: {})", guest_ != nullptr ? "error" : "info"),
         false, false, [this](const std::string& name) { log_level_ = parse_log_level(name); }});
    if (guest_ != nullptr) return;
    options.value("--data", "DIR", data_, "Where to keep everything (default: ./understudy-data)");
    options.flag("--ephemeral", ephemeral_, "Use a temporary directory, and leave nothing behind");
    options.flag("--detach", detach_, "Return once the cluster is ready, and leave it running");
    options.flag("--exit-on-stdin-close", exit_on_stdin_close_, "Stop when standard input closes");
  }

  ExitStatus run_alone(Output& output) override {
    check_combinations();
    if (const auto parent_status = detach_ ? detachment_.fork() : std::nullopt) return *parent_status;
    // Only a running runtime takes signals, so that one cannot leave a temporary directory behind.
    hold_stop_signals(true);
    stop_on_hangup();
    if (exit_on_stdin_close_) stop_when_stdin_closes();

    // These go in reverse order, so `down` gets its answer last, when the ports and the directory are free.
    std::optional<ControlServer> control;
    DataDirectory directory(ephemeral_ ? std::nullopt : std::optional(data_.value_or(default_data_directory)));
    const auto shape = directory.choose_shape(arguments_.named_brokers, arguments_.broker_count);
    auto spec = arguments_.plan(shape, arguments_.voters(shape, directory.stored_voters()), environ, output);
    const auto runtime = make_live_runtime({.loops = spec.settings->network_threads,
                                            .data_directory = directory.path(),
                                            .really_sync = !ephemeral_,
                                            .log_level = log_level_,
                                            .observer = guest_ != nullptr ? &guest_->observer() : nullptr,
                                            .on_signal = [this] { on_signal(); }});
    runtime_ = runtime.get();
    arguments_.reserve_ports(*runtime, spec);
    open_control_port(control);
    directory.claim(shape, spec.voters);

    const Running running{spec, directory, *control, output};
    start_cluster(*runtime, spec, [&](Script& script) { return operate(script, running); });
    std::exception_ptr failure;
    hold_stop_signals(guest_ != nullptr);
    try {
      runtime->run();
    } catch (...) {
      failure = std::current_exception();
    }
    hold_stop_signals(true);
    control->stop_serving();
    if (failure) std::rethrow_exception(failure);
    return ExitStatus::done;
  }

 private:
  struct Running {
    const ClusterSpec& spec;
    DataDirectory& directory;
    ControlServer& control;
    Output& output;
  };

  static LogLevel parse_log_level(const std::string& name) {
    constexpr std::array<std::string_view, 5> names = {"debug", "info", "warning", "error", "off"};
    const auto* level = std::ranges::find(names, name);
    if (level == names.end()) throw std::invalid_argument(quote(name) + " is not one of " + join(names, ", "));
    return static_cast<LogLevel>(level - names.begin());
  }

  void check_combinations() const {
    if (data_ && ephemeral_) throw std::invalid_argument("give --data or --ephemeral, not both");
    if (data_ && data_->empty()) throw std::invalid_argument("--data needs the name of a directory");
    if (detach_ && exit_on_stdin_close_)
      throw std::invalid_argument("give --detach or --exit-on-stdin-close, not both");
    const auto named = std::ssize(arguments_.named_brokers);
    if (named > 0 && arguments_.broker_count && *arguments_.broker_count != named) {
      throw std::invalid_argument(
          fmt::format("--brokers is {}, but --broker names {}", *arguments_.broker_count, named));
    }
  }

  void open_control_port(std::optional<ControlServer>& control) const {
    const auto port = control_port_.value_or(arguments_.port == UpArguments::default_port ? default_control_port : 0);
    try {
      control.emplace(port);
    } catch (const std::system_error& error) {
      const auto reason = error.code() == std::errc::address_in_use ? "in use" : "refused: " + error.code().message();
      throw std::runtime_error(
          fmt::format("port {}, for the control API, is {}; choose another --control-port", port, reason));
    }
  }

  // A second signal cuts short a stop that is taking too long.
  void on_signal() {
    if (std::exchange(signalled_, true)) runtime_->quit();
    runtime_->post(first_script_address, StopRequested{});
  }

  Task<> operate(Script& script, const Running& running) {
    Signal changed(script);
    bool stop = signalled_;
    script.on<StopRequested>([&](StopRequested& /*request*/, const Sender& /*sender*/) {
      stop = true;
      changed.notify();
    });
    script.on<ControlCall>([&](ControlCall& call, const Sender& /*sender*/) {
      script.start(answer(script, std::move(call), running.directory));
    });

    TaskGroup starting(script);
    starting.start_unjoined(become_ready(script, running));
    while (!stop) co_await changed.wait();
    starting.cancel();
    // An ephemeral cluster's files are about to be removed, so it has nothing to flush.
    if (!ephemeral_) co_await stop_cluster(script);
    runtime_->quit();
  }

  // The control API answers only from here on, so that `wait` never sees a cluster without its topics.
  Task<> become_ready(Script& script, const Running& running) {
    co_await await_ready(script, arguments_.topics, *running.spec.settings, running.output);
    if (guest_ == nullptr) announce(running);
    if (detach_) {
      detachment_.complete(running.directory.path() / detached_log);
      running.output.error_line("The control API is at {}", control_url(running));
    }
    running.control.serve([this](ControlRequest request, ControlServer::Respond respond) {
      runtime_->post(first_script_address, is_shutdown(request)
                                               ? Message(StopRequested{})
                                               : Message(ControlCall{std::move(request), std::move(respond)}));
    });
    if (guest_ == nullptr) co_return;
    const Guest::Welcome welcome{*runtime_, bootstrap_servers(running), control_url(running)};
    co_await guest_->visit(script, welcome);
    runtime_->post(first_script_address, StopRequested{});
  }

  static std::string control_url(const Running& running) {
    return fmt::format("http://127.0.0.1:{}", running.control.port());
  }

  static std::string bootstrap_servers(const Running& running) {
    std::vector<std::string> addresses;
    addresses.reserve(running.spec.brokers.size());
    for (const auto& broker : running.spec.brokers) addresses.push_back(broker.advertised.text());
    return join(addresses, ",");
  }

  void announce(const Running& running) const {
    const auto bootstrap = bootstrap_servers(running);
    const auto control = control_url(running);
    const auto port = running.spec.zookeeper_port;
    const auto zookeeper = port == 0 ? "" : Endpoint{running.spec.brokers.front().advertised.host, port}.text();
    if (json) {
      // A host has been checked to hold nothing that JSON would need escaped.
      running.output.line(R"({{"bootstrap":"{}",{}"control":"{}"{}}})", bootstrap,
                          port == 0 ? "" : fmt::format(R"("zookeeper":"{}",)", zookeeper), control,
                          detach_ ? fmt::format(R"(,"pid":{})", ::getpid()) : "");
      return;
    }
    const auto down = running.control.port() == default_control_port ? "" : " --control " + control;
    running.output.line("understudy is ready.\n  Bootstrap  {}\n{}  Control    {}\n  Data       {}{}\nStop it with {}.",
                        bootstrap, port == 0 ? "" : "  ZooKeeper  " + zookeeper + '\n', control,
                        printable(running.directory.path().string()), ephemeral_ ? " (removed when it stops)" : "",
                        detach_ ? "`understudy down" + down + "`" : "Ctrl-C");
  }

  UpArguments arguments_;
  std::optional<std::int32_t> control_port_;
  std::optional<std::string> data_;
  bool ephemeral_ = false;
  bool detach_ = false;
  bool exit_on_stdin_close_ = false;
  LogLevel log_level_ = LogLevel::info;

  Guest* guest_ = nullptr;
  Detachment detachment_;
  Runtime* runtime_ = nullptr;
  bool signalled_ = false;  // Used on the first loop only.
};

}  // namespace

std::unique_ptr<Command> make_host(Guest& guest) { return std::make_unique<Up>(guest); }

CommandEntry up_command() {
  return {"up", "Start a cluster",
          "Settings have Kafka's names. KAFKA_FOO_BAR in the environment sets foo.bar, below --config and --set.\n\n"
          "Examples:\n"
          "  understudy up --topic orders:3\n"
          "  understudy up --mode kraft --combined\n"
          "  understudy up --ephemeral --port 0 --json --exit-on-stdin-close\n"
          "  understudy up --broker 1:east --broker 2:west --set min.insync.replicas=1 --detach",
          make_command<Up>};
}

}  // namespace understudy
