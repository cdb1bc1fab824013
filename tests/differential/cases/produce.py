"""Produce, and InitProducerId without a transaction."""

import struct
import zlib

from tests.differential import batches
from tests.differential.batches import DAY_MS, GZIP, YESTERDAY, ZSTD, batch, record
from tests.differential.requests import (
    BADLY_NAMED,
    INT16_MAX,
    INT32_MAX,
    LATEST,
    MISSING,
    await_topic,
    fetch,
    list_offsets,
    make_topic,
    metadata,
    produce,
    produce_data,
    request,
)
from tests.differential.session import case

CODECS = {"uncompressed": 0, "gzip": GZIP, "snappy": batches.SNAPPY, "lz4": batches.LZ4, "zstd": ZSTD}


@case
def produce_ordinary(k):
    topic = make_topic(k, "a", [1, 2, 3], [1, 3, 2], [2, 3, 1])
    other = make_topic(k, "b")
    for _ in k.each_version("Produce"):
        k.check("acks=1", produce(topic, Acks=1))
        k.check("acks=all", produce(topic, batch(record(), record(b"second"))))
        data = [
            produce_data(topic, batch(), batch(), batch()),
            produce_data(other, batch()),
            produce_data(MISSING, batch()),
        ]
        k.check("several topics and partitions", produce(topic, TopicData=data))
    k.check("what was stored", fetch(topic))


@case
def produce_routing(k):
    topic = make_topic(k, "topic", [1, 2])
    for label, wrong in {
        "to a follower": produce(topic, node=2),
        "to a broker with no replica": produce(topic, node=3),
        "unknown topic": produce(MISSING),
        "bad topic name": produce(BADLY_NAMED),
        "partition past the last": produce(topic, partition=1),
        "negative partition": produce(topic, partition=-1),
        "internal topic": produce(await_topic(k, "__consumer_offsets"), Acks=1),
        "no topics": produce(topic, TopicData=[]),
        "no partitions": produce(topic, TopicData=[produce_data(topic)]),
        "acks=2": produce(topic, Acks=2),
        "acks=-2": produce(topic, Acks=-2),
        "bad acks and unknown topic": produce(MISSING, Acks=2),
        "bad acks to a follower": produce(topic, node=2, Acks=2),
        "bad batch to a follower": produce(topic, batch(crc=1), node=2),
        "no batch to a follower": produce(topic, b"", node=2),
    }.items():
        k.sweep(label, wrong)
    k.check("nothing was stored", fetch(topic))


@case
def produce_options(k):
    topic = make_topic(k)
    for timeout in 0, -1, INT32_MAX:
        k.check(f"timeout {timeout} with acks=1", produce(topic, TimeoutMs=timeout, Acks=1))
    k.check("a transactional id with a plain batch", produce(topic, TransactionalId=k.name()))
    twice = [produce_data(topic, batch(record(b"first"))), produce_data(topic, batch(record(b"second")))]
    k.check("one partition twice", produce(topic, TopicData=twice))
    k.check(
        "more in sync replicas wanted than exist", produce(make_topic(k, "few", configs={"min.insync.replicas": "3"}))
    )


@case
def produce_without_acks(k):
    topic = make_topic(k)
    for _ in k.each_version("Produce"):
        k.check("the connection stays", metadata(), after=produce(topic, Acks=0))
        k.check("an error closes it", metadata(), after=produce(MISSING, Acks=0))
    k.check("a bad batch closes it", metadata(), after=produce(topic, batch(crc=1), Acks=0))
    k.prepare(produce(topic))
    k.check("what was stored", fetch(topic))


