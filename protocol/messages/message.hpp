// A message between actors: any struct, with its type known at run time.
//
// One that crosses between nodes must be plain data, with UNDERSTUDY_FIELDS, and be named in a MessageList that
// protocol/messages/codec.cpp knows. It travels in the control lane unless it declares `lane`.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

namespace understudy {

enum class Lane : std::uint8_t { control, data };

template <class... Messages>
struct MessageList {};

struct MessageType {
  std::string_view name;
  Lane lane;
  void (*destroy)(void*);
};

namespace detail {

template <class T>
constexpr std::string_view type_name() {
  const std::string_view signature = __PRETTY_FUNCTION__;
  const auto start = signature.find("T = ") + 4;
  const auto name = signature.substr(start, signature.find_first_of(";]", start) - start);
  return name.substr(name.rfind(':', name.find('<')) + 1);
}

template <class T>
constexpr Lane lane_of() {
  if constexpr (requires { T::lane; }) {
    return T::lane;
  } else {
    return Lane::control;
  }
}

}  // namespace detail

template <class T>
inline constexpr MessageType message_type{detail::type_name<T>(), detail::lane_of<T>(),
                                          [](void* body) { delete static_cast<T*>(body); }};

class Message {
 public:
  Message() = default;

  template <class T>
    requires(!std::is_same_v<T, Message>)
  Message(T body)  // NOLINT(google-explicit-constructor): any struct is a message.
      : body_(new T(std::move(body)), Deleter{&message_type<T>}) {}

  explicit operator bool() const { return body_ != nullptr; }
  [[nodiscard]] const MessageType& type() const { return *body_.get_deleter().type; }

  template <class T>
  [[nodiscard]] T* get_if() const {
    return body_.get_deleter().type == &message_type<T> ? static_cast<T*>(body_.get()) : nullptr;
  }

  // Calls `handler` with the body if it is one of `Types`.
  template <class... Types>
  bool visit(auto&& handler) const {
    return ((get_if<Types>() != nullptr && (handler(*get_if<Types>()), true)) || ...);
  }

 private:
  struct Deleter {
    const MessageType* type;
    void operator()(void* body) const { type->destroy(body); }
  };

  std::unique_ptr<void, Deleter> body_{nullptr, Deleter{nullptr}};
};

}  // namespace understudy
