"""CreateTopics, DeleteTopics and CreatePartitions."""

from tests.differential.cases.cluster import hide_placement
from tests.differential.requests import (
    BADLY_NAMED,
    INT16_MAX,
    INT32_MAX,
    LATEST,
    MISSING,
    TIMEOUT_MS,
    await_topic,
    fetch,
    list_offsets,
    make_topic,
    metadata,
    new_topic,
    produce,
    request,
)
from tests.differential.session import case, errors
from tests.differential.wire import NO_ID


def create(*topics, **fields):
    return request("CreateTopics", 2, Topics=list(topics), **fields)


def delete(*targets, timeout_ms=TIMEOUT_MS):
    """Each target is a name, or a name and an id."""
    pairs = [(each, NO_ID) if isinstance(each, str) else each for each in targets]
    topics = [{"Name": name, "TopicId": topic_id} for name, topic_id in pairs]
    return request("DeleteTopics", 2, Topics=topics, TopicNames=[name for name, _ in pairs], TimeoutMs=timeout_ms)


@case
def create_topics(k):
    for version in k.each_version("CreateTopics"):
        placed = new_topic(k.name(f"placed{version}"), NumPartitions=2, ReplicationFactor=2)
        assigned = new_topic(k.name(f"assigned{version}"), [3, 1], [2, 3], configs={"retention.ms": "5000000"})
        k.check("only validate", create(placed, assigned, validateOnly=True))
        k.check("create", create(placed, assigned, timeoutMs=TIMEOUT_MS))
        k.check("again", create(placed))
        k.check("again, only validate", create(placed, validateOnly=True))
    k.check("defaults", create(new_topic(k.name("defaults"))))
    k.check("the longest name", create(new_topic(k.name().ljust(249, "x"), [1])))
    k.check("one good and one bad", create(new_topic(k.name("good"), [1]), new_topic(BADLY_NAMED.name)))
    backwards = [{"PartitionIndex": 1, "BrokerIds": [1]}, {"PartitionIndex": 0, "BrokerIds": [2]}]
    k.check("partitions out of order", create(new_topic(k.name("backwards"), Assignments=backwards)))
    for name, view in (placed["Name"], hide_placement), (assigned["Name"], None), (k.name("backwards"), None):
        await_topic(k, name, 2)
        k.check("what was made", metadata(name), view=view)


@case
def create_topics_refusals(k):
    name = k.name("new")
    make_topic(k, "a.b")

    def numbered(*indexes):
        return new_topic(name, Assignments=[{"PartitionIndex": index, "BrokerIds": [1]} for index in indexes])

    for label, topics in {
        **{f"name {bad[:9]!r}": [new_topic(bad)] for bad in ("", ".", "..", "a b", "é", "x" * 250)},
        "the metadata log's name": [new_topic("__cluster_metadata")],
        "a name that collides": [new_topic(k.name("a_b"))],
        "one name twice": [new_topic(name), new_topic(name)],
        **{f"{count} partitions": [new_topic(name, NumPartitions=count)] for count in (0, -2, 10001, INT32_MAX)},
        **{f"{count} replicas": [new_topic(name, ReplicationFactor=count)] for count in (0, -2, 4, INT16_MAX)},
        "no partitions and no replicas": [new_topic(name, NumPartitions=0, ReplicationFactor=0)],
        "an assignment and a count": [new_topic(name, [1], NumPartitions=1)],
        "an assignment and a factor": [new_topic(name, [1], ReplicationFactor=1)],
        "unknown broker": [new_topic(name, [1, 9])],
        "negative broker": [new_topic(name, [-1])],
        "one broker twice": [new_topic(name, [1, 1])],
        "no brokers": [new_topic(name, [])],
        "uneven replicas": [new_topic(name, [1], [1, 2])],
        "partitions from 1": [numbered(1)],
        "a gap in the partitions": [numbered(0, 2)],
        "one partition twice": [numbered(0, 0)],
        "a bad setting and bad replicas": [new_topic(name, ReplicationFactor=9, configs={"nonsense": "1"})],
        "exists, with a bad setting": [new_topic(k.name("a.b"), configs={"nonsense": "1"})],
        "no topics": [],
    }.items():
        k.sweep(label, create(*topics))
    for timeout in 0, -1:
        k.check(f"timeout {timeout}", create(new_topic(k.name(f"t{timeout}"), [1]), timeoutMs=timeout))


