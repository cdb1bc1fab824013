"""ConsumerGroupHeartbeat and ConsumerGroupDescribe (KIP-848)."""

from tests.differential.cases.topics import create_partitions, grow
from tests.differential.groups import Group, assignment, offsets, owned, protocols, subscription
from tests.differential.requests import MISSING, await_topic, make_topic, moved, other_than, request
from tests.differential.session import case, errors
from tests.differential.systems import GROUP_SIZE_MAX


def assigned(reply):
    return reply.Assignment and reply.Assignment.TopicPartitions


@case
def consumer_one_member(k):
    topic, other = make_topic(k, "a", [1], [1]), make_topic(k, "b")
    for version in k.each_version("ConsumerGroupHeartbeat"):
        group = Group(k, version)
        joined = k.check("join", group.consumer_join("a" if version else "", topic, RackId="rack"))
        member, epoch = joined.MemberId, joined.MemberEpoch
        k.check("acknowledge", group.consumer_heartbeat(member, epoch, TopicPartitions=owned(topic, 0, 1)))
        k.check("nothing new", group.consumer_heartbeat(member, epoch))
        k.sweep("stable", group.consumer_describe(IncludeAuthorizedOperations=True))
        names = [topic.name, other.name, MISSING.name]
        later = k.check("more topics", group.consumer_heartbeat(member, epoch, SubscribedTopicNames=names)).MemberEpoch
        k.check("the last epoch", group.consumer_heartbeat(member, epoch, TopicPartitions=owned(topic, 0)))
        k.check("the last epoch, owning nothing known", group.consumer_heartbeat(member, epoch))
        k.check("a later epoch", group.consumer_heartbeat(member, later + 1))
        k.check("no topics", group.consumer_heartbeat(member, later, SubscribedTopicNames=[]))
        k.check("revoking", group.consumer_describe())
        k.check("revoked", group.consumer_heartbeat(member, later, TopicPartitions=[]))
        k.check("join again", group.consumer_join(member, topic))
        k.check("delete a group in use", group.delete())
        k.check("leave", group.consumer_heartbeat(member, -1))
        k.check("leave again", group.consumer_heartbeat(member, -1))
        k.check("empty", group.consumer_describe())
        k.check("delete", group.delete())
        k.check("deleted", group.consumer_describe())


@case
def consumer_refusals(k):
    topic, group, unknown = make_topic(k), Group(k), Group(k, "unknown")
    epoch = k.prepare(group.consumer_join("a", topic)).MemberEpoch
    for label, each in {
        "a group with no name": Group(k, name="").consumer_join("b", topic),
        "a blank group name": Group(k, name=" ").consumer_join("b", topic),
        "no member id": group.consumer_heartbeat("", epoch),
        "an empty instance id": group.consumer_join("b", topic, InstanceId=""),
        "an empty rack": group.consumer_join("b", topic, RackId=""),
        "no rebalance timeout": group.consumer_join("b", topic, RebalanceTimeoutMs=-1),
        "null partitions": group.consumer_join("b", topic, TopicPartitions=None),
        "joins owning partitions": group.consumer_join("b", topic, TopicPartitions=owned(topic, 0)),
        "no subscription": group.consumer_join("b", SubscribedTopicNames=None),
        "unknown assignor": group.consumer_join("b", topic, ServerAssignor="nonsense"),
        "epoch -3": group.consumer_heartbeat("a", -3),
        "epoch -2 with no instance": group.consumer_heartbeat("a", -2),
        "a stranger": group.consumer_heartbeat("b", epoch),
        "an unknown instance": group.consumer_heartbeat("a", epoch, InstanceId="nobody"),
        "unknown group": unknown.consumer_heartbeat("a", 1),
        "leave an unknown group": unknown.consumer_heartbeat("a", -1),
        "heartbeat elsewhere": moved(group.consumer_join("b", topic), other_than(group.node)),
        "describe elsewhere": moved(group.consumer_describe(), other_than(group.node)),
        "describe an unknown group": unknown.consumer_describe(IncludeAuthorizedOperations=True),
        "describe a group with no name": Group(k, name="").consumer_describe(),
        "describe no groups": request("ConsumerGroupDescribe"),
        "describe as a classic group": group.describe(),
    }.items():
        k.sweep(label, each)
    k.check("join with no member id", group.consumer_join("", topic))
    k.check("a malformed pattern", group.consumer_join("b", SubscribedTopicRegex="("))
    k.check("the group is unharmed", group.consumer_describe())
    for number in range(1, GROUP_SIZE_MAX):
        k.check("a member with no topics", group.consumer_join(f"m{number}"))
    k.sweep("one too many", group.consumer_join("b", topic))


