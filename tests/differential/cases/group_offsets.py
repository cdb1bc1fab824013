"""OffsetCommit, OffsetFetch and OffsetDelete."""

from tests.differential.cases.topics import delete
from tests.differential.groups import Group, offsets, protocols, subscription
from tests.differential.requests import INT64_MAX, MISSING, make_topic, moved, other_than
from tests.differential.session import case


@case
def offsets_without_members(k):
    topic, other = make_topic(k, "a", [1], [1]), make_topic(k, "b")
    for version in k.each_version("OffsetCommit"):
        group = Group(k, version)
        first = {"CommittedOffset": 7, "CommittedLeaderEpoch": 3, "CommittedMetadata": "note"}
        k.check("commit", group.commit(offsets(topic, first), offsets(other), RetentionTimeMs=86_400_000))
        k.check("what was committed", group.committed())
        k.check("known and unknown", group.commit(offsets(topic, {}, {"PartitionIndex": 2}), offsets(MISSING)))
        k.check("only unknown", group.commit(offsets(topic, {"PartitionIndex": -1})))
        k.check("no topics", group.commit())
        k.check(
            "too long a note", group.commit(offsets(topic, {"CommittedMetadata": "x" * 4097}, {"PartitionIndex": 1}))
        )
    for label, partitions in {
        **{f"offset {offset}": [{"CommittedOffset": offset}] for offset in (0, -1, -9, INT64_MAX)},
        "a null note": [{"CommittedMetadata": None}],
        "the longest note": [{"CommittedMetadata": "x" * 4096}],
        "a note's length is in characters": [{"CommittedMetadata": "é" * 4096}],
        "a negative epoch": [{"CommittedLeaderEpoch": -5}],
        "one partition twice": [{"CommittedOffset": 1}, {"CommittedOffset": 2, "CommittedLeaderEpoch": 4}],
    }.items():
        k.check(label, group.commit(offsets(topic, *partitions)))
        k.check(f"fetched: {label}", group.committed(topic))

    unknown, nameless = Group(k, "unknown"), Group(k, name="")
    for label, each in {
        "some partitions": group.committed(topic, [0, 1, 2, -1]),
        "one partition twice": group.committed(topic, [0, 0]),
        "no partitions": group.committed(topic, []),
        "stable": group.committed(topic, RequireStable=True),
        "unknown topic": group.committed(MISSING),
        "unknown group": unknown.committed(topic),
        "a member of a group with none": group.committed(topic, member="stranger", epoch=3),
        "fetch elsewhere": moved(group.committed(topic), other_than(group.node)),
        "commit elsewhere": moved(group.commit(offsets(topic), offsets(MISSING)), other_than(group.node)),
        "commit to an unknown group's generation": unknown.commit(offsets(topic), member="m", generation=1),
        "commit to an empty group's generation": group.commit(offsets(topic), member="m", generation=1),
        "commit with a member and no generation": group.commit(offsets(topic), member="m"),
    }.items():
        k.sweep(label, each)
    k.sweep("everything", group.committed(), since=2)
    k.sweep("everything of an unknown group", unknown.committed(), since=2)
    k.check("a group with no name", nameless.committed(topic))
    several = group.committed(topic)
    several.fields["Groups"] *= 2
    k.sweep("one group twice", several, since=8)
    k.sweep("no groups", group.request("OffsetFetch"))


@case
def offsets_of_classic_members(k):
    topic, group = make_topic(k), Group(k)
    member = group.form()
    for label, who, generation in (
        ("a member", member, 1),
        ("an old generation", member, 0),
        ("a later generation", member, 2),
        ("a member with no generation", member, -1),
        ("a stranger", "stranger", 1),
        ("no member", "", -1),
    ):
        k.sweep(label, group.commit(offsets(topic), member=who, generation=generation))
    joined = group.start_join(2, group.new_member())
    k.sweep("while others join", group.commit(offsets(topic), member=member, generation=1))
    k.prepare(group.join(member))
    joined("the second member")
    k.sweep("before the assignment", group.commit(offsets(topic), member=member, generation=2))


@case
def offsets_deleted(k):
    read, unread = make_topic(k, "read", [1], [1]), make_topic(k, "unread")
    idle, consumers, workers, opaque = (Group(k, name) for name in ("idle", "consumers", "workers", "opaque"))
    for group in idle, consumers, workers, opaque:
        k.prepare(group.commit(offsets(read, {}, {"PartitionIndex": 1}), offsets(unread)))
    consumers.form(Protocols=protocols("range", metadata=subscription(read)))
    workers.form(ProtocolType="connect")
    opaque.form(Protocols=protocols("range", metadata=b"?"))
    for label, each in {
        "from an idle group": idle.delete_offsets(read, 0, 2, -1),
        "again": idle.delete_offsets(read, 0),
        "no partitions": idle.delete_offsets(read),
        "unknown topic": idle.delete_offsets(MISSING, 0),
        "subscribed": consumers.delete_offsets(read, 0),
        "not subscribed": consumers.delete_offsets(unread, 0),
        "not consumers": workers.delete_offsets(read, 0),
        "an unreadable subscription": opaque.delete_offsets(read, 0),
        "unknown group": Group(k, "unknown").delete_offsets(read, 0),
        "a group with no name": Group(k, name="").delete_offsets(read, 0),
        "elsewhere": moved(idle.delete_offsets(read, 0), other_than(idle.node)),
    }.items():
        k.sweep(label, each)
    for group in idle, consumers:
        k.check("what is left", group.committed())
    k.prepare(delete(unread.name))
    k.use(OffsetFetch=9)
    k.check("a deleted topic's offsets go", idle.committed(), until=lambda reply: len(reply.Groups[0].Topics) == 1)