@case
def create_topics_settings(k):
    def check(configs):
        k.check(str(configs), create(new_topic(k.name(), [1], configs=configs), validateOnly=True))

    # Every setting that a topic has, against values of each type.
    k.use(CreateTopics=4)
    described = request("DescribeConfigs", Resources=[{"ResourceType": 2, "ResourceName": make_topic(k).name}])
    for name in sorted(config.Name for config in k.prepare(described).Results[0].Configs):
        for value in "x", "", "-3", "-1", "0", "1", "0.5", "TRUE", str(INT32_MAX), str(INT32_MAX + 1):
            check({name: value})
    k.use(CreateTopics=7)
    for configs in (
        {"nonsense": "1"},
        {"retention.ms": None},
        {"retention.ms": " 5 "},
        {"retention.ms": "+5"},
        {"retention.ms": "9" * 20},
        {"segment.bytes": "1048575"},
        {"segment.bytes": "1048576"},
        {"min.cleanable.dirty.ratio": "1e-1"},
        {"preallocate": "True"},
        {"cleanup.policy": "compact, delete"},
        {"cleanup.policy": "delete,delete"},
        {"cleanup.policy": "Compact"},
        {"compression.type": "GZIP"},
        {"message.timestamp.type": "LogAppendTime"},
        {"message.format.version": "2.8"},
        {"leader.replication.throttled.replicas": "0:1,1:2"},
        {"leader.replication.throttled.replicas": "*"},
        {"min.compaction.lag.ms": "9", "max.compaction.lag.ms": "8"},
        {"retention.ms": "5", "local.retention.ms": "6"},
    ):
        check(configs)


@case
def delete_topics(k):
    for version in k.each_version("DeleteTopics"):
        topic = make_topic(k, version)
        k.check("one name twice", delete(topic.name, topic.name))
        k.check("one known and one unknown", delete(topic.name, MISSING.name))
        k.check("again", delete(topic.name))
        k.check("bad names", delete(BADLY_NAMED.name, ""))
        k.check("no topics", delete())
    topic = make_topic(k)
    k.prepare(produce(topic))
    for label, targets in {
        "unknown id": [(None, MISSING.id)],
        "neither name nor id": [(None, NO_ID)],
        "both name and id": [(topic.name, topic.id)],
        "one id twice": [(None, topic.id)] * 2,
        "by name and by id": [topic.name, (None, topic.id)],
        "by id": [(None, topic.id)],
    }.items():
        k.check(label, delete(*targets))
    k.check("it is gone", metadata(topic.name), until=errors)
    k.check("produce to it", produce(topic))
    reborn = make_topic(k)
    k.check("its name starts afresh", list_offsets(reborn, LATEST))
    k.check("its id stays unknown", fetch(topic))
    k.check("timeout 0", delete(reborn.name, timeout_ms=0))


def grow(name, count, *replicas):
    assignments = [{"BrokerIds": each} for each in replicas] if replicas else None
    return {"Name": name, "Count": count, "Assignments": assignments}


def create_partitions(*topics, **fields):
    return request("CreatePartitions", 2, **{"Topics": list(topics), "TimeoutMs": TIMEOUT_MS} | fields)


@case
def add_partitions(k):
    for version in k.each_version("CreatePartitions"):
        name = make_topic(k, version, [1, 2], [2, 3]).name
        for label, topics in {
            **{f"to {count}": [grow(name, count)] for count in (2, 1, 0, -1, 20000)},
            "unknown topic": [grow(MISSING.name, 3)],
            "bad topic name": [grow(BADLY_NAMED.name, 3)],
            "one topic twice": [grow(name, 3), grow(name, 4)],
            "too few assignments": [grow(name, 4, [1, 2])],
            "too many assignments": [grow(name, 3, [1, 2], [2, 3])],
            "an empty list of assignments": [grow(name, 3) | {"Assignments": []}],
            "too few replicas": [grow(name, 3, [1])],
            "no replicas": [grow(name, 3, [])],
            "unknown broker": [grow(name, 3, [1, 9])],
            "one broker twice": [grow(name, 3, [1, 1])],
            "no topics": [],
        }.items():
            k.check(label, create_partitions(*topics, ValidateOnly=label == "to 20000"))
        k.check("only validate", create_partitions(grow(name, 9), ValidateOnly=True))
        k.check("assigned", create_partitions(grow(name, 4, [3, 1], [2, 1]), grow(MISSING.name, 2)))
        topic = await_topic(k, name, 4)
        k.check("what was assigned", metadata(name))
        k.check("a new partition takes records", produce(topic, partition=2, node=3))
    k.check("placed", create_partitions(grow(name, 5)))
    await_topic(k, name, 5)
    k.check("what was placed", metadata(name), view=hide_placement)
