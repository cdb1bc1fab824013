// All that an actor can do to the world. The live and simulated runtimes look the same through it.
#pragma once

#include <fmt/core.h>

#include <functional>
#include <memory>
#include <string>

#include "protocol/bytes.hpp"
#include "protocol/messages/address.hpp"
#include "protocol/messages/message.hpp"
#include "protocol/messages/metadata.hpp"
#include "runtime/random.hpp"
#include "runtime/time.hpp"

namespace understudy {

class Context;
class FileSystem;
class Machine;
class Observer;
class RequestFaults;
class TlsContext;

// Chosen by whoever asks, and echoed by the reply. 0 expects none.
using Tag = std::uint64_t;

struct Sender {
  Address address;
  Tag tag = 0;
};

// Runs on the new actor's loop. The machine may use its context at once.
using MachineFactory = std::function<std::unique_ptr<Machine>(Context&)>;

enum class SocketId : std::uint64_t {};

// Runs off the loops, and may block. It must own, or share, all that it touches: its actor may be gone.
using Job = std::function<Message(FileSystem&)>;

// Each node has one queue of each kind. A queue runs its jobs one at a time, in order.
enum class JobQueue : std::uint8_t { write, read, background, compute };

enum class LogLevel : std::uint8_t { debug, info, warning, error, off };

// What the runtime sends to actors.

struct Timer {
  std::uint32_t id = 0;
};

// Answers a tagged message, other than a reply, to an actor that does not exist on the sender's own node.
struct NoSuchActor {};

// A job threw IoError.
struct JobFailed {
  std::string reason;
};

// Messages to and from `peer` may have been lost. Requests in flight have an unknown outcome.
struct LinkReset {
  enum class Cause : std::uint8_t { dropped, peer_died, peer_started };
  NodeId peer = no_node;
  Cause cause = Cause::dropped;
  Incarnation incarnation = any_incarnation;  // The peer's, that died or started.
};

// One length-prefixed frame, without its prefix. The receiver is its sole reader.
struct Frame {
  SocketId socket{};
  Bytes bytes;
  std::shared_ptr<void> charge;  // While it is kept, the frame counts toward the memory that clients may take.
};

// Comes before the first frame from a listener with TLS. The subject is empty if the client showed no certificate.
struct CertificateShown {
  std::string subject;
};

// A socket that was_backlogged has sent everything.
struct SocketDrained {
  SocketId socket{};
};

// The peer closed, the connection was refused, or a frame was over the limit. Not sent after Context::close.
struct SocketClosed {
  SocketId socket{};
  std::string reason;
  bool noteworthy = false;  // This end closed it, for a reason that the peer was not told.
};

struct Listener {
  std::int32_t port = 0;  // From Runtime::reserve_port.
  std::size_t frame_bytes_max = 0;
  // Makes the Role::connection actor that owns an accepted socket. Called on any loop.
  std::function<std::unique_ptr<Machine>(Context&, SocketId, const Endpoint& peer)> accept;
  // A connection may open with four bare letters, as for ZooKeeper's `ruok`. They arrive as its only frame, and what
  // is written to it gets no length prefix.
  bool takes_words = false;
  std::shared_ptr<const TlsContext> tls;
};

class Context {
 public:
  virtual ~Context() = default;

  [[nodiscard]] virtual const Address& self() const = 0;
  [[nodiscard]] NodeId node() const { return self().node; }
  // Another actor of this node.
  [[nodiscard]] Address local(Role role) const { return {.node = node(), .role = role}; }

  // Leaves out time in which the process was stalled.
  [[nodiscard]] virtual Instant now() const = 0;
  // Also leaves out time in which a real disk was overdue. For detectors that wait on another node's disk.
  [[nodiscard]] virtual Instant detector_now() const = 0;
  [[nodiscard]] virtual Timestamp wall_clock() const = 0;
  [[nodiscard]] virtual Random& random() = 0;
  // Text that nobody can foresee, unlike what `random` gives.
  [[nodiscard]] virtual std::string nonce() { return random().uuid().text(); }
  [[nodiscard]] virtual Observer& observer() = 0;
  [[nodiscard]] virtual RequestFaults& request_faults() = 0;

  // Messages from one actor to another arrive in order, if they use one lane. One for a dead node is dropped.
  virtual void send(const Address& to, Message message, Tag tag = 0) = 0;
  virtual void reply(const Sender& to, Message message) { send(to.address, std::move(message), to.tag); }
  // Asks for a LinkReset whenever one of this node's links resets.
  virtual void watch_links() = 0;

  // Says where a node in another process can be called. Messages to it are dropped until its LinkReset has come.
  virtual void locate(NodeId /*node*/, const Endpoint& /*link*/) {}

  // Sends Timer{id} once. Setting an id again replaces its timer.
  virtual void set_timer(std::uint32_t id, Duration delay) = 0;
  virtual void cancel_timer(std::uint32_t id) = 0;
  [[nodiscard]] virtual bool timer_is_set(std::uint32_t id) const = 0;

  // On this node. Messages sent after this reach the new actor, in place of any that had the address.
  virtual void spawn(const Address& address, MachineFactory factory) = 0;
  // Ends this actor after the current message, and closes its sockets.
  virtual void stop() = 0;

  // The job's result, unless empty, or JobFailed comes back with `tag`.
  virtual void run_job(JobQueue queue, Job job, Tag tag = 0) = 0;

  // Until the node dies.
  virtual void listen(Listener listener) = 0;
  // The socket can be written at once. A failure arrives as SocketClosed.
  [[nodiscard]] virtual SocketId connect(const Endpoint& endpoint, std::size_t frame_bytes_max,
                                         const TlsContext* tls = nullptr) = 0;
  // Sends `parts` as one frame, adding the length prefix. Does nothing on a closed socket.
  virtual void write_frame(SocketId socket, BytesList parts) = 0;
  // True if the peer is not keeping up. SocketDrained follows.
  [[nodiscard]] virtual bool was_backlogged(SocketId socket) = 0;
  // Frames that were already read still arrive after a pause.
  virtual void pause_reading(SocketId socket, bool paused) = 0;
  // Sends what it can of what was written first.
  virtual void close(SocketId socket) = 0;

  // The line is prefixed with the node's name.
  template <class... Args>
  void log(LogLevel level, fmt::format_string<Args...> format, Args&&... args) {
    if (logs(level)) write_log(level, fmt::vformat(format, fmt::make_format_args(args...)));
  }

 protected:
  [[nodiscard]] virtual bool logs(LogLevel level) const = 0;
  virtual void write_log(LogLevel level, const std::string& text) = 0;
};

}  // namespace understudy
