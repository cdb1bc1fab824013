"""The measures. Each is a function that takes one run on one system and gives a figure for each of its rows.

They run in the order in which they stand here: `idle` needs a cluster that has done nothing yet.
"""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from tools.benchmarks.systems import LOAD_DEFAULTS, SYNCED, Kind, System, Topic, act, launch_and_write
from tools.scripts.clusters import Cluster, Settings
from tools.scripts.processes import ToolError, cpu_seconds, jit_cpu_seconds, resident_bytes

MIB = 1 << 20
GIB = 1 << 30
WINDOW_MS = 1500
BULK_BYTES = 256 * MIB
BULK_LOAD = {"connections_per_leader": 2, "record_bytes": 1024, "batch_records": 960, "records_max": BULK_BYTES // 1024}
SMALL_LOAD = {"connections_per_leader": 4, "record_bytes": 100, "batch_records": 1, "duration_max_ms": WINDOW_MS}
CLUSTERS = (Kind.UNDERSTUDY, Kind.KAFKA, Kind.MOCK)
# Work that a server puts off until after its answer still counts.
DRAIN_S = 0.2


@dataclass(frozen=True)
class Row:
    title: str
    unit: str
    higher_is_better: bool = False
    target: float = 1  # Times better than Kafka, in one process.


Function = Callable[[System], Sequence[float]]


@dataclass(frozen=True)
class Measure:
    function: Function
    rows: Sequence[Row]
    cold: bool  # It starts a cluster of its own, so there is nothing to warm up.
    kinds: Collection[Kind]
    settings: Settings | None  # If it has any, it gets a cluster of its own.
    floor: Function | None  # The same rows, of the bare loop.


MEASURES: dict[str, Measure] = {}


def measure(
    name: str,
    *rows: Row,
    cold: bool = False,
    kinds: Collection[Kind] = (Kind.UNDERSTUDY, Kind.KAFKA),
    settings: Settings | None = None,
    floor: Function | None = None,
) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        MEASURES[name] = Measure(function, rows, cold, [*kinds, Kind.FLOOR] if floor else kinds, settings, floor)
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


@measure("launch", Row("Launch to first acknowledged record", "ms", target=300), cold=True, kinds=CLUSTERS)
def launch(system: System) -> Sequence[float]:
    with system.new_ephemeral_cluster() as cluster:
        return [1000 * launch_and_write(cluster)]


@measure("idle", Row("Idle memory", "MiB", target=50), Row("Idle CPU", "% of a core"), kinds=CLUSTERS)
def idle(system: System) -> Sequence[float]:
    return idle_memory_and_cpu(system.cluster)


def idle_memory_and_cpu(cluster: Cluster, window_s: float = WINDOW_MS / 1000) -> list[float]:
    with server_cost(cluster) as cost:
        time.sleep(window_s)
    return [resident_bytes(cluster.pids) / MIB, 100 * cost.cpu_s / cost.elapsed_s]


def single_records(topic: Topic, **changes: int) -> tuple[float, float]:
    """Server CPU in µs for a 100-byte record in a batch of its own, and records a second."""
    with server_cost(topic.cluster) as cost:
        written = topic.produce(**SMALL_LOAD | changes)
    topic.read_back()
    return 1e6 * cost.cpu_s / written.records, written.records / written.elapsed_s


def floor_cost(system: System, load: dict[str, int]) -> tuple[float, float]:
    """The bare loop's CPU seconds for a record, and its records a second."""
    with system.new_cluster() as loop:
        loop.launch()
        with server_cost(loop) as cost:
            sent = act(loop.bootstrap, "floor", "produce-to-floor", **LOAD_DEFAULTS | load)
    return cost.cpu_s / sent["records"], sent["records"] / sent["elapsed_s"]


def small_floor(system: System) -> Sequence[float]:
    cpu_s, rate = floor_cost(system, SMALL_LOAD)
    return [1e6 * cpu_s, rate]


TOP_RATE = Row("One-record requests, unsynced", "a second", higher_is_better=True)


@measure("small", Row("Server CPU for a one-record request, unsynced", "µs", target=4), TOP_RATE, floor=small_floor)
def small(system: System) -> Sequence[float]:
    return single_records(system.topic(12, synced=False))


@measure("latency", Row("Produce-to-consume p99, unsynced", "ms", target=3))
def latency(system: System) -> Sequence[float]:
    topic = system.topic(12, synced=False)
    done = topic.act("latency", rate=system.paced_rate, duration_max_ms=WINDOW_MS)
    topic.records += done.records
    topic.read_back()
    return [1000 * done.elapsed_s]


@measure(
    "small-synced",
    Row("Server CPU for a one-record request, synced", "µs", target=4),
    Row("One-record requests, synced", "a second", higher_is_better=True),
)
def small_synced(system: System) -> Sequence[float]:
    return single_records(system.topic(12, synced=True))


@measure("commits", Row("Offset commits", "a second", higher_is_better=True, target=3))
def commits(system: System) -> Sequence[float]:
    done = system.topic(12, synced=False).act("commit", clients=12, duration_max_ms=WINDOW_MS)
    return [done.records / done.elapsed_s]


@measure("transactions", Row("Transactions", "a second", higher_is_better=True, target=3))
def transactions(system: System) -> Sequence[float]:
    topic = system.topic(12, synced=False)
    done = topic.act("transact", clients=12, duration_max_ms=WINDOW_MS)
    # Each wrote a record and, a little after its answer, a marker.
    topic.records += 2 * done.records
    time.sleep(DRAIN_S)
    topic.read_back()
    return [done.records / done.elapsed_s]


def rebalance_ms(system: System, members: int) -> float:
    done = system.topic(12, synced=False).act("rebalance", clients=members, duration_max_ms=WINDOW_MS)
    return 1000 * done.elapsed_s / done.records


@measure("rebalance", Row("Rebalance of 100 members", "ms"))
def rebalance(system: System) -> Sequence[float]:
    return [rebalance_ms(system, 100)]


# A Kafka follower asks for a partition that has moved only once its long poll of the new leader ends.
@measure("leader-change", Row("One planned leader change", "ms", target=3), settings={"replica.fetch.wait.max.ms": 10})
def leader_change(system: System) -> Sequence[float]:
    topic = system.topic(1, synced=False)
    done = topic.act("change-leaders", duration_max_ms=WINDOW_MS)
    topic.records += 2 * done.records
    # A write that met a change of epoch was tried again, and may be there twice.
    if topic.act("recount").records < topic.records:
        raise ToolError(f"Topic {topic.name} lost records.")
    return [1000 * done.elapsed_s / done.records]


def bulk_cpu_per_gib(system: System, partitions: int = 6, *, synced: bool = False, **changes: int) -> float:
    load = BULK_LOAD | changes
    with system.passing_topic(partitions, SYNCED if synced else {}) as topic, server_cost(system.cluster) as cost:
        written = topic.produce(**load)
        topic.read_back()
    return cost.cpu_s * GIB / (written.records * load["record_bytes"])


def bulk_floor(system: System) -> Sequence[float]:
    cpu_s, _ = floor_cost(system, BULK_LOAD)
    return [cpu_s * GIB / BULK_LOAD["record_bytes"]]


@measure("bulk", Row("Server CPU for a GiB produced and consumed, unsynced", "s", target=3), floor=bulk_floor)
def bulk(system: System) -> Sequence[float]:
    return [bulk_cpu_per_gib(system)]


@measure("bulk-synced", Row("Server CPU for a GiB produced and consumed, synced", "s", target=3))
def bulk_synced(system: System) -> Sequence[float]:
    return [bulk_cpu_per_gib(system, synced=True)]
