"""ApiVersions, Metadata, DescribeCluster, DescribeTopicPartitions, DescribeQuorum, log directories, FindCoordinator."""

import struct
from functools import reduce

from tests.differential.requests import (
    BADLY_NAMED,
    GROUP,
    INT32_MAX,
    MISSING,
    TRANSACTION,
    await_topic,
    find_coordinator,
    make_topic,
    metadata,
    only_own,
    produce,
    request,
)
from tests.differential.session import case
from tests.differential.wire import NO_ID


def api_versions(**fields):
    return request("ApiVersions", **{"ClientSoftwareName": "a-b.c", "ClientSoftwareVersion": "1.0"} | fields)


@case
def api_versions_handshake(k):
    k.sweep("ordinary", api_versions())
    for text in "", "a b", "-a", "a.", "é":
        k.sweep(f"software name {text!r}", api_versions(ClientSoftwareName=text), since=3)
        k.sweep(f"software version {text!r}", api_versions(ClientSoftwareVersion=text), since=3)
    for label, cluster, node in (
        ("the broker that is meant", k.target.id, 1),
        ("another broker", k.target.id, 2),
        ("another cluster", "other", 1),
        ("a cluster without a broker", k.target.id, -1),
        ("a broker without a cluster", None, 1),
    ):
        k.sweep(label, api_versions(ClusterId=cluster, NodeId=node), since=5)
    k.use(ApiVersions=99)
    k.check("a version from the future", api_versions())


@case
def malformed_requests(k):
    k.check("cut short", metadata("topic"), damage=lambda frame: frame[:-6])
    k.check("cut in the header", metadata(), damage=lambda frame: frame[:5])
    k.check("bytes after the end", metadata(), damage=lambda frame: frame + b"more")
    k.check("an unknown tagged field", metadata(), damage=lambda frame: frame[:-1] + b"\x01\x63\x02ab")
    k.check("an unknown API", metadata(), damage=lambda frame: struct.pack(">h", 999) + frame[2:])
    k.check("null where none may be", request("CreateTopics", Topics=None))
    for version in -1, 99:
        k.use(Metadata=version)
        k.check("an unknown version", metadata())
    k.use(Produce=2)
    k.check("advertised, yet refused", produce(MISSING))


def hide_placement(reply):
    """Names the replicas that the controller chose."""
    for topic in reply.Topics:
        for partition in topic.Partitions:
            places = {node: f"<replica {place}>" for place, node in enumerate(partition.ReplicaNodes)}
            partition["LeaderId"] = places.get(partition.LeaderId)
            for field in "ReplicaNodes", "IsrNodes":
                partition[field] = [places.get(node) for node in partition[field]]


@case
def metadata_by_name(k):
    topic = make_topic(k, "a", [2, 3, 1], [3, 1, 2])
    other = make_topic(k, "b")
    k.sweep("two topics", metadata(topic.name, other.name, node=2))
    k.sweep("one topic twice", metadata(other.name, other.name))
    k.sweep("no topics", metadata(), since=1)
    k.sweep("all topics", metadata(Topics=None), since=1, view=only_own(k, "Topics", "Name"))
    k.sweep("all topics", metadata(), until=0, view=only_own(k, "Topics", "Name"))
    k.sweep("internal topics", metadata("__consumer_offsets", "__transaction_state"), view=hide_placement)
    k.sweep("unknown topic", metadata(MISSING.name, other.name), since=4)
    bad_names = BADLY_NAMED.name, "", ".", "..", "x" * 250
    k.sweep("bad names", metadata(*bad_names), since=4)
    k.sweep("bad names, to be made", metadata(*bad_names, AllowAutoTopicCreation=True))
    names = other.name, MISSING.name, BADLY_NAMED.name
    k.sweep("topic operations", metadata(*names, IncludeTopicAuthorizedOperations=True), since=8)
    k.sweep("cluster operations", metadata(IncludeClusterAuthorizedOperations=True), since=8, until=10)


@case
def metadata_by_id(k):
    topic, other = make_topic(k, "a"), make_topic(k, "b")
    for label, topics in {
        "known": [{"TopicId": topic.id, "Name": None}],
        "unknown": [{"TopicId": MISSING.id, "Name": None}],
        "with an empty name": [{"TopicId": topic.id, "Name": ""}],
        "with another topic's name": [{"TopicId": topic.id, "Name": other.name}],
        "beside a name": [{"TopicId": topic.id, "Name": None}, {"Name": other.name}],
        "neither id nor name": [{"TopicId": NO_ID, "Name": None}],
    }.items():
        k.sweep(label, metadata(Topics=topics, IncludeTopicAuthorizedOperations=True), since=10)


@case
def metadata_makes_topics(k):
    for version in k.each_version("Metadata"):
        k.check("first use", metadata(k.name(version), AllowAutoTopicCreation=True), view=hide_placement)
    await_topic(k, k.name(version))
    k.check("afterwards", metadata(k.name(version)), view=hide_placement)
    make_topic(k, "a.b")
    k.check("a name that collides", metadata(k.name("a_b"), AllowAutoTopicCreation=True))


@case
def describe_cluster(k):
    k.sweep("ordinary", request("DescribeCluster", 2))
    k.sweep("operations", request("DescribeCluster", IncludeClusterAuthorizedOperations=True))
    k.sweep("fenced brokers", request("DescribeCluster", IncludeFencedBrokers=True), since=2)
    for kind in 0, 2, 3:
        k.sweep(f"endpoint type {kind}", request("DescribeCluster", EndpointType=kind), since=1)


