#include "runtime/settings/settings.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "runtime/settings/catalog.hpp"
#include "runtime/settings/kafka_names.hpp"
#include "runtime/settings/sources.hpp"
#include "runtime/text.hpp"

namespace understudy {
namespace {

using Names = std::vector<std::string>;

Settings fast(const Properties& given = {}) { return make_settings(Profile::fast, 3, given); }

std::string refusal(const Properties& given) {
  try {
    std::ignore = fast(given);
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "accepted";
}

SettingDescription entry(const std::vector<SettingDescription>& all, const std::string& name) {
  const auto found = std::ranges::find(all, name, &SettingDescription::name);
  if (found == all.end()) throw std::out_of_range(name);
  return *found;
}

Names synonyms(const SettingDescription& description) {
  Names texts;
  for (const auto& synonym : description.synonyms) texts.push_back(synonym.name + "=" + synonym.value.value_or("null"));
  return texts;
}

TEST(Settings, TheFastProfileIsQuickAndSafe) {
  const auto settings = fast();
  EXPECT_EQ(settings.zookeeper_session_timeout, 1s);
  EXPECT_EQ(settings.replica_lag_time_max, 2s);
  EXPECT_TRUE(settings.kill_ends_session);
  EXPECT_EQ(settings.topic_defaults.min_insync_replicas, 2);
  EXPECT_TRUE(settings.topic_defaults.sync);
  EXPECT_FALSE(settings.topic_defaults.unclean_leader_election);
}

TEST(Settings, TheKafkaProfileHasKafkasTimeoutsAndRisks) {
  const auto settings = make_settings(Profile::kafka, 3);
  EXPECT_EQ(settings.zookeeper_session_timeout, 18s);
  EXPECT_EQ(settings.replica_lag_time_max, 30s);
  EXPECT_FALSE(settings.kill_ends_session);
  EXPECT_EQ(settings.topic_defaults.min_insync_replicas, 1);
  EXPECT_FALSE(settings.topic_defaults.sync);
}

TEST(Settings, TheReplicationFactorIsThreeOrTheNumberOfBrokers) {
  EXPECT_EQ(make_settings(Profile::fast, 2).default_replication_factor, 2);
  EXPECT_EQ(make_settings(Profile::fast, 5).default_replication_factor, 3);
}

TEST(Settings, ATopicOverridesTheBrokerWhichOverridesTheDefault) {
  const auto broker = fast({{"message.max.bytes", "2000"}, {"compression.type", "zstd"}, {"log.roll.hours", "2"}});
  EXPECT_EQ(broker.topic_defaults.batch_rules.compression, Compression::zstd);
  const auto topic = topic_settings(broker, {{"compression.type", "producer"}, {"cleanup.policy", "delete, compact"}});
  EXPECT_EQ(topic.batch_rules.max_message_bytes, 2000);
  EXPECT_EQ(topic.batch_rules.compression, std::nullopt);
  EXPECT_TRUE(topic.batch_rules.needs_keys);
  EXPECT_EQ(topic.segment_ms, 7'200'000);
  EXPECT_EQ(topic_settings(broker, {{"internal.segment.bytes", "100"}}).segment_bytes, 100);
}

TEST(Settings, FlushingEveryMessageSyncsALazyLog) {
  const auto broker = fast({{"log.sync", "lazy"}, {"log.flush.interval.messages", "1"}});
  EXPECT_TRUE(broker.topic_defaults.sync);
  EXPECT_FALSE(topic_settings(broker, {{"flush.messages", "100"}}).sync);
  EXPECT_TRUE(topic_settings(fast(), {{"flush.messages", "100"}}).sync);
}

TEST(Settings, TheFinestUnitOfRetentionWins) {
  const auto retention = [](const Properties& given) {
    return entry(describe_topic(fast(given), {}), "retention.ms").value;
  };
  EXPECT_EQ(retention({{"log.retention.hours", "1"}}), "3600000");
  EXPECT_EQ(retention({{"log.retention.hours", "1"}, {"log.retention.minutes", "2"}}), "120000");
  EXPECT_EQ(retention({{"log.retention.minutes", "2"}, {"log.retention.ms", "5"}}), "5");
  EXPECT_EQ(retention({{"log.retention.hours", "-1"}}), "-1");
}

TEST(Settings, AnEndlessTimeCanStillBeAddedToAClock) {
  for (const auto* text : {"-1", "9223372036854775807"}) {
    const Duration idle = fast({{"connections.max.idle.ms", text}}).connections_max_idle;
    EXPECT_GT(idle, 24h * 365);
    EXPECT_LT(idle, Duration::max() / 2);
  }
}

TEST(Settings, AMistakeIsRefusedWithItsRemedy) {
  EXPECT_EQ(refusal({{"min.insync.replica", "2"}}),
            "unknown setting 'min.insync.replica'; did you mean min.insync.replicas?");
  EXPECT_EQ(refusal({{"num.io.thread", "2"}}), "unknown setting 'num.io.thread'; did you mean num.io.threads?");
  EXPECT_EQ(refusal({{"wombat\n", "2"}}), R"(unknown setting 'wombat\x0a')");
  EXPECT_EQ(refusal({{"retention.ms", "2"}}),
            "retention.ms is a topic's setting; set log.retention.ms to change it for every topic");
  EXPECT_EQ(refusal({{"log.retention.hours", "1h"}}),
            "Invalid value 1h for configuration log.retention.hours: Not a number of type INT");
}

TEST(Settings, ThoseWithNoEffectAreAcceptedAndNamed) {
  const Properties given{{"num.io.threads", "8"},     {"broker.id", "7"},
                         {"log.preallocate", "true"}, {"listener.name.a.ssl.provider", "secret"},
                         {"log.roll.hours", "1"},     {"num.partitions", "2"}};
  EXPECT_EQ(fast(given).num_partitions, 2);
  EXPECT_EQ(ignored_settings(given),
            (Names{"broker.id (use --broker)", "listener.name.a.ssl.provider", "log.preallocate", "num.io.threads"}));
}

TEST(Settings, TheCatalogUsesKafkasNames) {
  EXPECT_TRUE(std::ranges::is_sorted(kafka_broker_setting_names()));
  const Names own{"log.sync",
                  "control.plane.separate",
                  "kafka.version",
                  "max.fetch.session.partitions",
                  "max.groups",
                  "max.partitions",
                  "max.producers.per.partition",
                  "max.transactional.ids",
                  "zookeeper.max.bytes"};
  for (const auto& setting : describe_broker(fast())) {
    EXPECT_NE(std::ranges::count(own, setting.name) == 1, is_kafka_broker_setting(setting.name)) << setting.name;
  }
}

// The messages are those of Kafka 4.4's LogConfig.validate.
TEST(TopicOverrides, AreRefusedInKafkasWords) {
  const std::vector<std::pair<Properties, std::string>> cases = {
      {{{"x", "1"}}, "Unknown topic config name: x"},
      {{{"retention.ms", "abc"}}, "Invalid value abc for configuration retention.ms: Not a number of type LONG"},
      {{{"retention.ms", "-5"}}, "Invalid value -5 for configuration retention.ms: Value must be at least -1"},
      {{{"cleanup.policy", "foo"}},
       "Invalid value foo for configuration cleanup.policy: String must be one of: compact, delete"},
      {{{"cleanup.policy", "delete,,compact"}}, "Configuration 'cleanup.policy' values must not be empty."},
      {{{"preallocate", "x"}},
       "Invalid value x for configuration preallocate: Expected value to be either true or false"},
      {{{"min.cleanable.dirty.ratio", "2"}},
       "Invalid value 2.0 for configuration min.cleanable.dirty.ratio: Value must be no more than 1"},
      {{{"compression.gzip.level", "0"}},
       "Invalid value 0 for configuration compression.gzip.level: Value must be between 1 and 9 or equal to -1"},
      {{{"min.compaction.lag.ms", "10"}, {"max.compaction.lag.ms", "5"}},
       "conflict topic config setting min.compaction.lag.ms (10) > max.compaction.lag.ms (5)"},
  };
  for (const auto& [overrides, message] : cases) {
    const auto failure = check_topic_overrides(overrides);
    EXPECT_EQ(failure.code, ErrorCode::invalid_config);
    EXPECT_EQ(failure.message, message);
  }
  EXPECT_TRUE(check_topic_overrides({{"leader.replication.throttled.replicas", "x"}}));
  EXPECT_TRUE(check_topic_overrides({{"segment.bytes", "2147483648"}}));
  EXPECT_TRUE(check_topic_overrides({{"remote.storage.enable", "true"}}));
  EXPECT_FALSE(check_topic_overrides({{"cleanup.policy", ""}, {"leader.replication.throttled.replicas", "0:1, 1:2"}}));
}

TEST(TopicOverrides, EveryDescribedValueCanBeSetAgain) {
  Properties overrides;
  for (const auto& setting : describe_topic(fast(), {})) overrides[setting.name] = setting.value.value_or("null");
  EXPECT_EQ(overrides.size(), topic_catalog().size() - 1);
  EXPECT_EQ(check_topic_overrides(overrides).message, "");
}

TEST(DescribedSettings, NameTheirSourceAndSynonyms) {
  const auto broker = fast({{"log.segment.bytes", "2000000"}, {"log.retention.hours", "1"}});
  const auto topic = describe_topic(broker, {{"preallocate", " TRUE "}});
  EXPECT_EQ(entry(topic, "preallocate").source, SettingSource::topic);
  EXPECT_EQ(synonyms(entry(topic, "preallocate")), (Names{"preallocate=true", "log.preallocate=false"}));
  EXPECT_EQ(entry(topic, "segment.bytes").source, SettingSource::static_broker);
  EXPECT_EQ(entry(topic, "segment.bytes").type, 3);
  EXPECT_EQ(synonyms(entry(topic, "segment.bytes")),
            (Names{"log.segment.bytes=2000000", "log.segment.bytes=1073741824"}));
  EXPECT_EQ(entry(topic, "min.insync.replicas").source, SettingSource::fallback);
  EXPECT_EQ(synonyms(entry(topic, "retention.ms")), Names{});

  const auto own = describe_broker(broker);
  EXPECT_EQ(entry(own, "log.retention.ms").value, std::nullopt);
  EXPECT_EQ(synonyms(entry(own, "log.retention.hours")), (Names{"log.retention.hours=1", "log.retention.hours=168"}));
}

TEST(PropertiesFile, TakesEverySeparatorAndLineEnd) {
  const Properties expected{{"a", "1"}, {"b", "2"}, {"c", "3"}, {"d", "x = y # z"}, {"e", ""}};
  EXPECT_EQ(parse_properties("\xef\xbb\xbf"
                             "a=0\n# note \\\na = 1  \r\n  ! note\r\tb:2\n\nc 3\nd=x = y # z\ne"),
            expected);
}

TEST(PropertiesFile, JoinsContinuedLinesAndReadsEscapes) {
  EXPECT_EQ(parse_properties("a=1,\\ \t\r\n  2\n"), (Properties{{"a", "1,2"}}));
  const Properties expected{{"list", "a,b,#c"}, {"odd key=", "x\ty\xc3\xa9\xe2\x82\xac"}, {"path", "C:\\"}, {"z", "1"}};
  EXPECT_EQ(parse_properties("list=a,\\\r\n   b,\\\n #c\nodd\\ key\\==x\\ty\\u00e9\\u20AC\npath=C:\\\\\nz=1\\"),
            expected);
}

TEST(PropertiesFile, RefusesABadEscapeAndUtf16) {
  EXPECT_THROW(std::ignore = parse_properties("log.dirs=C:\\users"), std::invalid_argument);
  EXPECT_THROW(std::ignore = parse_properties(std::string_view("\xff\xfez\0=\0", 6)), std::invalid_argument);
}

TEST(Environment, SetsKnownSettingsAndNamesTheRest) {
  const std::array<const char*, 4> environment = {"KAFKA_NUM_PARTITIONS=4", "KAFKA_HEAP_OPTS=-Xmx1G", "HOME=/",
                                                  nullptr};
  const auto found = settings_from_environment(environment.data());
  EXPECT_EQ(found.settings, (Properties{{"num.partitions", "4"}}));
  EXPECT_EQ(found.unknown_variables, Names{"KAFKA_HEAP_OPTS"});
}

TEST(Durations, NeedAUnitAndPrintAsTheyAreTyped) {
  for (const auto* text : {"250ms", "30s", "5m", "2h", "7d"}) EXPECT_EQ(duration_text(parse_duration(text)), text);
  EXPECT_EQ(parse_duration("1.5s"), 1500ms);
  EXPECT_EQ(parse_duration("0"), 0s);
  for (const auto* text : {"30", "", "s", "-1s", "1x", "99999999999999d"}) {
    EXPECT_THROW(std::ignore = parse_duration(text), std::invalid_argument) << text;
  }
}

}  // namespace
}  // namespace understudy
