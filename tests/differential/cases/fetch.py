"""Fetch, ListOffsets, OffsetForLeaderEpoch and DeleteRecords."""

import uuid

from tests.differential.batches import GZIP, YESTERDAY, ZSTD, batch, record
from tests.differential.requests import (
    BADLY_NAMED,
    EARLIEST,
    INT32_MAX,
    INT64_MAX,
    LATEST,
    MISSING,
    TIMEOUT_MS,
    await_topic,
    fetch,
    fetch_topic,
    list_offsets,
    make_topic,
    produce,
    request,
)
from tests.differential.session import case, succeeded
from tests.differential.systems import rack

PAIR = batch(record(), record())
# Longer than a session's patience, so a reply shows that the broker did not wait.
FOREVER_MS = 600_000


def filled_topic(k, *replicas, suffix="topic"):
    """Three batches of two records in each partition."""
    topic = make_topic(k, suffix, *replicas)
    for partition in range(len(replicas) or 1):
        for _ in range(3):
            k.prepare(produce(topic, PAIR, partition))
    return topic


def await_follower(k, topic, node, offset):
    k.prepare(fetch(topic, node=node), until=lambda reply: reply.Responses[0].Partitions[0].HighWatermark == offset)


@case
def fetch_offsets(k):
    topic = filled_topic(k)
    for offset in 0, 3, 6, 7, -1, INT64_MAX:
        k.sweep(f"from {offset}", fetch(topic, offset))
    k.sweep("read committed", fetch(topic, 4, IsolationLevel=1))
    k.sweep("read committed at the end", fetch(topic, 6, IsolationLevel=1))
    k.sweep("read committed past the end", fetch(topic, 7, IsolationLevel=1))
    k.sweep("an empty log", fetch(make_topic(k, "empty")))
    k.check("unknown isolation level", fetch(topic, IsolationLevel=2))
    followers_only = {"LogStartOffset": 2, "ReplicaDirectoryId": uuid.UUID(int=7), "HighWatermark": 1}
    k.sweep("fields that are for followers", fetch(topic, 4, partition=followers_only, ClusterId="other"))


@case
def fetch_routing(k):
    topic = filled_topic(k, [1, 2])
    await_follower(k, topic, 2, 6)
    for label, each in {
        "from a follower": fetch(topic, 4, node=2),
        "past a follower's end": fetch(topic, 7, node=2),
        "from a broker with no replica": fetch(topic, node=3),
        "unknown topic": fetch(MISSING),
        "bad topic name": fetch(BADLY_NAMED),
        "partition past the last": fetch(topic, partition={"Partition": 1}),
        "negative partition": fetch(topic, partition={"Partition": -1}),
        "no topics": request("Fetch"),
        "known and unknown": request("Fetch", Topics=[fetch_topic(MISSING), fetch_topic(topic)]),
        "one partition twice": request("Fetch", Topics=[fetch_topic(topic, {}, {"FetchOffset": 4})]),
    }.items():
        k.sweep(label, each)
    for epoch in 0, 1, -2:
        k.sweep(f"current epoch {epoch}", fetch(topic, 4, partition={"CurrentLeaderEpoch": epoch}), since=9)
    for epoch, offset in (0, 4), (0, 6), (0, 9), (1, 4):
        k.sweep(
            f"last epoch {epoch} at {offset}", fetch(topic, offset, partition={"LastFetchedEpoch": epoch}), since=12
        )
    as_replica = fetch(topic, 4, ReplicaId=3, ReplicaState={"ReplicaId": 3, "ReplicaEpoch": 1})
    k.sweep("as a broker that has no replica", as_replica, since=14, until=15)


@case
def fetch_by_rack(k):
    topic = filled_topic(k, [1, 2])
    await_follower(k, topic, 2, 6)
    for name in rack(1), rack(2), rack(3), "elsewhere":
        k.sweep(f"in {name}", fetch(topic, 4, RackId=name), since=11)
    k.check("at the follower", fetch(topic, 4, node=2, RackId=rack(1)))
    k.check("a redirect does not wait", fetch(topic, 6, RackId=rack(2), MinBytes=1, MaxWaitMs=FOREVER_MS))
    k.check("past the end", fetch(topic, 9, RackId=rack(2)))


@case
def fetch_limits(k):
    topic = filled_topic(k, [1], [1])
    size = len(PAIR)
    for limit in -1, 0, 1, size - 1, size, size + 30, 2 * size, INT32_MAX:
        for version in 4, 12, 18:
            k.use(Fetch=version)
            each = fetch_topic(topic, *({"Partition": index, "PartitionMaxBytes": limit} for index in (1, 0)))
            k.check(f"{limit} bytes a partition", request("Fetch", Topics=[each]))
            both = fetch_topic(topic, {"Partition": 1}, {"Partition": 0})
            k.check(f"{limit} bytes in all", request("Fetch", Topics=[both], MaxBytes=limit))
    second_only = fetch_topic(topic, {"FetchOffset": 6}, {"Partition": 1})
    k.check("the first batch is in the second partition", request("Fetch", Topics=[second_only], MaxBytes=1))


