#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "actors/access/allowances.hpp"
#include "actors/access/permissions.hpp"
#include "runtime/random.hpp"
#include "runtime/security/jaas.hpp"
#include "runtime/security/listeners.hpp"

namespace understudy {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Scram, BothSidesFollowTheExampleOfRfc7677) {
  ScramClient client(Digest::sha256, "user", "pencil", "rOprNGfwEbeRWgbNEkqO");
  ScramServer server(Digest::sha256);
  const auto salt = from_base64("W22ZaJ0SNY7soEsUEjb6gQ==").value();
  const auto stored = ScramCredential::of(Digest::sha256, salt, pbkdf2(Digest::sha256, "pencil", salt, 4096), 4096);
  EXPECT_EQ(server.read_first(client.first()), "user");
  const auto challenge =
      server.challenge(ScramCredential::parse(stored.text()).value(), "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0");
  const auto answer = client.answer(challenge).value();
  EXPECT_THAT(answer, testing::EndsWith(",p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="));
  EXPECT_EQ(server.read_final(answer), "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
  EXPECT_TRUE(client.accepts(server.read_final(answer).value()));

  // A recorded login is of no use in another.
  ScramServer later(Digest::sha256);
  std::ignore = later.read_first("n,,n=user,r=rOprNGfwEbeRWgbNEkqO");
  std::ignore = later.challenge(stored, "another");
  EXPECT_FALSE(later.read_final(answer));
  EXPECT_EQ(later.read_first("n,,n=a=2Cb=3Dc,r=x"), "a,b=c");
  EXPECT_FALSE(later.read_first("n,a=admin,n=user,r=x"));
}

TEST(Jaas, ReadsQuotedAndBareValuesAndQuotesNoneInAnError) {
  EXPECT_EQ(parse_jaas_options("a.Module required\n user_a = bare user_b=" + jaas_string(R"(x"; \)") + " ;"),
            (Properties{{"user_a", "bare"}, {"user_b", R"(x"; \)"}}));
  for (const auto* wrong : {"a.Module password=hunter2;", "a.Module required password=\"hunter2;",
                            "a.Module required hunter2;", "a.Module required password=hunter2"}) {
    EXPECT_THAT([&] { std::ignore = parse_jaas_options(wrong); },
                ThrowsMessage<std::invalid_argument>(testing::Not(HasSubstr("hunter2"))));
  }
}

TEST(PrincipalRules, TheFirstThatMatchesNamesTheUser) {
  const PrincipalRules rules(R"(RULE:^CN=(.*?),OU=Staff.*$/$1/L, RULE:^CN=(.*),O=(a\/b)$/$1@$2/U)");
  EXPECT_EQ(rules.name_of("CN=Alice,OU=Staff,O=X"), "alice");
  EXPECT_EQ(rules.name_of("CN=bob,O=a/b"), "BOB@A/B");
  EXPECT_EQ(rules.name_of("CN=eve"), std::nullopt);
  EXPECT_EQ(PrincipalRules().name_of("CN=eve"), "CN=eve");
  EXPECT_THROW(PrincipalRules("RULE:a/$1/"), std::invalid_argument);
}

TEST(BearerToken, AnUnsignedOneHoldsUntilItExpires) {
  const auto token = unsigned_token({"alice", 5000});
  EXPECT_EQ(check_token(token, {}, 4999).name, "alice");
  EXPECT_THROW(std::ignore = check_token(token, {}, 5000), std::invalid_argument);
  EXPECT_THROW(std::ignore = check_token(token, {.required_scopes = {"write"}}, 0), std::invalid_argument);
}

TEST(SecuritySettings, WhatCannotBeHonouredIsRefusedAndNeverIgnored) {
  const Properties::value_type sasl{"listeners", "SASL_PLAINTEXT://:1"};
  const std::vector<std::pair<Properties, std::string>> cases{
      {{{"authorizer.class.name", "com.example.Authorizer"}}, "cannot run"},
      {{{"principal.builder.class", "com.example.Builder"}}, "cannot run"},
      {{{"listeners", "INSIDE://:1"}}, "gives no protocol"},
      {{{"listeners", "SSL://:1"}}, "needs ssl.keystore.location"},
      {{{"listeners", "SSL://:1"}, {"ssl.keystore.location", "a.jks"}}, "only PEM"},
      {{sasl}, "needs sasl.enabled.mechanisms"},
      {{sasl, {"sasl.enabled.mechanisms", "GSSAPI"}}, "is not PLAIN"},
      {{sasl, {"sasl.enabled.mechanisms", "PLAIN"}}, "has no users"},
      {{sasl, {"sasl.enabled.mechanisms", "OAUTHBEARER"}, {"sasl.oauthbearer.jwks.endpoint.url", "https://a"}},
       "fetches nothing"},
  };
  for (const auto& [given, reason] : cases) {
    const auto& settings = given;
    EXPECT_THAT([&] { std::ignore = read_security(settings); },
                ThrowsMessage<std::invalid_argument>(HasSubstr(reason)));
  }
}

TEST(Permissions, AgreeWithASearchOfEveryAcl) {
  Random random(1);
  const auto word = [&random](std::uint64_t most) {
    std::string text(1 + random.below(most), 'a');
    for (auto& letter : text) letter = "ab*"[random.below(3)];
    return text;
  };
  for (int round = 0; round < 300; ++round) {
    auto rules = std::make_shared<AccessRules>();
    std::map<AclTarget, AclPermission> acls;
    for (auto count = random.below(12); count > 0; --count) {
      const AclTarget target{random.one_in(4) ? AclResource::group : AclResource::topic,
                             random.one_in(3) ? AclPattern::literal : AclPattern::prefixed, word(4)};
      const auto permission = acls[target] = random.one_in(4) ? AclPermission::deny : AclPermission::allow;
      rules->replace(target.text(), {{AclEntry{"User:a", "*", AclOperation::read, permission}.text(), ""}});
    }
    const Permissions permissions{rules, "User:a", "127.0.0.1", random.one_in(2)};
    for (int question = 0; question < 30; ++question) {
      const AclFilter filter{AclResource::topic, AclPattern::match, word(5)};
      std::set<AclPermission> found;
      for (const auto& [target, permission] : acls) {
        if (filter.matches(target)) found.insert(permission);
      }
      ASSERT_EQ(permissions.allow(AclOperation::read, AclResource::topic, filter.name.value()),
                found.empty() ? permissions.allows_if_no_acl : !found.contains(AclPermission::deny));
    }
  }
}

TEST(Quotas, TheMostParticularApplies) {
  const std::vector<QuotaEntity> by_precedence{
      {{"u", "c"}}, {{"u", ""}}, {{"u"}}, {{"", "c"}}, {{"", ""}}, {{""}}, {{std::nullopt, "c"}}, {{std::nullopt, ""}}};
  AccessRules rules;
  for (auto rank = by_precedence.size(); rank > 0; --rank) {
    rules.replace(by_precedence[rank - 1].text(), {{"producer_byte_rate", std::to_string(rank)}});
    EXPECT_EQ(rules.quota_of(QuotaKind::produce, "u", "c", "").value().rate, rank);
  }
  EXPECT_FALSE(rules.quota_of(QuotaKind::fetch, "u", "c", ""));
}

TEST(Quotas, WhatIsOverTenSecondsWorthMustBeWaitedFor) {
  Allowances allowances;
  const AccessRules::Quota quota{{{"u"}}, 100};
  EXPECT_EQ(allowances.spend(QuotaKind::produce, quota, 1000, {}), 0s);
  EXPECT_EQ(allowances.spend(QuotaKind::produce, quota, 300, {}), 3s);
  EXPECT_EQ(allowances.spend(QuotaKind::produce, {{{"other"}}, 100}, 300, {}), 0s);
  EXPECT_EQ(allowances.spend(QuotaKind::produce, quota, 0, Instant() + 2s), 1s);
}

}  // namespace
}  // namespace understudy
