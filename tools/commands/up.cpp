// `understudy up`: the process that holds a cluster.
#include "tools/commands/up.hpp"

#include <unistd.h>

#include <algorithm>

#include "runtime/runtime.hpp"
#include "tools/commands/cluster_commands.hpp"
#include "tools/commands/host.hpp"
#include "tools/commands/local_security.hpp"
#include "tools/commands/process.hpp"
#include "tools/commands/up_arguments.hpp"
#include "tools/control/json.hpp"
#include "tools/control/operation_routes.hpp"
#include "tools/node/node_processes.hpp"

namespace understudy {
namespace {

constexpr const char* detached_log = "understudy.log";

class Up final : public Host {
 public:
  Up() = default;
  explicit Up(Guest& guest) : ephemeral_(true), guest_(&guest) {
    arguments_.port = 0;
    log_level_ = LogLevel::error;
  }

  void describe(Options& options) override {
    arguments_.describe(options);
    security_.describe(options);
    options.number("--control-port", control_port_, 0, UINT16_MAX,
                   "The control API's port (default: 9088, or a free one with another --port)");
    describe_logs(options);
    if (guest_ != nullptr) return;
    options.flag("--processes", processes_, "Run each node as a process of its own, as `understudy node` does");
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
    directory_ = &directory;
    output_ = &output;
    const auto shape = directory.choose_shape(arguments_.named_brokers, arguments_.broker_count);
    arguments_.complete_settings = [this](Properties& given) {
      security_.add_settings(given, directory_->path(), {arguments_.advertise, arguments_.listen.value_or("")});
    };
    spec_ = arguments_.plan(shape, arguments_.voters(shape, directory.stored_voters()), environ, output);
    const auto control_port =
        control_port_.value_or(arguments_.port == UpArguments::default_port ? default_control_port : 0);
    if (processes_ || directory.holds_processes()) return run_processes(shape, control_port);
    const auto runtime = make_runtime(*spec_.settings, {.data_directory = directory.path(),
                                                        .really_sync = !ephemeral_,
                                                        .observer = guest_ != nullptr ? &guest_->observer() : nullptr});
    arguments_.reserve_ports(*runtime, spec_);
    security_.settle(spec_);
    const auto control_host = security_.given_token() ? arguments_.listen : std::nullopt;
    open_control_port(control, {control_host.value_or("localhost"), control_port}, security_.token(), "--control-port");
    directory.claim(shape, spec_.voters);
    security_.write_files(directory.path());
    run_cluster(spec_, guest_ == nullptr);
    return ExitStatus::done;
  }