@case
def consumer_handover(k):
    topic = make_topic(k, "topic", [1], [1])
    for assignor in "range", "uniform":
        group = Group(k, assignor)
        first = k.check("the first joins", group.consumer_join("a", topic, ServerAssignor=assignor)).MemberEpoch
        second = k.check("the second joins", group.consumer_join("b", topic, ServerAssignor=assignor)).MemberEpoch
        kept = assigned(k.check("the first must give one up", group.consumer_heartbeat("a", first)))
        k.check("the second waits", group.consumer_heartbeat("b", second))
        k.check("reconciling", group.consumer_describe())
        k.check("the first still owns both", group.consumer_heartbeat("a", first, TopicPartitions=owned(topic, 0, 1)))
        k.check("the first gives it up", group.consumer_heartbeat("a", first, TopicPartitions=kept))
        k.check("the second gets it", group.consumer_heartbeat("b", second))
        k.check("stable", group.consumer_describe())
        for partition in 0, 1:
            old = group.commit(offsets(topic, {"PartitionIndex": partition}), member="a", generation=first)
            k.check(f"commit to {partition} with the last epoch", old)
        k.check("the first leaves", group.consumer_heartbeat("a", -1))
        k.check("assigning", group.consumer_describe())
        k.check("the second gets both", group.consumer_heartbeat("b", second))

    group = Group(k, "slow")
    epoch = k.prepare(group.consumer_join("a", topic, RebalanceTimeoutMs=100)).MemberEpoch
    k.prepare(group.consumer_join("b", topic))
    k.check("a member that keeps what is revoked", group.consumer_heartbeat("a", epoch), until=errors)


@case
def consumer_follows_topics(k):
    topic, group = make_topic(k, "a"), Group(k)
    epoch = k.prepare(group.consumer_join("a", topic)).MemberEpoch
    k.prepare(create_partitions(grow(topic.name, 2, [1])))
    await_topic(k, topic.name, 2)
    k.check("a new partition", group.consumer_heartbeat("a", epoch), until=assigned)

    group = Group(k, "pattern")
    make_topic(k, "ab")
    reply = k.check("join by pattern", group.consumer_join("a", SubscribedTopicRegex=k.name("[a-c]")))
    if not assigned(reply):
        reply = k.prepare(group.consumer_heartbeat("a", reply.MemberEpoch), until=assigned)
    k.check("the pattern's topics", group.consumer_describe())
    k.check("delete offsets that match", group.delete_offsets(topic, 0))
    k.check("drop the pattern", group.consumer_heartbeat("a", reply.MemberEpoch, SubscribedTopicRegex=""))