@case
def fetch_waiting(k):
    topic = filled_topic(k)
    k.check("time runs out", fetch(topic, 6, MinBytes=1, MaxWaitMs=50))
    k.check("time runs out with too little", fetch(topic, 4, MinBytes=9999, MaxWaitMs=50))
    k.check("negative wait", fetch(topic, 6, MinBytes=1, MaxWaitMs=-1))
    for label, each in {
        "enough is there": fetch(topic, 4, MinBytes=len(PAIR)),
        "no minimum": fetch(topic, 6),
        "negative minimum": fetch(topic, 6, MinBytes=-1),
        "minimum over maximum": fetch(topic, MinBytes=9999, MaxBytes=len(PAIR)),
        "an error": fetch(topic, 7, MinBytes=1),
        "no topics": request("Fetch", MinBytes=1),
    }.items():
        each.fields["MaxWaitMs"] = FOREVER_MS
        k.check(f"no wait: {label}", each)
    waiting = fetch(topic, 6, MinBytes=len(PAIR) + 1, MaxWaitMs=FOREVER_MS)
    finish = k.start(waiting)
    k.prepare(produce(topic, PAIR))
    k.prepare(produce(topic, PAIR))
    k.note("woken by records", waiting, finish())


@case
def fetch_zstd(k):
    sent = make_topic(k, "sent")
    recoded = make_topic(k, "recoded", configs={"compression.type": "zstd"})
    k.prepare(produce(sent, batch(Attributes=ZSTD)))
    k.prepare(produce(recoded))
    k.sweep("compressed by the producer", fetch(sent))
    k.sweep("compressed by the topic", fetch(recoded))


@case
def fetch_sessions(k):
    topic = make_topic(k, "topic", [1], [1])
    for version in k.each_version("Fetch", since=7):
        end = 2 * (version - 7)
        session = k.check("open", fetch(topic, end, SessionEpoch=0)).SessionId

        def step(label, epoch, *partitions, session=session, **fields):
            topics = [fetch_topic(topic, *partitions)] if partitions else []
            usual = {"SessionId": session, "SessionEpoch": epoch, "Topics": topics}
            return k.check(label, request("Fetch", **usual | fields))

        def forget(*partitions):
            return [{"Topic": topic.name, "TopicId": topic.id, "Partitions": list(partitions)}]

        step("nothing new", 1)
        k.prepare(produce(topic, PAIR))
        step("new records", 2)
        step("move on and add a partition", 3, {"FetchOffset": end + 2}, {"Partition": 1})
        step("repeated epoch", 3)
        step("skipped epoch", 5)
        step("an error", 4, {"Partition": 1, "FetchOffset": 9})
        step("the error again", 5)
        step("forget a partition", 6, ForgottenTopicsData=forget(1, 7))
        step("add an unknown topic", 7, Topics=[fetch_topic(MISSING)])
        step("close", -1, {"FetchOffset": end + 2})
        step("after closing", 8)
        second = step("open another", 0, {"Partition": 1}).SessionId
        third = step("replace it", 0, {"Partition": 1}, session=second).SessionId
        step("the replaced one", 1, session=second)
        step("forget everything", 1, session=third, ForgottenTopicsData=forget(1))
        step("after forgetting everything", 2, session=third)
        step("session 0", 1, session=0)
        step("open with no partitions", 0, session=0)
    session = k.prepare(fetch(topic, SessionEpoch=0)).SessionId
    k.use(Fetch=12)
    k.check("names in a session of ids", request("Fetch", SessionId=session, SessionEpoch=1))
    session = k.prepare(fetch(topic, partition={"Partition": 1}, SessionEpoch=0)).SessionId
    k.idle[1].clear()
    k.check("on a new connection", request("Fetch", SessionId=session, SessionEpoch=1))


@case
def list_offsets_by_time(k):
    topic, empty = make_topic(k), make_topic(k, "empty")
    for deltas, codec in ((10, 30, 20), 0), ((50, 70, 70), GZIP), ((40, 60), 0):
        records = [record(time_delta=delta) for delta in deltas]
        k.prepare(produce(topic, batch(*records, Attributes=codec, MaxTimestamp=YESTERDAY + max(deltas))))
    for special in range(-7, 1):
        k.sweep(f"timestamp {special}", list_offsets(topic, special))
        k.sweep(f"timestamp {special}, empty log", list_offsets(empty, special))
    for delta in 10, 11, 20, 31, 60, 70, 71:
        k.sweep(f"at {delta} ms", list_offsets(topic, YESTERDAY + delta))
    k.check("the end of time", list_offsets(topic, INT64_MAX))
    k.sweep("read committed", list_offsets(topic, LATEST, IsolationLevel=1), since=2)
    k.check("unknown isolation level", list_offsets(topic, LATEST, IsolationLevel=2))
    k.check("no timeout", list_offsets(topic, LATEST, TimeoutMs=0))
    k.prepare(produce(empty, batch(BaseTimestamp=-1)))
    for timestamp in -3, 0:
        k.check(f"timestamp {timestamp}, records with no time", list_offsets(empty, timestamp))