 private:
  void check_combinations() const {
    const auto has_layout = [](const TopicRequest& topic) { return !topic.layout.empty(); };
    if (processes_ && (detach_ || std::ranges::any_of(arguments_.topics, has_layout))) {
      throw std::invalid_argument("--processes takes neither --detach nor --like");
    }
    if (processes_ && (arguments_.listen || !arguments_.advertise.empty() || security_.is_asked_for() ||
                       (spec_.settings && spec_.settings->security))) {
      throw std::invalid_argument(
          "--processes has one plain listener on loopback, and no token; `understudy init` prepares a cluster for "
          "other hosts");
    }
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

  ExitStatus run_processes(const ClusterShape& shape, std::int32_t control_port) {
    processes_ = true;
    check_combinations();
    directory_->claim(shape, spec_.voters, true);
    NodeProcesses nodes(arguments_, spec_, {directory_->path(), control_port, log_level_, json_logs_, !ephemeral_});
    if (nodes.await_ready(*output_)) {
      announce(loopback_url(nodes.control_port()), nodes.list());
      nodes.supervise(*output_);
    }
    return ExitStatus::done;
  }

  // The control API answers only from here on, so that `wait` never sees a cluster without its topics.
  Task<> become_ready(Script& script) override {
    co_await await_ready(script, arguments_.topics, *spec_.settings, *output_);
    if (guest_ == nullptr) announce(control_url(), {});
    serve_control_api();
    if (guest_ == nullptr) co_return;
    Guest::Welcome welcome{runtime()};
    auto& variables = welcome.environment;
    variables.push_back("KAFKA_BOOTSTRAP_SERVERS=" + bootstrap_servers(spec_));
    variables.push_back("UNDERSTUDY_CONTROL=" + control_url());
    if (!security_.token().empty()) variables.push_back("UNDERSTUDY_TOKEN=" + security_.token());
    if (security_.has_client_settings())
      variables.push_back("UNDERSTUDY_COMMAND_CONFIG=" + file_named(client_settings_file));
    co_await guest_->visit(script, welcome);
    request_stop();
  }

  Task<ControlResponse> serve(Script& script, ControlRequest request) override {
    const bool resizes = may_resize(request);
    auto response = co_await serve_control_request(script, std::move(request));
    if (!resizes) co_return response;
    const auto spec = co_await cluster_spec(script);
    ClusterShape shape;
    for (const auto& broker : spec.brokers) shape[broker.id] = broker.rack;
    try {
      directory_->reshape(shape);
    } catch (const std::runtime_error& error) {
      co_return error_response(
          500, std::string("the cluster has changed, but its new shape is not stored: ") + error.what());
    }
    co_return response;
  }

  // An ephemeral cluster's files are about to be removed, so it has nothing to flush.
  [[nodiscard]] bool stops_its_nodes() const override { return !ephemeral_; }

  [[nodiscard]] std::string file_named(const char* name) const { return absolute(directory_->path() / name); }

  void announce(const std::string& control, const std::vector<NodeProcess>& nodes) const {
    const auto stop = control == loopback_url(default_control_port) ? "" : " --control " + control;
    const bool has_login = security_.has_client_settings();
    print_ready(*output_, json,
                {.title = "understudy",
                 .bootstrap = bootstrap_servers(spec_),
                 .zookeeper = spec_.zookeeper_port == 0
                                  ? ""
                                  : Endpoint{spec_.brokers.front().advertised.host, spec_.zookeeper_port}.text(),
                 .control = control,
                 .data = directory_->path().string() + (ephemeral_ ? " (removed when it stops)" : ""),
                 .stop = detach_ ? "`understudy down" + stop + "`" : "Ctrl-C",
                 .shows_pid = detach_,
                 .nodes = nodes,
                 .listeners = listener_addresses(spec_),
                 .token_file = security_.has_token_file() ? file_named(token_file) : "",
                 .client_config = has_login ? file_named(client_settings_file) : "",
                 .client_settings = has_login ? security_.settings_to_paste(directory_->path()) : ""});
    if (!detach_) return;
    detachment_.complete(directory_->path() / detached_log);
    const auto where = "The control API is at " + control;
    output_->error_line("{}", json_logs_ ? json_text({{"level", "info"}, {"message", where}}) : where);
  }

  UpArguments arguments_;
  LocalSecurity security_;
  std::optional<std::int32_t> control_port_;
  std::optional<std::string> data_;
  bool ephemeral_ = false;
  bool detach_ = false;
  bool exit_on_stdin_close_ = false;
  bool processes_ = false;

  Guest* guest_ = nullptr;
  Detachment detachment_;
  ClusterSpec spec_;
  DataDirectory* directory_ = nullptr;
  Output* output_ = nullptr;
};

}  // namespace

std::unique_ptr<Command> make_host(Guest& guest) { return std::make_unique<Up>(guest); }

CommandEntry up_command() {
  return {"up", "Start a cluster",
          "Settings have Kafka's names. KAFKA_FOO_BAR in the environment sets foo.bar, below --config and --set.\n\n"
          "Examples:\n"
          "  understudy up --topic orders:3\n"
          "  understudy up --mode kraft --combined\n"
          "  understudy up --tls --user alice:secret\n"
          "  understudy up --ephemeral --port 0 --json --exit-on-stdin-close\n"
          "  understudy up --broker 1:east --broker 2:west --set min.insync.replicas=1 --detach",
          make_command<Up>};
}

}  // namespace understudy
