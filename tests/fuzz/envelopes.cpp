// What one node sends another. Whatever is read must be read again from its own encoding.
#include "protocol/messages/codec.hpp"
#include "protocol/messages/control.hpp"
#include "protocol/packing.hpp"
#include "runtime/gateway/frame_stream.hpp"
#include "tests/fuzz/targets.hpp"

namespace understudy::fuzz {
namespace {

void read_between_nodes(const Bytes& frame) {
  allowing<Malformed>([&] { std::ignore = unpack_greeting(frame.span()); });
  Message message;
  allowing<Malformed>([&] { message = unpack_frame(frame).second; });
  if (message) std::ignore = unpack_frame(Bytes::join(pack_frame({}, std::move(message))));
}

// With a name first, the rest is that message's body, which then needs no lengths around it to be right.
void run_envelopes(std::string_view input) {
  static const auto names = message_names();
  const auto choice = take_choice(input);
  if (choice < names.size()) {
    const auto named = pack(std::pair(std::string(names[choice]), Bytes::copy_of(input)));
    return allowing<Malformed>([&] { std::ignore = pack_message(unpack_message(named.span())); });
  }
  read_between_nodes(Bytes::copy_of(input));
  std::vector<char> answer;
  std::vector<Bytes> frames;
  allowing<Malformed>([&] { frames = FrameStream(std::nullopt, false, 1 << 20).read(as_bytes(input), answer); });
  std::ranges::for_each(frames, read_between_nodes);
}

Seeds envelope_seeds() {
  Seeds seeds{'\xff' + std::string(pack_greeting({.card = {.cluster_id = "ours", .voters = {NodeId{1}}}}).text())};
  for (char choice = 0; const auto name : message_names()) {
    // A list with no fields is read as a message's defaults.
    auto message = unpack_message(pack(std::pair(std::string(name), pack(std::vector<int>()))).span());
    if (auto* update = message.get_if<UpdateMetadata>()) *update = {{}, true, {{}}, {{}}, {{}}, {{}}, {{}}};
    seeds.push_back(choice++ +
                    std::string(unpack<std::pair<std::string, Bytes>>(pack_message(message).span()).second.text()));
    seeds.push_back('\xff' + std::string(Bytes::join(pack_frame({}, std::move(message))).text()));
  }
  return seeds;
}

}  // namespace

const Target envelopes{"envelopes", run_envelopes, envelope_seeds};

}  // namespace understudy::fuzz