@case
def produce_record_shapes(k):
    topic = make_topic(k)
    for label, records in {
        "null key and value": batch(record(None, None)),
        "empty key and value": batch(record(b"", b"")),
        "headers": batch(record(headers=[(b"a", b"1"), (b"a", None), (b"", b"")])),
        "no timestamp": batch(BaseTimestamp=-1),
        "timestamp 0": batch(BaseTimestamp=0),
        "negative timestamp": batch(BaseTimestamp=-5),
        "times out of order": batch(record(time_delta=9), record(time_delta=-9), MaxTimestamp=YESTERDAY + 9),
        "wrong greatest timestamp": batch(record(time_delta=9), MaxTimestamp=YESTERDAY + 99),
        "a leader epoch": batch(leader_epoch=7),
        "a sequence without a producer": batch(BaseSequence=5, ProducerEpoch=3),
        "many records": batch(*[record(b"")] * 300),
        "part of a second batch": batch() + batch()[:30],
    }.items():
        offset = k.check(label, produce(topic, records)).Responses[0].PartitionResponses[0].BaseOffset
        k.check(f"stored: {label}", fetch(topic, offset))


def legacy_message(magic):
    body = struct.pack(">bb", magic, 0) + struct.pack(">q", YESTERDAY) * magic + struct.pack(">ii", -1, 1) + b"v"
    return struct.pack(">qiI", 0, len(body) + 4, zlib.crc32(body)) + body


@case
def produce_bad_batches(k):
    topic = make_topic(k)
    for label, records in {
        "empty": b"",
        "a few bytes": batch()[:8],
        "cut short": batch()[:-1],
        "length too small": bytes(8) + struct.pack(">i", 5) + batch()[12:],
        "two batches": batch() + batch(),
        "wrong checksum": batch(crc=1),
        "format 0": legacy_message(0),
        "format 1": legacy_message(1),
        "format 3": batch(magic=3),
        "base offset 5": batch(offset=5),
        "no records": batch(payload=b"", Count=0, LastOffsetDelta=-1),
        "negative count": batch(Count=-1),
        "count against last offset": batch(LastOffsetDelta=3),
        "fewer records than counted": batch(Count=2, LastOffsetDelta=1),
        "more records than counted": batch(record(), record(), Count=1, LastOffsetDelta=0),
        "garbage for records": batch(payload=b"\x7f" * 20),
        "null header key": batch(record(headers=[(None, b"")])),
        "control batch": batch(Attributes=batches.CONTROL),
        "claims log append time": batch(Attributes=batches.LOG_APPEND_TIME),
        "unknown codec": batch(Attributes=5),
        "far in the future": batch(BaseTimestamp=YESTERDAY + 9 * DAY_MS),
        "producer without a sequence": batch(ProducerId=INT32_MAX, ProducerEpoch=0),
        **{f"broken {name}": batch(Attributes=codec, payload=b"x" * 30) for name, codec in CODECS.items() if codec},
    }.items():
        for version in 3, 8, 13:
            k.use(Produce=version)
            k.check(label, produce(topic, records))
    k.check("nothing was stored", list_offsets(topic, LATEST))


@case
def produce_misnumbered_records(k):
    for name in "uncompressed", "gzip":
        topic = make_topic(k, name)
        k.check(
            f"misnumbered, {name}",
            produce(topic, batch(record(offset_delta=4), record(offset_delta=2), Attributes=CODECS[name])),
        )
        k.check(f"stored: misnumbered, {name}", fetch(topic))


@case
def produce_compressed(k):
    topic = make_topic(k)
    for name, codec in CODECS.items():
        k.sweep(name, produce(topic, batch(record(), record(b"x" * 99), Attributes=codec)))
    k.check("what was stored", fetch(topic))
    for name in CODECS:
        recoding = make_topic(k, name, configs={"compression.type": name})
        for codec in CODECS.values():
            k.check(f"codec {codec} to {name}", produce(recoding, batch(record(), record(b"y"), Attributes=codec)))
        k.check(f"stored as {name}", fetch(recoding))
    k.sweep("to a zstd topic", produce(recoding))


