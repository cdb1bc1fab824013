"""DescribeConfigs, AlterConfigs and IncrementalAlterConfigs."""

from tests.differential.batches import batch, record
from tests.differential.groups import Group
from tests.differential.requests import BADLY_NAMED, MISSING, make_topic, produce, request
from tests.differential.session import alone, case, errors

TOPIC, BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP = 2, 4, 8, 16, 32
SET, DELETE, APPEND, SUBTRACT = range(4)


def resource(kind, name, **fields):
    return {"ResourceType": kind, "ResourceName": name} | fields


def describe(kind, name, keys=None, node=1, **fields):
    return request("DescribeConfigs", node, Resources=[resource(kind, name, ConfigurationKeys=keys)], **fields)


def replace(kind, name, *configs, **fields):
    """Each config is a name and a value."""
    listed = [{"Name": key, "Value": value} for key, value in configs]
    return request("AlterConfigs", Resources=[resource(kind, name, Configs=listed)], **fields)


def alter(kind, name, *changes, **fields):
    """Each change is a name, a value and an operation."""
    listed = [{"Name": key, "Value": value, "ConfigOperation": operation} for key, value, operation in changes]
    return request("IncrementalAlterConfigs", Resources=[resource(kind, name, Configs=listed)], **fields)


def check_value(k, label, kind, name, key, value):
    """A broker hears of a change a little after the client does."""

    def shown(reply):
        return [config.Value for config in reply.Results[0].Configs] == ([] if value is None else [value])

    k.check(label, describe(kind, name, [key], IncludeSynonyms=True), until=shown)


@case
def describe_configs(k):
    name = make_topic(k, configs={"retention.ms": "5000000", "cleanup.policy": "compact, delete"}).name
    some = ["retention.ms", "segment.ms", "nonsense"]
    broker_keys = ["num.partitions", "group.max.size", "message.max.bytes", "log.retention.hours", "log.retention.ms"]
    twice = request("DescribeConfigs", Resources=[resource(TOPIC, name, ConfigurationKeys=some)] * 2)
    for label, each in {
        "a topic": describe(TOPIC, name),
        "with synonyms": describe(TOPIC, name, IncludeSynonyms=True),
        "with documentation": describe(TOPIC, name, some, IncludeDocumentation=True),
        "some keys": describe(TOPIC, name, some, node=2),
        "an empty list of keys": describe(TOPIC, name, []),
        "one topic twice": twice,
        "the offsets topic": describe(TOPIC, "__consumer_offsets"),
        "the transactions topic": describe(TOPIC, "__transaction_state"),
        "unknown topic": describe(TOPIC, MISSING.name),
        "bad topic name": describe(TOPIC, BADLY_NAMED.name),
        "no topic name": describe(TOPIC, ""),
        "this broker": describe(BROKER, "1", broker_keys, IncludeSynonyms=True),
        "this broker's identity": describe(BROKER, "1", ["broker.id", "node.id", "broker.rack"]),
        "a setting of the JVM's broker": describe(BROKER, "1", ["num.io.threads"]),
        "the brokers' defaults": describe(BROKER, "", ["num.partitions"]),
        "another broker": describe(BROKER, "2"),
        "a broker that is no number": describe(BROKER, "one"),
        "no resources": request("DescribeConfigs"),
        "unknown type": describe(99, name),
    }.items():
        k.sweep(label, each)
    for kind, owner in (BROKER_LOGGER, "1"), (CLIENT_METRICS, name), (GROUP, name):
        k.check(f"resource type {kind}", describe(kind, owner, ["nonsense"]))


def wrong_changes(name):
    """As a resource's type and name, and a setting's name and value."""
    return {
        "unknown setting": (TOPIC, name, "nonsense", "1"),
        "not a number": (TOPIC, name, "retention.ms", "soon"),
        "out of range": (TOPIC, name, "min.insync.replicas", "0"),
        "null": (TOPIC, name, "retention.ms", None),
        "tiered storage": (TOPIC, name, "remote.storage.enable", "true"),
        "unknown topic": (TOPIC, MISSING.name, "retention.ms", "1"),
        "bad topic name": (TOPIC, BADLY_NAMED.name, "retention.ms", "1"),
        "no topic name": (TOPIC, "", "retention.ms", "1"),
        "unknown type": (99, name, "retention.ms", "1"),
        "a broker's fixed setting": (BROKER, "1", "auto.create.topics.enable", "false"),
        "a broker's bad value": (BROKER, "1", "message.max.bytes", "large"),
        "a bad default": (BROKER, "", "message.max.bytes", "-5"),
        "another broker": (BROKER, "2", "log.cleaner.min.cleanable.ratio", "0.5"),
        "a broker that is no number": (BROKER, "one", "message.max.bytes", "1"),
    }.items()


