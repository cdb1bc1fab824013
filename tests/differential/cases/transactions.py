"""The transaction APIs, under both transaction versions of KIP-890."""

from tests.differential.batches import TRANSACTIONAL, batch
from tests.differential.groups import Group, offsets
from tests.differential.requests import (
    BADLY_NAMED,
    INT32_MAX,
    LATEST,
    MISSING,
    TRANSACTION,
    coordinator,
    fetch,
    list_offsets,
    make_topic,
    moved,
    other_than,
    produce,
    request,
)
from tests.differential.session import alone, case, errors
from tools.scripts.clusters import BROKER_IDS

TRANSACTION_MS = 600_000
# The newest versions in which a client adds its partitions itself, and keeps its epoch between transactions.
VERSION_1 = {"Produce": 11, "EndTxn": 4, "TxnOffsetCommit": 4, "AddPartitionsToTxn": 3}


class Producer:
    """Methods named for an API build its request. `id` and `epoch` stand in for the producer's own."""

    def __init__(self, k, suffix="producer", *, started=True, timeout_ms=TRANSACTION_MS):
        self.k, self.name = k, k.name(suffix)
        self.node = coordinator(k, self.name, TRANSACTION)
        self.id, self.epoch = INT32_MAX, 0
        if started:
            self.adopt(k.prepare(self.init(TransactionTimeoutMs=timeout_ms)))

    def adopt(self, reply):
        if reply.get("ProducerId", -1) >= 0:
            self.id, self.epoch = reply.ProducerId, reply.ProducerEpoch

    def identity(self, **changes):
        return {"TransactionalId": self.name, "ProducerId": self.id, "ProducerEpoch": self.epoch} | changes

    def init(self, **fields):
        usual = {"TransactionalId": self.name, "TransactionTimeoutMs": TRANSACTION_MS}
        return request("InitProducerId", self.node, **usual | fields)

    def add(self, *topics, partitions=(0,), verify=False, **changes):
        own = self.identity(**changes) | {"Topics": [{"Name": t.name, "Partitions": list(partitions)} for t in topics]}
        old = {f"V3AndBelow{name}": value for name, value in own.items()}
        return request("AddPartitionsToTxn", self.node, Transactions=[own | {"VerifyOnly": verify}], **old)

    def add_offsets(self, group, **changes):
        return request("AddOffsetsToTxn", self.node, GroupId=group.name, **self.identity(**changes))

    def commit_offsets(self, group, *topics, **changes):
        return group.request("TxnOffsetCommit", Topics=list(topics), **self.identity(**changes))

    def produce(self, topic, sequence=0, attributes=TRANSACTIONAL, **changes):
        header = self.identity(**changes)
        name = header.pop("TransactionalId")
        return produce(topic, batch(Attributes=attributes, BaseSequence=sequence, **header), TransactionalId=name)

    def end(self, *, commit=True, **changes):
        return request("EndTxn", self.node, Committed=commit, **self.identity(**changes))

    def describe(self):
        return request("DescribeTransactions", self.node, TransactionalIds=[self.name])

    def await_state(self, prefix):
        def reached(reply):
            return reply.TransactionStates[0].TransactionState.startswith(prefix)

        self.k.prepare(self.describe(), until=reached)

    def finish(self, label, *, commit=True):
        """Ends the transaction, and waits for its markers."""
        self.adopt(self.k.check(label, self.end(commit=commit)))
        self.await_state("Complete")


def describe_producers(topic, *partitions, node=1):
    return request("DescribeProducers", node, Topics=[{"Name": topic.name, "PartitionIndexes": list(partitions)}])


@case
def transactions_init(k):
    for version in k.each_version("InitProducerId"):
        producer = Producer(k, version, started=False)
        producer.adopt(k.check("first", producer.init()))
        producer.adopt(k.check("second", producer.init(TransactionTimeoutMs=900_000)))
        own = {"ProducerId": producer.id, "ProducerEpoch": producer.epoch}
        k.check("raise the epoch", producer.init(**own))
        k.check("raise it, retried", producer.init(**own))
        k.check("an old epoch", producer.init(**own | {"ProducerEpoch": 0}))
        k.check("a later epoch", producer.init(**own | {"ProducerEpoch": 99}))
        k.check("another producer", producer.init(**own | {"ProducerId": INT32_MAX}))
        for timeout in 0, -1, 900_001:
            k.check(f"timeout {timeout}", producer.init(TransactionTimeoutMs=timeout))
        k.check("an empty id", producer.init(TransactionalId=""))
        k.check("elsewhere", moved(producer.init(), other_than(producer.node)))
        k.check("describe", producer.describe())
        k.check("an unknown id that claims a producer", Producer(k, f"new{version}", started=False).init(**own))