@case
def list_offsets_routing(k):
    topic = filled_topic(k, [1, 2])
    await_follower(k, topic, 2, 6)
    twice = [{"Name": topic.name, "Partitions": [{"Timestamp": LATEST}, {"Timestamp": EARLIEST}]}]
    for label, each in {
        "at a follower": list_offsets(topic, LATEST, node=2),
        "at a follower, debugging": list_offsets(topic, LATEST, node=2, ReplicaId=-2),
        "as a replica": list_offsets(topic, LATEST, ReplicaId=2),
        "at a broker with no replica": list_offsets(topic, LATEST, node=3),
        "unknown topic": list_offsets(MISSING, LATEST),
        "bad topic name": list_offsets(BADLY_NAMED, LATEST),
        "partition past the last": list_offsets(topic, LATEST, 1),
        "negative partition": list_offsets(topic, LATEST, -1),
        "one partition twice": list_offsets(topic, LATEST, Topics=twice),
        "no topics": list_offsets(topic, LATEST, Topics=[]),
        "no partitions": list_offsets(topic, LATEST, Topics=[{"Name": topic.name}]),
        **{f"current epoch {epoch}": list_offsets(topic, LATEST, epoch=epoch) for epoch in (0, 1, -2)},
    }.items():
        k.sweep(label, each)


@case
def offset_for_leader_epoch(k):
    topic = filled_topic(k, [1, 2])

    def end_of(topic, epoch=0, node=1, replica=-1, **partition):
        topics = [{"Topic": topic.name, "Partitions": [{"LeaderEpoch": epoch} | partition]}]
        return request("OffsetForLeaderEpoch", node, ReplicaId=replica, Topics=topics)

    for label, each in {
        **{f"epoch {epoch}": end_of(topic, epoch) for epoch in (0, 1, -1, -2, INT32_MAX)},
        **{f"current epoch {epoch}": end_of(topic, CurrentLeaderEpoch=epoch) for epoch in (0, 1, -2)},
        "an empty log": end_of(make_topic(k, "empty")),
        "as a replica": end_of(topic, replica=2),
        "at a follower": end_of(topic, node=2),
        "at a follower, debugging": end_of(topic, node=2, replica=-2),
        "at a broker with no replica": end_of(topic, node=3),
        "unknown topic": end_of(MISSING),
        "partition past the last": end_of(topic, Partition=1),
        "no topics": request("OffsetForLeaderEpoch"),
    }.items():
        k.sweep(label, each)


def delete_records(topic, offset, partition=0, node=1, timeout_ms=TIMEOUT_MS):
    topics = [{"Name": topic.name, "Partitions": [{"PartitionIndex": partition, "Offset": offset}]}]
    return request("DeleteRecords", node, Topics=topics, TimeoutMs=timeout_ms)


@case
def delete_records_moves_the_start(k):
    for version in k.each_version("DeleteRecords"):
        topic = filled_topic(k, [1, 2], suffix=version)
        for offset in 0, 3, 1, 7, -2:
            k.check(f"before {offset}", delete_records(topic, offset))
        for offset in 2, 3:
            k.check(f"fetch from {offset}", fetch(topic, offset))
        k.check("the follower has moved too", fetch(topic, 2, node=2))
        for timestamp in EARLIEST, -3, -4, 0:
            k.check(f"timestamp {timestamp}", list_offsets(topic, timestamp))
        k.check("everything", delete_records(topic, -1))
        k.check("timestamp 0 when nothing is left", list_offsets(topic, 0))
        k.check("the next record", produce(topic))


@case
def delete_records_refusals(k):
    topic = filled_topic(k, [1, 2])
    compacted = make_topic(k, "compacted", configs={"cleanup.policy": "compact"})
    both = make_topic(k, "both", configs={"cleanup.policy": "compact,delete"})
    k.prepare(list_offsets(topic, LATEST, node=2, ReplicaId=-2), until=succeeded)
    for label, each in {
        "at a follower": delete_records(topic, 1, node=2),
        "at a broker with no replica": delete_records(topic, 1, node=3),
        "unknown topic": delete_records(MISSING, 1),
        "partition past the last": delete_records(topic, 1, 1),
        "compacted": delete_records(compacted, 0),
        "compacted and deleted": delete_records(both, 0),
        "no timeout": delete_records(both, -1, timeout_ms=0),
        "internal topic": delete_records(await_topic(k, "__consumer_offsets"), 0),
        "no topics": request("DeleteRecords"),
    }.items():
        k.sweep(label, each)
