"""The measures. Each is a function that takes one run on one system and gives a figure for each of its rows.

They run in the order in which they stand here: `idle` needs a cluster that has done nothing yet, and the thousand
partitions of `synced-writes` would weigh on whatever came after.
"""

import time
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from tools.benchmarks.systems import Kind, System, Topic, act, launch_and_write
from tools.scripts.clusters import Cluster, Settings
from tools.scripts.processes import ToolError, cpu_seconds, jit_cpu_seconds, resident_bytes

MIB = 1 << 20
GIB = 1 << 30
WINDOW_MS = 1500
BULK_BYTES = 256 * MIB
STORED_BYTES = 10 * GIB  # On all three replicas together.
SCALE_IDLE_S = 10
# Work that a server puts off until after its answer still counts.
DRAIN_S = 0.2


@dataclass(frozen=True)
class Row:
    title: str
    unit: str
    higher_is_better: bool = False


Function = Callable[[System], Sequence[float]]


@dataclass(frozen=True)
class Measure:
    function: Function
    rows: Sequence[Row]
    cold: bool  # It starts a cluster of its own, so there is nothing to warm up.
    kinds: Collection[Kind]
    settings: Settings | None  # If it has any, it gets a cluster of its own.


MEASURES: dict[str, Measure] = {}


def measure(
    name: str, *rows: Row, cold: bool = False, kinds: Collection[Kind] = (Kind.UNDERSTUDY, Kind.KAFKA), settings: Settings | None = None
) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        MEASURES[name] = Measure(function, rows, cold, kinds, settings)
        return function

    return register


@dataclass
class Cost:
    cpu_s: float = 0
    elapsed_s: float = 0


@contextmanager
def server_cost(cluster: Cluster) -> Iterator[Cost]:
    """Leaves out a JVM's compiling, which a broker that has run for days no longer pays for."""

    def cpu_so_far() -> float:
        return cpu_seconds(cluster.pids) - jit_cpu_seconds(cluster.pids)

    cost = Cost()
    start, cpu_before = time.monotonic(), cpu_so_far()
    yield cost
    time.sleep(DRAIN_S)
    cost.cpu_s, cost.elapsed_s = cpu_so_far() - cpu_before, time.monotonic() - start


@measure("launch", Row("Launch to first acknowledged record", "ms"), cold=True, kinds=tuple(Kind))
def launch(system: System) -> Sequence[float]:
    with system.new_ephemeral_cluster() as cluster:
        return [1000 * launch_and_write(cluster)]


@measure("idle", Row("Idle memory", "MiB"), Row("Idle CPU", "% of a core"), kinds=tuple(Kind))
def idle(system: System) -> Sequence[float]:
    return idle_memory_and_cpu(system.cluster)


def idle_memory_and_cpu(cluster: Cluster, window_s: float = WINDOW_MS / 1000) -> list[float]:
    with server_cost(cluster) as cost:
        time.sleep(window_s)
    return [resident_bytes(cluster.pids) / MIB, 100 * cost.cpu_s / cost.elapsed_s]


def single_records(topic: Topic) -> tuple[float, float]:
    """Server CPU in µs for a 100-byte record in a batch of its own, and records a second, from 12 connections."""
    with server_cost(topic.cluster) as cost:
        written = topic.produce(connections_per_leader=4, record_bytes=100, batch_records=1, duration_max_ms=WINDOW_MS)
    topic.read_back()
    return 1e6 * cost.cpu_s / written.records, written.records / written.elapsed_s


TOP_RATE = Row("One-record requests, unsynced", "a second", higher_is_better=True)


@measure("small", Row("Server CPU for a one-record request, unsynced", "µs"), TOP_RATE)
def small(system: System) -> Sequence[float]:
    return single_records(system.topic(12, synced=False))


@measure("latency", Row("Produce-to-consume p99, unsynced", "ms"))
def latency(system: System) -> Sequence[float]:
    topic = system.topic(12, synced=False)
    done = topic.act("latency", rate=system.paced_rate, duration_max_ms=WINDOW_MS)
    topic.records += done.records
    topic.read_back()
    return [1000 * done.elapsed_s]


@measure(
    "small-synced",
    Row("Server CPU for a one-record request, synced", "µs"),
    Row("One-record requests, synced", "a second", higher_is_better=True),
)
def small_synced(system: System) -> Sequence[float]:
    return single_records(system.topic(12, synced=True))


@measure("commits", Row("Offset commits", "a second", higher_is_better=True))
def commits(system: System) -> Sequence[float]:
    done = system.topic(12, synced=False).act("commit", clients=12, duration_max_ms=WINDOW_MS)
    return [done.records / done.elapsed_s]


