#include "runtime/machine.hpp"

#include "protocol/invariant.hpp"

namespace understudy {

void unexpected_message(const Context& context, const Message& message) {
  throw InvariantViolation(fmt::format("the actor with role {} on {} got an unexpected {}", raw(context.self().role),
                                       node_name(context.node()), message.type().name));
}

}  // namespace understudy
