"""ElectLeaders, AlterPartitionReassignments and ListPartitionReassignments."""

from tests.differential.requests import BADLY_NAMED, MISSING, TIMEOUT_MS, make_topic, metadata, only_own, request
from tests.differential.session import alone, case, succeeded

PREFERRED, UNCLEAN = 0, 1


def elect(name, *partitions, election_type=PREFERRED):
    wanted = None if name is None else [{"Topic": name, "Partitions": list(partitions)}]
    return request("ElectLeaders", 2, ElectionType=election_type, TopicPartitions=wanted, TimeoutMs=TIMEOUT_MS)


def reassign(name, replicas, partition=0, **fields):
    topics = [{"Name": name, "Partitions": [{"PartitionIndex": partition, "Replicas": replicas}]}]
    return request("AlterPartitionReassignments", 2, Topics=topics, TimeoutMs=TIMEOUT_MS, **fields)


def reassignments(name, *partitions):
    topics = None if name is None else [{"Name": name, "PartitionIndexes": list(partitions)}]
    return request("ListPartitionReassignments", 2, Topics=topics, TimeoutMs=TIMEOUT_MS)


def await_partition(k, name, leader, replicas):
    def arrived(reply):
        partition = reply.Topics[0].Partitions[0]
        found = partition.LeaderId, partition.ReplicaNodes, sorted(partition.IsrNodes)
        return succeeded(reply) and found == (leader, replicas, sorted(replicas))

    k.prepare(metadata(name, node=2), until=arrived)


@case
def elect_leaders(k):
    for version in k.each_version("ElectLeaders"):
        name = make_topic(k, f"topic{version}", [1, 2], [2, 3]).name
        k.prepare(reassign(name, [2, 1]))
        await_partition(k, name, 1, [2, 1])
        k.check("needed, not needed and unknown", elect(name, 0, 1, 2, -1))
        await_partition(k, name, 2, [2, 1])
        k.check("again", elect(name, 0))
        k.check("no partitions", elect(name))
        for topic in MISSING, BADLY_NAMED:
            k.check(topic.name, elect(topic.name, 0))
    k.sweep("unclean", elect(name, 0, 2, election_type=UNCLEAN), since=1)
    k.sweep("unknown type", elect(name, 0, election_type=7), since=1)


@alone
@case
def elect_all_leaders(k):
    name = make_topic(k, "topic", [1, 2], [2, 3]).name
    k.prepare(reassign(name, [2, 1]))
    await_partition(k, name, 1, [2, 1])
    own = only_own(k, "ReplicaElectionResults", "Topic")
    k.check("all", elect(None), view=own)
    k.sweep("all again", elect(None), view=own)


@case
def reassign_partitions(k):
    for version in k.each_version("AlterPartitionReassignments"):
        name = make_topic(k, f"topic{version}", [1, 2]).name
        for label, leader, replicas in ("more", 1, [3, 2, 1]), ("fewer", 3, [3, 2]), ("moved", 1, [1]):
            k.check(label, reassign(name, replicas))
            await_partition(k, name, leader, replicas)
    k.check("the same factor", reassign(name, [2], AllowReplicationFactorChange=False))
    await_partition(k, name, 2, [2])
    k.check("all finished", reassignments(name, 0, 1, -1))
    k.check("unknown topic", reassignments(MISSING.name, 0))
    k.check("all topics", reassignments(None), view=only_own(k, "Topics", "Name"))


@case
def reassign_partitions_refusals(k):
    name = make_topic(k, "topic", [1, 2]).name
    for label, refused in {
        "no replicas": reassign(name, []),
        "one broker twice": reassign(name, [1, 1]),
        "negative broker": reassign(name, [1, -1]),
        "unknown broker": reassign(name, [1, 9]),
        "nothing to cancel": reassign(name, None),
        "unknown partition": reassign(name, [1], partition=1),
        "negative partition": reassign(name, None, partition=-1),
        "unknown topic": reassign(MISSING.name, [1]),
        "no topics": request("AlterPartitionReassignments", Topics=[]),
    }.items():
        k.sweep(label, refused)
    for label, replicas in {"fewer": [1], "more": [1, 2, 3], "none": [], "unknown": [9], "cancel": None}.items():
        k.check(f"a fixed factor and {label}", reassign(name, replicas, AllowReplicationFactorChange=False))