@measure("transactions", Row("Transactions", "a second", higher_is_better=True))
def transactions(system: System) -> Sequence[float]:
    topic = system.topic(12, synced=False)
    done = topic.act("transact", clients=12, duration_max_ms=WINDOW_MS)
    # Each wrote a record and, a little after its answer, a marker.
    topic.records += 2 * done.records
    time.sleep(DRAIN_S)
    topic.read_back()
    return [done.records / done.elapsed_s]


@measure("rebalance", Row("Rebalance of 100 members", "ms"))
def rebalance(system: System) -> Sequence[float]:
    done = system.topic(12, synced=False).act("rebalance", clients=100, duration_max_ms=WINDOW_MS)
    return [1000 * done.elapsed_s / done.records]


# A Kafka follower asks for a partition that has moved only once its long poll of the new leader ends.
@measure("leader-change", Row("One planned leader change", "ms"), settings={"replica.fetch.wait.max.ms": 10})
def leader_change(system: System) -> Sequence[float]:
    topic = system.topic(1, synced=False)
    done = topic.act("change-leaders", duration_max_ms=WINDOW_MS)
    topic.records += 2 * done.records
    # A write that met a change of epoch was tried again, and may be there twice.
    if topic.act("recount").records < topic.records:
        raise ToolError(f"Topic {topic.name} lost records.")
    return [1000 * done.elapsed_s / done.records]


def bulk_cpu_per_gib(system: System, *, synced: bool) -> float:
    topic = Topic(system.cluster, f"bulk-{uuid.uuid4()}", 6, synced=synced)
    with server_cost(system.cluster) as cost:
        written = topic.produce(
            connections_per_leader=2, record_bytes=1024, batch_records=960, records_max=BULK_BYTES // 1024
        )
        topic.read_back()
    topic.act("delete")
    return cost.cpu_s * GIB / (written.records * 1024)


@measure("bulk", Row("Server CPU for a GiB produced and consumed, unsynced", "s"))
def bulk(system: System) -> Sequence[float]:
    return [bulk_cpu_per_gib(system, synced=False)]


@measure("bulk-synced", Row("Server CPU for a GiB produced and consumed, synced", "s"))
def bulk_synced(system: System) -> Sequence[float]:
    return [bulk_cpu_per_gib(system, synced=True)]


@measure(
    "synced-writes",
    Row("Server CPU for a synced write, over 1,000 partitions", "µs"),
    Row("Synced writes over 1,000 partitions", "a second", higher_is_better=True),
)
def synced_writes(system: System) -> Sequence[float]:
    return single_records(system.topic(1000, synced=True))


# Kafka's last broker would wait minutes for someone to take its leaderships.
@measure(
    "restart",
    Row("Restart on 1,000 partitions and 10 GiB, after a stop", "ms"),
    Row("Restart on 1,000 partitions and 10 GiB, after kill -9", "ms"),
    cold=True,
    settings={"controlled.shutdown.enable": "false", "zookeeper.session.timeout.ms": 6000},
)
def restart(system: System) -> Sequence[float]:
    is_empty = not system.topics
    topic = system.topic(1000, synced=False)
    if is_empty:
        topic.produce(connections_per_leader=4, record_bytes=1024, batch_records=64, records_max=STORED_BYTES // 3072)
    times = []
    for end in (system.cluster.stop, system.cluster.kill):
        topic.records += topic.act("settle").records
        end()
        times.append(1000 * launch_and_write(system.cluster, f"new-{uuid.uuid4()}"))
        # A write that met a change of leader was tried again, and may be there twice.
        if topic.act("recount").records < topic.records:
            raise ToolError(f"Topic {topic.name} lost records.")
    return times


def scale(system: System, partitions: int) -> Sequence[float]:
    with system.new_cluster() as cluster:
        launch_and_write(cluster)
        created = act(cluster.bootstrap, "wide", "create-wide", partitions=partitions)
        if act(cluster.bootstrap, "wide", "recount")["records"] < partitions:
            raise ToolError("Topic wide lost records.")
        time.sleep(SCALE_IDLE_S)
        return [created["elapsed_s"], *idle_memory_and_cpu(cluster, SCALE_IDLE_S)]


for count in (20_000, 200_000):
    units = {"create and write to each": "s", "memory": "MiB", "idle CPU": "% of a core"}
    scale_rows = (Row(f"{count:,} partitions: {what}", unit) for what, unit in units.items())
    measure(f"scale-{count}", *scale_rows, cold=True, kinds=[Kind.UNDERSTUDY])(partial(scale, partitions=count))