@case
def consumer_static_members(k):
    topic, group = make_topic(k), Group(k)
    epoch = k.check("join", group.consumer_join("a", topic, InstanceId="one")).MemberEpoch
    k.sweep("the instance is taken", group.consumer_join("b", topic, InstanceId="one"))
    k.sweep("another member's instance", group.consumer_heartbeat("b", epoch, InstanceId="one"))
    k.check("another member's instance leaves", group.consumer_heartbeat("b", -2, InstanceId="one"))
    k.check("leave for a while", group.consumer_heartbeat("a", -2, InstanceId="one"))
    k.check("away", group.consumer_describe())
    k.check("return", group.consumer_join("b", topic, InstanceId="one"))
    k.check("the old id", group.consumer_heartbeat("a", epoch, InstanceId="one"))
    k.check("leave for good", group.consumer_heartbeat("b", -1, InstanceId="one"))
    k.check("join anew", group.consumer_join("c", topic, InstanceId="one"))
    k.check("removed by an administrator", group.leave("", "one"))
    k.check("empty", group.consumer_describe())


@case
def consumer_offsets(k):
    topic, other, group = make_topic(k, "a"), make_topic(k, "b"), Group(k)
    epoch = k.prepare(group.consumer_join("a", topic)).MemberEpoch
    for label, member, given in (
        ("a member", "a", epoch),
        ("an old epoch", "a", epoch - 1),
        ("a later epoch", "a", epoch + 1),
        ("a stranger", "b", epoch),
        ("no member", None, -1),
    ):
        k.sweep(f"commit: {label}", group.commit(offsets(topic), member=member or "", generation=given), since=8)
        k.sweep(f"fetch: {label}", group.committed(topic, member=member, epoch=given), since=8)
    k.check("delete subscribed offsets", group.delete_offsets(topic, 0))
    k.check("delete other offsets", group.delete_offsets(other, 0))
    k.prepare(group.consumer_heartbeat("a", -1))
    k.check("commit to the empty group", group.commit(offsets(topic)))


@case
def groups_change_protocol(k):
    topic, group = make_topic(k), Group(k)
    k.prepare(group.commit(offsets(topic)))
    k.sweep("describe a classic group", group.consumer_describe())
    k.check("an empty classic group converts", group.consumer_join("a", topic))
    k.check("a classic heartbeat", group.heartbeat("a", 1))
    k.prepare(group.consumer_heartbeat("a", -1))
    k.check("an empty consumer group converts", group.join(group.new_member()))
    k.check("the offsets stay", group.committed())

    workers = Group(k, "workers")
    workers.form(ProtocolType="connect")
    k.check("a consumer among workers", workers.consumer_join("a", topic))


@case
def groups_of_both_protocols(k):
    topic, group = make_topic(k, "topic", [1], [1]), Group(k)

    def offer(*partitions):
        return protocols("range", metadata=subscription(topic, owning=partitions))

    old = group.new_member()
    k.prepare(group.join(old, Protocols=offer()))
    k.prepare(group.sync(old, 1, {old: assignment(topic, 0, 1)}))
    # Member ids decide who gets which partition, and this one sorts after any classic member's.
    epoch = k.check("a new consumer joins", group.consumer_join("z", topic, ServerAssignor="range")).MemberEpoch
    k.sweep("upgraded", group.consumer_describe())
    k.check("the classic member is called back", group.heartbeat(old, 1))
    k.check("it commits", group.commit(offsets(topic), member=old, generation=1))
    k.check("it joins, owning both", group.join(old, Protocols=offer(0, 1)))
    k.check("it learns what it keeps", group.sync(old, 1))
    generation = k.check("it joins, owning one", group.join(old, Protocols=offer(0))).GenerationId
    k.check("it syncs", group.sync(old, generation))
    k.check("its heartbeat", group.heartbeat(old, generation))
    k.check("its heartbeat in the last generation", group.heartbeat(old, 1))
    k.check("it syncs another protocol", group.sync(old, generation, ProtocolName="sticky"))
    k.check("the new consumer gets the other", group.consumer_heartbeat("z", epoch))
    k.check("a classic member with no shared protocol", group.join(Protocols=protocols("sticky")))
    k.check("another classic member", group.join(Protocols=offer()))
    k.check("the new consumer leaves", group.consumer_heartbeat("z", -1))
    k.check("downgraded", group.describe())
    k.check("the classic member is called back again", group.heartbeat(old, generation))