# Kafka verifies producers in batches, and one may get the error code that suits another's request version.
@case
@alone
def transactions_version_1(k):
    topic, producer = make_topic(k, "topic", [1, 2, 3]), Producer(k)
    k.use(**VERSION_1)
    k.sweep("produce before adding", producer.produce(topic), until=11)
    k.sweep("end with nothing begun", producer.end(), until=4)
    for sequence, version in enumerate(k.each_version("Produce", until=11)):
        k.use(EndTxn=sequence % 5, AddPartitionsToTxn=sequence % 4)
        commit = version % 2 == 0
        k.check("add", producer.add(topic))
        k.check("add again", producer.add(topic))
        k.check("produce", producer.produce(topic, sequence))
        k.check("open", producer.describe())
        k.check("the open producer", describe_producers(topic, 0))
        for level in 0, 1:
            k.check(f"latest at level {level}", list_offsets(topic, LATEST, IsolationLevel=level))
            k.check(f"fetch at level {level}", fetch(topic, 2 * sequence, IsolationLevel=level))
        k.check("a plain batch in a transaction", producer.produce(topic, sequence + 1, attributes=0))
        producer.finish("end", commit=commit)
        k.check("end, retried", producer.end(commit=commit))
        k.check("end the other way", producer.end(commit=not commit))
        k.check("ended", producer.describe())
        k.check("produce after the end", producer.produce(topic, sequence + 1))
    k.check("the idle producer", describe_producers(topic, 0))
    for offset in 0, 5:
        k.sweep(f"read committed from {offset}", fetch(topic, offset, IsolationLevel=1))
    k.check("read one batch", fetch(topic, IsolationLevel=1, MaxBytes=1))
    k.check("read uncommitted", fetch(topic))


@case
def transactions_version_2(k):
    topic, producer = make_topic(k, "topic", [1, 2, 3]), Producer(k)
    k.check("commit with nothing begun", producer.end())
    producer.adopt(k.check("abort with nothing begun", producer.end(commit=False)))
    k.check("a first sequence past 0", producer.produce(topic, 5))
    for version in k.each_version("Produce", since=12):
        for commit in True, False:
            before = producer.epoch
            k.check("produce", producer.produce(topic))
            k.check("produce, retried", producer.produce(topic))
            k.check("open", producer.describe())
            producer.finish(f"end {commit}", commit=commit)
            k.check("end, retried", producer.end(commit=commit, ProducerEpoch=before))
            k.check("end the other way", producer.end(commit=not commit, ProducerEpoch=before))
            k.check("a late batch", producer.produce(topic, 1, ProducerEpoch=before))
            k.check("commit with nothing begun", producer.end())
            k.check("ended", producer.describe())
            k.check(f"the producer after {version}", describe_producers(topic, 0))
    k.check("a new epoch past sequence 0", producer.produce(topic, 1))
    k.check("read committed", fetch(topic, IsolationLevel=1))


