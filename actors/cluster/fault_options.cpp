#include "actors/cluster/fault_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>

#include "actors/broker/apis/served_apis.hpp"
#include "protocol/messages/codec.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

using enum FaultKind;

constexpr auto kind_infos = std::to_array<FaultKindInfo>({
    {"kill", "TARGET", "The node dies: sockets reset, memory gone, written files kept"},
    {"power-cut", "TARGET", "As kill; unsynced bytes may be lost too, and the last write torn"},
    {"start", "TARGET [--wipe]", "A dead node comes back, with its data or an empty disk"},
    {"isolate", "TARGET", "The node is cut off from the other nodes; clients still reach it"},
    {"stop", "TARGET", "Controlled shutdown"},
    {"pause", "TARGET", "The node is frozen with its sockets open"},
    {"cut", "A B [--one-way]", "The link is down"},
    {"slow", "A B --delay 200ms", "The link is slow; also --jitter and --bandwidth"},
    {"hold", "A B [--message TYPE]", "Messages from A to B wait until `heal ID [--discard]`"},
    {"expire-session", "TARGET", "The broker's ZooKeeper session or KRaft lease ends"},
    {"disk", "TARGET --full", "Its disk misbehaves; or --fail, --slow or --corrupt"},
    {"clock", "TARGET --skew 5m", "Its wall clock is wrong"},
    {"error", "--api API --code CODE", "Matching requests get that error"},
    {"delay", "--api API --by 2s", "Matching requests are answered late"},
    {"drop-response", "--api API", "The request takes effect, then the connection closes; once by default"},
    {"disconnect", "[TARGET]", "Client connections are reset"},
    {"evict", "group:NAME", "The sessions of the group's members end now"},
});
static_assert(kind_infos.size() == raw(evict) + 1);

std::size_t position_of(std::string_view typed, std::span<const std::string_view> names, std::string_view what) {
  const auto found = std::ranges::find(names, lower_case(typed), lower_case);
  if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  throw std::invalid_argument(fmt::format("{} is not {}{}", quote(typed), what, suggestion(typed, names)));
}

const kafka::ApiInfo& api_named(std::string_view name) {
  const auto apis = served_api_infos();
  std::vector<std::string_view> names;
  std::ranges::transform(apis, std::back_inserter(names), &kafka::ApiInfo::name);
  return *apis[position_of(name, names, "an API that brokers serve, such as Produce or Fetch")];
}

// How each type of value is read and written.

struct Flag {
  static constexpr auto form = FaultOption::Form::flag;
  static bool read(std::string_view /*text*/) { return true; }
  static std::string write(bool /*value*/) { return {}; }
};

struct NodeTarget {
  static constexpr auto form = FaultOption::Form::positional;
  static Target read(std::string_view text) { return parse_target(text); }
  static std::string write(const Target& target) { return target.text(); }
};

struct Text {
  static constexpr auto form = FaultOption::Form::text;
  static std::string read(std::string_view text) { return std::string(text); }
  static std::string write(const std::string& text) { return text; }
};

struct ApiName : Text {
  static std::string read(std::string_view text) { return std::string(api_named(text).name); }
};

struct MessageName : Text {
  static std::string read(std::string_view text) {
    const auto names = message_names();
    return std::string(names[position_of(text, names, "a message between nodes, such as LeaderAndIsr")]);
  }
};

struct Time : Text {
  static Duration read(std::string_view text) { return parse_duration(text); }
  // To the nanosecond, so that a printed fault replays.
  static std::string write(Duration time) {
    if (time < 0ns) return "-" + write(-time);
    if (time % 1ms == 0ns) return duration_text(time);
    auto number = fmt::format("{}.{:06}", time / 1ms, (time % 1ms).count());
    return number.erase(number.find_last_not_of('0') + 1) + "ms";
  }
};

struct SignedTime : Time {
  static Duration read(std::string_view text) {
    if (text.starts_with('-')) return -parse_duration(text.substr(1));
    return parse_duration(text.substr(text.starts_with('+') ? 1 : 0));
  }
};

template <class Integer, Integer Min>
struct Number {
  static constexpr auto form = FaultOption::Form::number;
  static Integer read(std::string_view text) {
    const auto number = parse_number<Integer>(text);
    if (number && *number >= Min) return *number;
    throw std::invalid_argument(fmt::format("{} is not a whole number from {} up", quote(text), Min));
  }
  static std::string write(Integer number) { return std::to_string(number); }
};

struct Rate : Number<std::int64_t, 1> {
  static std::int64_t read(std::string_view text) {
    constexpr std::array<std::pair<std::string_view, double>, 8> units{
        {{"", 1}, {"b", 1}, {"kb", 1e3}, {"mb", 1e6}, {"gb", 1e9}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}}};
    constexpr double rate_max = 1e15;
    const auto digits = std::min(text.find_first_not_of("0123456789."), text.size());
    const auto count = parse_number<double>(text.substr(0, digits));
    auto suffix = lower_case(trim(text.substr(digits)));
    if (suffix.ends_with("/s")) suffix.resize(suffix.size() - 2);
    for (const auto& [unit, bytes] : units) {
      const auto rate = count.value_or(0) * bytes;
      if (unit == suffix && rate >= 1 && rate <= rate_max) return static_cast<std::int64_t>(rate);
    }
    throw std::invalid_argument(quote(text) + " is not a rate; write the bytes in a second, such as 500, 64KiB or 1MB");
  }
};

