// Kafka's requests, through to their handlers: as a super user, as one whom ACLs limit, and before a login.
#include "protocol/kafka/all.hpp"
#include "runtime/security/bearer_token.hpp"
#include "tests/fuzz/served.hpp"

namespace understudy::fuzz {
namespace {

enum Caller : std::uint8_t { super_user, limited_user, stranger, caller_count };

std::string login_frames(const std::string& mechanism, const std::string& message) {
  return as_frame(kafka::encode_request(kafka::SaslHandshakeRequest{mechanism}, 1, 0, "")) +
         as_frame(kafka::encode_request(kafka::SaslAuthenticateRequest{Bytes::copy_of(message)}, 2, 0, ""));
}

const std::string plain_login = login_frames("PLAIN", std::string("\0bob\0secret", 11));

void run_requests(std::string_view input) {
  static auto& served = Served::lasting({{"listeners", "PLAINTEXT://:0,SASL_PLAINTEXT://:0"},
                                         {"sasl.enabled.mechanisms", "PLAIN,SCRAM-SHA-256,OAUTHBEARER"},
                                         {"sasl.user.bob", "secret"},
                                         {"authorizer.class.name", "kafka.security.authorizer.AclAuthorizer"},
                                         {"allow.everyone.if.no.acl.found", "true"},
                                         {"super.users", "User:ANONYMOUS"},
                                         {"offsets.topic.num.partitions", "1"},
                                         {"transaction.state.log.num.partitions", "1"},
                                         {"max.partitions", "40"}});
  const auto caller = take_choice(input) % caller_count;
  served.cluster();
  const auto& broker = served.spec().brokers.front();
  served.send(caller == super_user ? broker.advertised : broker.further_listeners.front().advertised,
              frames_in((caller == limited_user ? plain_login : "") + std::string(input)));
}

// Gives each list one element and each name a value that exists, so that a seed gets past a handler's first checks.
template <class T>
void fill([[maybe_unused]] T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    value = "orders";
  } else if constexpr (std::is_same_v<T, Bytes>) {
    value = batch_of({"record"}).bytes;
  } else if constexpr (requires { T::field_names; }) {
    value.fields([](auto&... fields) { (fill(fields), ...); });
  } else if constexpr (requires { value.emplace_back(); }) {
    fill(value.emplace_back());
  } else if constexpr (requires { value.emplace(); }) {
    fill(value.emplace());
  }
}

template <class Request>
void add_seeds(Seeds& seeds) {
  Request request;
  fill(request);
  const auto find = as_frame(kafka::encode_request(kafka::FindCoordinatorRequest{"orders"}, 0, 0, ""));
  for (auto version = Request::api.min_version; version <= Request::api.max_version; ++version) {
    const char caller = version == Request::api.max_version ? limited_user : super_user;
    seeds.push_back(caller + find + as_frame(kafka::encode_request(request, version, 0, "fuzz")));
  }
}

Seeds request_seeds() {
  Seeds seeds;
  [&seeds]<class... Requests>(kafka::MessageTypes<Requests...>) {
    (add_seeds<Requests>(seeds), ...);
  }(kafka::AllRequests());
  const auto proof = kafka::SaslAuthenticateRequest{Bytes::copy_of("c=biws,r=nonce,p=AAAA")};
  for (const auto& login :
       {plain_login,
        login_frames("SCRAM-SHA-256", "n,,n=bob,r=nonce") + as_frame(kafka::encode_request(proof, 2, 0, "")),
        login_frames("OAUTHBEARER", "n,,\1auth=Bearer " + unsigned_token({"bob", INT64_MAX}) + "\1\1")}) {
    seeds.push_back(char{stranger} + login);
  }
  return seeds;
}

}  // namespace

const Target requests{"requests", run_requests, request_seeds};

}  // namespace understudy::fuzz
