// Properties of every generated message. A new schema file is covered without a change here.
#include <gtest/gtest.h>

#include "protocol/kafka/all.hpp"
#include "protocol/kafka/framing.hpp"
#include "tests/protocol/arbitrary.hpp"

namespace understudy::kafka {
namespace {

// A version that lacks a field gives back its default. One that cannot say null gives back an empty value.
template <class T>
bool kept_or_default(const T& sent, const T& received, const T& initial) {
  if (received == sent || received == initial) return true;
  if constexpr (requires { sent.has_value(); }) {
    return received && kept_or_default(sent.value_or(typename T::value_type{}), *received, {});
  } else if constexpr (requires { T::value_type::field_names; }) {
    if (sent.size() != received.size()) return false;
    for (std::size_t index = 0; index < sent.size(); ++index) {
      if (!kept_or_default(sent[index], received[index], {})) return false;
    }
    return true;
  } else if constexpr (requires { T::field_names; }) {
    bool all = false;
    sent.fields([&](const auto&... left) {
      received.fields([&](const auto&... right) {
        initial.fields([&](const auto&... start) { all = (kept_or_default(left, right, start) && ...); });
      });
    });
    return all;
  } else {
    return false;
  }
}

// Keeps the tests themselves out of templates, which are slow to compile.
struct MessageCase {
  std::string name;
  std::int16_t min_version = 0;
  std::int16_t max_version = 0;
  Bytes (*encode_some)(Generator&, std::int16_t) = nullptr;
  Bytes (*encode_again)(const Bytes&, std::int16_t) = nullptr;
  bool (*keeps_values)(Generator&, std::int16_t) = nullptr;
};

void PrintTo(const MessageCase& message, std::ostream* out) { *out << message.name; }

template <class Message>
MessageCase make_case(std::string name, std::int16_t min_version, std::int16_t max_version) {
  return {
      std::move(name),
      min_version,
      max_version,
      [](Generator& random, std::int16_t version) {
        Message message;
        randomise(random, message);
        return encode_body(message, version);
      },
      [](const Bytes& body, std::int16_t version) { return encode_body(decode_body<Message>(body, version), version); },
      [](Generator& random, std::int16_t version) {
        Message message;
        randomise(random, message);
        return kept_or_default(message, decode_body<Message>(encode_body(message, version), version), {});
      }};
}

template <class Message>
MessageCase api_case(const char* suffix) {
  return make_case<Message>(std::string(Message::api.name) + suffix, Message::api.min_version,
                            Message::api.max_version);
}

template <class... Request, class... Standalone>
std::vector<MessageCase> all_cases(MessageTypes<Request...> /*requests*/, MessageTypes<Standalone...> /*others*/) {
  return {api_case<Request>("Request")..., api_case<typename Request::Response>("Response")...,
          make_case<Standalone>(Standalone::message_name, Standalone::min_version, Standalone::max_version)...};
}

class EveryMessage : public testing::TestWithParam<MessageCase> {
 protected:
  void for_each_version(int repeats, auto&& check) {
    for (auto version = message_.min_version; version <= message_.max_version; ++version) {
      SCOPED_TRACE("version " + std::to_string(version));
      for (int repeat = 0; repeat < repeats && !HasFailure(); ++repeat) check(version);
    }
  }

  const MessageCase& message_ = GetParam();
  Generator random_{1};
};

TEST_P(EveryMessage, SurvivesARoundTripInEveryVersion) {
  for_each_version(30, [&](std::int16_t version) {
    EXPECT_TRUE(message_.keeps_values(random_, version));
    const auto body = message_.encode_some(random_, version);
    EXPECT_EQ(to_hex(message_.encode_again(body, version)), to_hex(body));
  });
}

TEST_P(EveryMessage, IsMalformedWhenCutAnywhere) {
  for_each_version(2, [&](std::int16_t version) {
    const auto body = message_.encode_some(random_, version);
    for (std::size_t size = 0; size < body.size(); ++size) {
      EXPECT_THROW(message_.encode_again(Bytes::copy_of(body.span().first(size)), version), Malformed) << size;
    }
  });
}

TEST_P(EveryMessage, WhenDamagedIsMalformedOrAnotherValidMessage) {
  for_each_version(60, [&](std::int16_t version) {
    Bytes accepted;
    try {
      accepted = message_.encode_again(damaged(random_, message_.encode_some(random_, version)), version);
    } catch (const Malformed&) {
      return;
    }
    EXPECT_EQ(to_hex(message_.encode_again(accepted, version)), to_hex(accepted));
  });
}

TEST_P(EveryMessage, IsMalformedInAnUnknownVersion) {
  const auto body = message_.encode_some(random_, message_.max_version);
  EXPECT_THROW(message_.encode_again(body, static_cast<std::int16_t>(message_.max_version + 1)), Malformed);
  EXPECT_THROW(message_.encode_again(body, static_cast<std::int16_t>(message_.min_version - 1)), Malformed);
}

INSTANTIATE_TEST_SUITE_P(Schemas, EveryMessage, testing::ValuesIn(all_cases(AllRequests{}, AllStandaloneMessages{})),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace understudy::kafka