@case
def produce_topic_rules(k):
    exact = batch(record(b"x" * 200))
    small = make_topic(k, "small", configs={"max.message.bytes": str(len(exact))})
    k.sweep("the largest batch", produce(small, exact))
    k.sweep("one byte more", produce(small, batch(record(b"x" * 201))))
    k.check("small only while compressed", produce(small, batch(record(b"x" * 9999), Attributes=GZIP)))
    plain = make_topic(k, "plain", configs={"max.message.bytes": "300", "compression.type": "uncompressed"})
    k.check("too large once recoded", produce(plain, batch(record(b"x" * 9999), Attributes=GZIP)))
    limited = make_topic(k, "limited", configs={"max.decompressed.message.bytes": "1000"})
    k.check("too large once decompressed", produce(limited, batch(record(b"x" * 9999), Attributes=GZIP)))
    segment = make_topic(k, "segment", configs={"max.message.bytes": "2000000", "segment.bytes": "1048576"})
    k.check("larger than a segment", produce(segment, batch(record(bytes(1 << 20)))))

    compacted = make_topic(k, "compacted", configs={"cleanup.policy": "compact"})
    for codec in 0, GZIP:
        keyless = batch(record(), record(key=None), record(key=None), Attributes=codec)
        k.sweep(f"no key, codec {codec}", produce(compacted, keyless))
    k.check("a tombstone", produce(compacted, batch(record(None))))

    recent = make_topic(k, "recent", configs={"message.timestamp.before.max.ms": "1000"})
    k.sweep("too old", produce(recent))
    k.check("no timestamp is not too old", produce(recent, batch(BaseTimestamp=-1)))

    stamped = make_topic(k, "stamped", configs={"message.timestamp.type": "LogAppendTime"})
    k.sweep("log append time", produce(stamped))
    k.check("log append time, compressed", produce(stamped, batch(Attributes=GZIP)))
    k.check("log append time, from the future", produce(stamped, batch(BaseTimestamp=YESTERDAY + 9 * DAY_MS)))
    k.check("stored with log append time", fetch(stamped))
    k.check("found by log append time", list_offsets(stamped, YESTERDAY + 1))


@case
def produce_idempotent(k):
    topic = make_topic(k)

    def new_producer():
        producer = k.prepare(request("InitProducerId", TransactionalId=None)).ProducerId

        def send(label, sequence, count=1, epoch=0):
            records = batch(*[record()] * count, ProducerId=producer, ProducerEpoch=epoch, BaseSequence=sequence)
            k.check(label, produce(topic, records))

        return send

    new_producer()("an empty log, and a sequence past 0", 5)
    for _ in k.each_version("Produce"):
        send = new_producer()
        send("first", 0, count=2)
        send("duplicate", 0, count=2)
        send("overlap", 1)
        send("gap", 3)
        send("new epoch past sequence 0", 2, epoch=1)
        send("new epoch", 0, epoch=1)
        send("old epoch", 2)
    send = new_producer()
    for sequence in range(6):
        send("in order", sequence)
    send("the oldest duplicate that is remembered", 1)
    send("a duplicate that is forgotten", 0)
    send = new_producer()
    send("an unknown producer at the last sequence", INT32_MAX)
    send("the sequence wraps", 0)
    send("the last epoch", 0, epoch=INT16_MAX)
    new_producer()("a negative epoch", 0, epoch=-1)
    k.check("what was stored", fetch(topic))


@case
def init_idempotent_producer(k):
    def init(**fields):
        return request("InitProducerId", **{"TransactionalId": None} | fields)

    for _ in k.each_version("InitProducerId"):
        first = k.check("new", init(TransactionTimeoutMs=60000))
        k.check("on another broker", init(node=2, TransactionTimeoutMs=-1))
        k.check("again", init(ProducerId=first.ProducerId, ProducerEpoch=0))
        k.check("an id without an epoch", init(ProducerId=first.ProducerId))
        k.check("an epoch without an id", init(ProducerEpoch=0))