@case
def transactions_refusals(k):
    topic, group, producer = make_topic(k), Group(k), Producer(k)
    producer.adopt(k.prepare(producer.init()))
    unknown = next(
        each for number in range(99) if (each := Producer(k, number, started=False)).node == producer.node
    ).name
    for label, changes in {
        "an old epoch": {"ProducerEpoch": 0},
        "a later epoch": {"ProducerEpoch": 9},
        "another producer": {"ProducerId": INT32_MAX},
        "an unknown id": {"TransactionalId": unknown},
        "an empty id": {"TransactionalId": ""},
    }.items():
        for each in (
            producer.add(topic, **changes),
            producer.add_offsets(group, **changes),
            producer.end(**changes),
            producer.produce(topic, **changes),
            producer.commit_offsets(group, offsets(topic), **changes),
        ):
            k.sweep(f"{each.api}, {label}", each, view=name_transactions(unknown))
    k.sweep("a transactional batch with no id", producer.produce(topic, TransactionalId=None))
    for each in producer.add(topic), producer.add_offsets(group), producer.end(), producer.describe():
        k.sweep(f"{each.api} elsewhere", moved(each, other_than(producer.node)))
    k.sweep("an unknown topic", producer.add(topic, MISSING))
    k.sweep("an unknown partition", producer.add(topic, partitions=(0, 1)))
    k.sweep("verify what was not added", producer.add(topic, verify=True), since=4)
    k.check("nothing has begun", producer.describe())
    k.sweep("no topics", producer.add())
    k.sweep("add", producer.add(topic))
    k.sweep("verify", producer.add(topic, verify=True), since=4)
    for label, names in ("unknown", [unknown]), ("empty", [""]), ("no", []):
        described = request("DescribeTransactions", producer.node, TransactionalIds=names)
        k.sweep(f"describe {label} ids", described, view=name_transactions(unknown))


def name_transactions(unknown):
    """The unknown id was chosen for its coordinator, so it differs between the clusters."""

    def view(reply):
        for each in reply.get("ResultsByTransaction", []) + reply.get("TransactionStates", []):
            if each.TransactionalId == unknown:
                each["TransactionalId"] = "<the unknown id>"

    return view


@case
def transactions_fenced_and_expired(k):
    newest = {api: k.version(api) for api in VERSION_1}
    for label, versions in ("1", VERSION_1), ("2", newest):
        k.use(**versions)
        for cause, timeout_ms in ("fenced", TRANSACTION_MS), ("expired", 3000):
            name = f"{cause}{label}"
            topic, producer = make_topic(k, name), Producer(k, name, timeout_ms=timeout_ms)
            if versions is VERSION_1:
                k.prepare(producer.add(topic))
            k.prepare(producer.produce(topic))
            if cause == "fenced":
                k.check(f"{name}: a successor", producer.init())
            else:
                producer.await_state("CompleteAbort")
            k.check(f"{name}: describe", producer.describe())
            k.check(f"{name}: produce", producer.produce(topic, 1))
            k.check(f"{name}: add", producer.add(topic))
            k.check(f"{name}: commit", producer.end())
            k.check(f"{name}: abort", producer.end(commit=False))
            k.check(f"{name}: recover", producer.init(ProducerId=producer.id, ProducerEpoch=producer.epoch))
            k.check(f"{name}: the log", fetch(topic, IsolationLevel=1))


@case
@alone
def transactions_with_offsets(k):
    topic = make_topic(k)
    for version in k.each_version("TxnOffsetCommit"):
        k.use(AddOffsetsToTxn=min(version, 4), EndTxn=min(version, 5))
        group, producer = Group(k, version), Producer(k, version)
        for offset, commit in (7, True), (9, False):
            sent = offsets(topic, {"CommittedOffset": offset, "CommittedLeaderEpoch": 2, "CommittedMetadata": "note"})
            if version < 5:
                k.check("before adding", producer.commit_offsets(group, sent))
                k.check("add", producer.add_offsets(group))
            k.check("send", producer.commit_offsets(group, sent, offsets(MISSING)))
            k.check("open", producer.describe())
            for stable in False, True:
                k.check(f"pending, stable {stable}", group.committed(topic, RequireStable=stable))
                k.check(f"everything pending, stable {stable}", group.committed(RequireStable=stable))
            producer.finish("end", commit=commit)
            k.check("settled", group.committed(topic, RequireStable=True), until=lambda reply: not errors(reply))

    classic, modern, producer = Group(k, "classic"), Group(k, "modern"), Producer(k)
    member = classic.form(GroupInstanceId="one")
    unknown = Group(k, "unknown")
    senders = [
        ("a member", classic, member, 1, "one"),
        ("no member", classic, "", -1, None),
        ("an old generation", classic, member, 0, None),
        ("a stranger", classic, "stranger", 1, None),
        ("a fenced instance", classic, "stranger", 1, "one"),
        ("an unknown group's generation", unknown, "stranger", 1, None),
    ]
    epoch = k.prepare(modern.consumer_join("a", topic)).MemberEpoch
    senders += [(f"a new consumer, {step} epochs on", modern, "a", epoch + step, None) for step in (-1, 0, 1)]
    for label, group, who, generation, instance in senders:
        k.prepare(producer.add_offsets(group))
        sender = {"MemberId": who, "GenerationIdOrMemberEpoch": generation, "GroupInstanceId": instance}
        k.sweep(label, producer.commit_offsets(group, offsets(topic), **sender), since=3)
    k.sweep("too long a note", producer.commit_offsets(classic, offsets(topic, {"CommittedMetadata": "x" * 4097})))
    k.sweep("an unknown partition", producer.commit_offsets(classic, offsets(topic, {"PartitionIndex": 1})))
    k.sweep("no topics", producer.commit_offsets(classic))
    k.sweep("elsewhere", moved(producer.commit_offsets(classic, offsets(topic)), other_than(classic.node)))