@case
def alter_configs(k):
    for version in k.each_version("AlterConfigs"):
        name = make_topic(k, version, configs={"segment.ms": "7000000"}).name
        k.check("only validate", replace(TOPIC, name, ("flush.ms", "5"), ValidateOnly=True))
        k.check("replace", replace(TOPIC, name, ("retention.ms", "5000000")))
        check_value(k, "the new value", TOPIC, name, "retention.ms", "5000000")
        k.check("the rest", describe(TOPIC, name, ["segment.ms", "flush.ms"]))
        for label, (kind, owner, *config) in wrong_changes(name):
            k.check(label, replace(kind, owner, config))
        k.check("one setting twice", replace(TOPIC, name, ("flush.ms", "1"), ("flush.ms", "2")))
        k.check("no resources", request("AlterConfigs"))
        k.check("clear", replace(TOPIC, name))
        check_value(k, "cleared", TOPIC, name, "retention.ms", "604800000")


@case
def alter_configs_incrementally(k):
    for version in k.each_version("IncrementalAlterConfigs"):
        topic = make_topic(k, version, configs={"segment.ms": "7000000"})
        name, large = topic.name, batch(record(b"x" * 200))
        k.check("only validate", alter(TOPIC, name, ("flush.ms", "5", SET), ValidateOnly=True))
        for key, value, operation, result in (
            ("cleanup.policy", "compact", APPEND, "delete,compact"),
            ("cleanup.policy", "compact", APPEND, "delete,compact"),
            ("cleanup.policy", "delete,absent", SUBTRACT, "compact"),
            ("cleanup.policy", "compact", SUBTRACT, ""),
            ("cleanup.policy", None, DELETE, "delete"),
            ("retention.ms", "ignored", DELETE, "604800000"),
            ("max.message.bytes", "100", SET, "100"),
        ):
            label = f"operation {operation} with {value}"
            k.check(label, alter(TOPIC, name, (key, value, operation)))
            check_value(k, f"after {label}", TOPIC, name, key, result)
        k.check("it takes effect", produce(topic, large), until=errors)
        for label, (kind, owner, *config) in wrong_changes(name):
            k.check(label, alter(kind, owner, (*config, SET)))
        for label, changes in {
            "append to a number": [("retention.ms", "1", APPEND)],
            "subtract from a number": [("retention.ms", "1", SUBTRACT)],
            "append a bad item": [("cleanup.policy", "nonsense", APPEND)],
            "append null": [("cleanup.policy", None, APPEND)],
            "append to an unknown setting": [("nonsense", "1", APPEND)],
            "delete an unknown setting": [("nonsense", None, DELETE)],
            "unknown operation": [("retention.ms", "1", 9)],
            "one setting twice": [("flush.ms", "1", SET), ("flush.ms", None, DELETE)],
            "one good and one bad": [("flush.ms", "1", SET), ("retention.ms", "soon", SET)],
            "no changes": [],
        }.items():
            k.check(label, alter(TOPIC, name, *changes))
        twice = alter(TOPIC, name)
        twice.fields["Resources"] *= 2
        k.check("one topic twice", twice)
        k.check("no resources", request("IncrementalAlterConfigs"))
        k.check("the rest", describe(TOPIC, name, ["segment.ms", "flush.ms"]))


@case
@alone
def alter_broker_configs(k):
    topic, key = make_topic(k), "message.max.bytes"
    for owner, value in ("", "2000"), ("1", "100"):
        k.check(f"set for {owner!r}", alter(BROKER, owner, (key, value, SET)))
        check_value(k, f"the value for {owner!r}", BROKER, owner, key, value)
        check_value(k, "a topic inherits it", TOPIC, topic.name, "max.message.bytes", value)
    k.check("it takes effect", produce(topic, batch(record(b"x" * 200))), until=errors)
    k.check("replace this broker's", replace(BROKER, "1"))
    check_value(k, "the default shows again", BROKER, "1", key, "2000")
    k.check("delete the default", alter(BROKER, "", (key, None, DELETE)))
    check_value(k, "no default", BROKER, "", key, None)
    check_value(k, "as at the start", TOPIC, topic.name, "max.message.bytes", "1048588")
    for label, change in {
        "unknown setting": ("nonsense", "1", SET),
        "one broker's minimum ISR": ("min.insync.replicas", "1", SET),
    }.items():
        k.check(label, alter(BROKER, "1", change, ValidateOnly=True))


@case
def alter_group_configs(k):
    topic, group, key = make_topic(k), Group(k), "consumer.heartbeat.interval.ms"
    check_value(k, "the default", GROUP, group.name, key, "5000")
    k.check("set", alter(GROUP, group.name, (key, "6000", SET)))
    check_value(k, "the new value", GROUP, group.name, key, "6000")
    join = group.consumer_join("a", topic)
    k.check("it takes effect", join, until=lambda reply: reply.HeartbeatIntervalMs == 6000)
    for label, (name, *change) in {
        "under the least": (group.name, key, "4999"),
        "over the most": (group.name, key, "15001"),
        "a short session": (group.name, "consumer.session.timeout.ms", "44999"),
        "not a number": (group.name, key, "soon"),
        "unknown setting": (group.name, "nonsense", "1"),
        "no group name": ("", key, "6000"),
    }.items():
        k.check(label, alter(GROUP, name, (*change, SET)))
    k.check("describe with no group name", describe(GROUP, ""))
    k.check("clear", replace(GROUP, group.name))
    check_value(k, "cleared", GROUP, group.name, key, "5000")