@case
def describe_topic_partitions(k):
    first, second = make_topic(k, "a", [1, 2], [2, 3], [3, 1]).name, make_topic(k, "b", [1], [2]).name

    def describe(*names, cursor=None, **fields):
        fields["Cursor"] = cursor and {"TopicName": cursor[0], "PartitionIndex": cursor[1]}
        return request("DescribeTopicPartitions", Topics=[{"Name": name} for name in names], **fields)

    k.sweep("two topics", describe(second, first))
    k.check("one topic twice", describe(first, first))
    k.check("unknown topic", describe(MISSING.name, first))
    for name in BADLY_NAMED.name, "":
        k.check(f"bad name {name!r}", describe(name, first))
    await_topic(k, "__consumer_offsets")
    k.check("internal topic", describe("__consumer_offsets"), view=hide_placement)
    k.check("all topics", describe(), view=only_own(k, "Topics", "Name"))
    k.check("all topics from a cursor", describe(cursor=(first, 1), ResponsePartitionLimit=3))
    for limit in -1, 0, 1, 3, 4, 5, INT32_MAX:
        k.check(f"at most {limit}", describe(first, second, ResponsePartitionLimit=limit))
    for cursor in (first, 2), (first, 3), (first, 9), (first, -1), (second, 0), (MISSING.name, 0):
        k.check(f"from {cursor}", describe(first, second, cursor=cursor))


@case
def describe_log_dirs(k):
    topic = make_topic(k, "topic", [1, 2], [1, 3], [2, 3])
    k.prepare(produce(topic))

    def view(reply):
        for directory in reply.Results:
            directory["Topics"] = [each for each in directory.Topics if k.owns(each.Name)]
            directory["LogDir"] = "<a path>" if directory.LogDir.startswith("/") else directory.LogDir
            if 0 < directory.get("UsableBytes", 0) <= directory.TotalBytes:
                directory.update(UsableBytes="<some of the disk>", TotalBytes="<the disk>")

    for label, topics in {
        "everything": None,
        "nothing": [],
        "some partitions": [{"Topic": topic.name, "Partitions": [0, 2, 9, -1]}],
        "no partitions": [{"Topic": topic.name}],
        "unknown topic": [{"Topic": MISSING.name, "Partitions": [0]}],
    }.items():
        k.sweep(label, request("DescribeLogDirs", Topics=topics), view=view)
    k.check("at a follower", request("DescribeLogDirs", 2, Topics=None), view=view)


@case
def alter_replica_log_dirs(k):
    topic = make_topic(k, "topic", [1, 2], [2, 3])
    k.prepare(produce(topic))
    (directory,) = k.ask(request("DescribeLogDirs", 1, Topics=[])).Results
    for label, (path, index) in {
        "where it is": (directory.LogDir, 0),
        "on another broker": (directory.LogDir, 1),
        "unknown directory": ("/no/such/directory", 0),
    }.items():
        dirs = [{"Path": path, "Topics": [{"Name": topic.name, "Partitions": [index]}]}]
        k.sweep(label, request("AlterReplicaLogDirs", 1, Dirs=dirs))


def partition_for(key, count):
    """Kafka's rule, on Java's hash of a string."""
    data = key.encode("utf-16-be")
    code = reduce(lambda code, unit: (31 * code + unit[0]) & 0xFFFFFFFF, struct.iter_unpack(">H", data), 0)
    return abs(code - (code >> 31 << 32)) % (1 << 31) % count


@case
def find_coordinators(k):
    # The last key has the one hash whose absolute value overflows.
    keys = "a", "b", "c", "", "grüße \U0001f600", "x" * 300, "polygenelubricants"
    for key_type, topic in (GROUP, "__consumer_offsets"), (TRANSACTION, "__transaction_state"):
        leaders = {each.PartitionIndex: each.LeaderId for each in k.prepare(metadata(topic)).Topics[0].Partitions}

        def view(reply, key=None, leaders=leaders):
            for found in reply.get("Coordinators", [reply]):
                leader = leaders[partition_for(found.get("Key", key), len(leaders))]
                if (found.NodeId, (found.Host, found.Port)) == (leader, k.target.nodes[leader]):
                    found.update(NodeId="<the leader of the key's partition>", Port="<its port>")

        for key in keys:
            each = find_coordinator(key, key_type, node=2)
            k.sweep(f"type {key_type}, {key[:20]}", each, since=key_type, view=lambda reply, key=key: view(reply, key))
        for label, several in ("several", ["a", "b", "a"]), ("none", []):
            k.sweep(label, request("FindCoordinator", KeyType=key_type, CoordinatorKeys=several), since=4, view=view)
    k.sweep("a share group's key that is malformed", find_coordinator("a", 2), since=1)
    k.sweep("unknown type", find_coordinator("a", 9), since=1)


@case
def describe_quorum(k):
    def in_outline(reply):
        """Which nodes vote, and how far they have come, differ by design."""
        for partition in (each for topic in reply.Topics for each in topic.Partitions if each.ErrorCode == "NONE"):
            voters = {each.ReplicaId for each in partition.CurrentVoters}
            partition["LeaderId"] = "a voter" if partition.LeaderId in voters else "another"
            partition["LeaderEpoch"] = partition.LeaderEpoch > 0
            partition["HighWatermark"] = partition.HighWatermark > 0
            partition["CurrentVoters"], partition["Observers"] = len(voters), None
        reply.pop("Nodes", None)

    for topic, index in ("__cluster_metadata", 0), ("__cluster_metadata", 1), ("other", 0):
        asked = [{"TopicName": topic, "Partitions": [{"PartitionIndex": index}]}]
        k.sweep(f"{topic}-{index}", request("DescribeQuorum", Topics=asked), view=in_outline)