@case
def transactions_listed(k):
    topic = make_topic(k, "topic", [1, 2])
    idle, ongoing, done = (Producer(k, name) for name in ("idle", "ongoing", "done"))
    for producer in ongoing, done:
        k.prepare(producer.produce(topic))
    done.finish("commit")
    for _ in k.each_version("ListTransactions"):
        for label, filters in {
            "everything": {},
            "states": {"StateFilters": ["Ongoing", "CompleteCommit"]},
            "unknown states": {"StateFilters": ["ongoing", "Dead", "nonsense"]},
            "producers": {"ProducerIdFilters": [idle.id, INT32_MAX]},
            "a state and a producer": {"StateFilters": ["Ongoing"], "ProducerIdFilters": [idle.id]},
            "older than an hour": {"DurationFilter": 3_600_000},
            **{f"pattern {text}": {"TransactionalIdPattern": text} for text in (".*-(idle|done)", "idle", "", "(")},
        }.items():
            each = request("ListTransactions", **filters)
            replies = [k.ask(moved(each, node)) for node in BROKER_IDS]
            found = [state for reply in replies for state in reply.TransactionStates if k.owns(state.TransactionalId)]
            replies[0]["TransactionStates"] = found
            k.note(label, each, replies[0])
    k.sweep("producers", describe_producers(topic, 0, 1, -1))
    k.check("producers at a follower", describe_producers(topic, 0, node=2))
    k.check("producers at a broker with no replica", describe_producers(topic, 0, node=3))
    k.check("producers of an unknown topic", describe_producers(MISSING, 0))
    k.check("producers of a bad topic name", describe_producers(BADLY_NAMED, 0))
    k.check("producers of an empty log", describe_producers(make_topic(k, "empty"), 0))


@case
def transactions_ended_by_an_administrator(k):
    k.use(**VERSION_1)
    for version in k.each_version("WriteTxnMarkers"):
        topic, producer = make_topic(k, version, [1, 2]), Producer(k, version)
        producer.adopt(k.prepare(producer.init()))
        k.prepare(producer.add(topic))
        k.prepare(producer.produce(topic))

        def marker(topic=topic, node=1, partitions=(0,), producer=producer, **changes):
            usual = {"ProducerId": producer.id, "ProducerEpoch": producer.epoch, "CoordinatorEpoch": 5}
            topics = [{"Name": topic.name, "PartitionIndexes": list(partitions)}]
            return request("WriteTxnMarkers", node, Markers=[usual | {"Topics": topics} | changes])

        k.check("an old producer epoch", marker(ProducerEpoch=0))
        k.check("at a follower", marker(node=2))
        k.check("at a broker with no replica", marker(node=3))
        k.check("unknown topic", marker(MISSING))
        k.check("version 2 without a new epoch", marker(TransactionVersion=2))
        k.check("abort", marker(partitions=(0, 1)))
        k.check("an old coordinator epoch", marker(CoordinatorEpoch=4))
        k.check("commit with nothing open", marker(TransactionResult=True))
        k.check("an unknown producer", marker(ProducerId=INT32_MAX))
        k.check("the log", fetch(topic, IsolationLevel=1))
        k.check("the producers", describe_producers(topic, 0))