struct Code : Text {
  static ErrorCode read(std::string_view text) {
#define UNDERSTUDY_CODE(name, number, retriable) ErrorCode::name,
    constexpr std::array codes{UNDERSTUDY_ERROR_CODES(UNDERSTUDY_CODE)};
#undef UNDERSTUDY_CODE
    std::vector<std::string> names;
    for (const auto code : codes) {
      if (parse_number<std::int16_t>(text) == raw(code)) return code;
      names.push_back(error_name(code));
    }
    const std::vector<std::string_view> views(names.begin(), names.end());
    return codes.at(position_of(text, views, "one of Kafka's error codes, such as NOT_ENOUGH_REPLICAS"));
  }
  static std::string write(ErrorCode code) { return error_name(code); }
};

const bool* given(const bool& flag) { return flag ? &flag : nullptr; }
const Target* given(const Target& target) { return target.given() ? &target : nullptr; }
template <class T>
const T* given(const std::optional<T>& value) {
  return value ? &*value : nullptr;
}

template <auto Field, class Syntax>
constexpr FaultOption option(std::string_view name, std::string_view placeholder, std::uint32_t kinds,
                             std::string_view help) {
  return {name,
          Syntax::form,
          placeholder,
          help,
          kinds,
          [](Fault& fault, std::string_view text) { fault.*Field = Syntax::read(text); },
          [](const Fault& fault) -> std::optional<std::string> {
            const auto* value = given(fault.*Field);
            if (value == nullptr) return std::nullopt;
            return Syntax::write(*value);
          }};
}

template <class... Kinds>
constexpr std::uint32_t of(Kinds... kinds) {
  return ((1U << raw(kinds)) | ...);
}

constexpr auto every_kind = std::numeric_limits<std::uint32_t>::max();
constexpr auto lasting_kinds = every_kind & ~of(start, expire_session, disconnect, evict);
constexpr auto request_kinds = of(error, delay, drop_response, hold);

constexpr std::array options{
    option<&Fault::target, NodeTarget>("target", "NODES", every_kind, "Which nodes, or one end of a link"),
    option<&Fault::peer, NodeTarget>("peer", "NODES", of(cut, slow, hold), "The other end of the link"),
    option<&Fault::wipe, Flag>("wipe", "", of(start), "Come back with an empty disk"),
    option<&Fault::lose_all, Flag>("lose-all", "", of(power_cut), "Lose every unsynced byte, not a random part"),
    option<&Fault::one_way, Flag>("one-way", "", of(cut, slow), "Only from the target to the peer"),
    option<&Fault::full, Flag>("full", "", of(disk), "Writes fail for lack of space"),
    option<&Fault::fail, Flag>("fail", "", of(disk), "Reads and writes fail"),
    option<&Fault::slow, Flag>("slow", "", of(disk), "Reads and writes take --delay longer (default: 200ms)"),
    option<&Fault::corrupt, Flag>("corrupt", "", of(disk), "Reads give wrong bytes"),
    option<&Fault::directory, Text>("directory", "NAME", of(disk), "Only this one of log.dirs"),
    option<&Fault::delay, Time>("delay", "TIME", of(slow, disk), "Add this to each message or disk operation"),
    option<&Fault::jitter, Time>("jitter", "TIME", of(slow), "Add up to this much more, at random"),
    option<&Fault::bandwidth, Rate>("bandwidth", "RATE", of(slow), "Bytes a second, such as 64KiB or 1MB"),
    option<&Fault::message, MessageName>("message", "TYPE", of(hold), "Only these messages between nodes"),
    option<&Fault::skew, SignedTime>("skew", "TIME", of(clock), "How far ahead, such as 5m or -30s"),
    option<&Fault::api, ApiName>("api", "API", request_kinds, "Only this API, such as Produce"),
    option<&Fault::code, Code>("code", "CODE", of(error), "The error, such as NOT_ENOUGH_REPLICAS"),
    option<&Fault::by, Time>("by", "TIME", of(delay), "How late the answer comes"),
    option<&Fault::topic, Text>("topic", "NAME", request_kinds, "Only requests about this topic"),
    option<&Fault::partition, Number<std::int32_t, 0>>("partition", "N", request_kinds, "Only this partition"),
    option<&Fault::group, Text>("group", "NAME", request_kinds, "Only requests about this group"),
    option<&Fault::client_id, Text>("client-id", "ID", request_kinds | of(evict), "Only this client"),
    option<&Fault::after, Number<std::int64_t, 0>>("after", "N", request_kinds, "Let this many matches pass first"),
    option<&Fault::count, Number<std::int64_t, 1>>("count", "N", request_kinds, "Strike only this many requests"),
    option<&Fault::duration, Time>("for", "TIME", lasting_kinds, "Heal after this long, such as 500ms or 5s"),
};

}  // namespace

std::span<const FaultKindInfo> fault_kinds() { return kind_infos; }
std::span<const FaultOption> fault_options() { return options; }

bool lasts(FaultKind kind) { return (lasting_kinds & of(kind)) != 0; }

std::int16_t api_key_of(std::string_view name) { return api_named(name).key; }

ErrorCode parse_error_code(std::string_view text) { return Code::read(text); }

}  // namespace understudy
