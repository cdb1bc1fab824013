"""The systems under measurement, and the one client that drives them all."""

import json
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import Any

from tools.scripts import real_kafka
from tools.scripts.clusters import Cluster, Settings, Understudy
from tools.scripts.processes import ToolError, run

BUILD = Path(__file__).resolve().parents[2] / "build"
LOAD = BUILD / "bench_load"

KAFKA_SETTINGS = {
    # A follower that asks before its new leader is ready would otherwise wait a second, which is not Kafka's speed.
    "replica.fetch.backoff.ms": 10,
    # A deleted topic gives back its disk, and its dirty pages, at once.
    "log.segment.delete.delay.ms": 0,
    "group.initial.rebalance.delay.ms": 0,
}
# Like Kafka, it then syncs only the topics that have flush.messages=1.
UNDERSTUDY_SETTINGS = {"log.sync": "lazy"}
SYNCED = {"flush.messages": 1}
# Of the options that `take_load` in load.cpp reads.
LOAD_DEFAULTS = {"duration_max_ms": 300_000, "records_max": 1 << 60, "codec": 0, "keyed": False}


class Mock(Cluster):
    def launch(self) -> None:
        self.bootstrap = self.spawn("mock", [BUILD / "bench_mock"], announces=True)


class Floor(Cluster):
    def launch(self) -> None:
        self.bootstrap = self.spawn("floor", [BUILD / "bench_floor", self.directory], announces=True)


def launch_and_write(cluster: Cluster, topic: str = "first") -> float:
    """Launches the cluster, and gives the seconds until it acknowledged a record on a new topic."""
    command = [str(LOAD), "probe", f"topic={topic}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as probe:
        try:
            assert probe.stdout is not None
            probe.stdout.readline()
            start = time.monotonic()
            cluster.launch()
            output, _ = probe.communicate(cluster.bootstrap + "\n")
        finally:
            probe.kill()
    if probe.returncode != 0:
        raise ToolError(f"No record was acknowledged.\n{cluster.log_tails()}")
    return float(json.loads(output)["end_monotonic_s"]) - start


def act(bootstrap: str, topic: str, action: str, **options: int) -> Any:
    """Runs an action of load.cpp, and gives its JSON."""
    words = [f"{name}={value:d}" for name, value in options.items()]
    return json.loads(run([LOAD, action, f"bootstrap={bootstrap}", f"topic={topic}", *words]))


@dataclass(frozen=True)
class Outcome:
    records: int
    elapsed_s: float


class Topic:
    """A new topic with three replicas, and the count of the records that it must hold."""

    def __init__(self, cluster: Cluster, name: str, partitions: int, settings: Mapping[str, int]) -> None:
        self.cluster = cluster
        self.name = name
        self.records = self.act("create", partitions=partitions, **settings).records

    def act(self, action: str, **options: int) -> Outcome:
        result = act(self.cluster.bootstrap, self.name, action, **options)
        return Outcome(result["records"], result["elapsed_s"])

    def produce(self, **load: int) -> Outcome:
        outcome = self.act("produce", **LOAD_DEFAULTS | load)
        self.records += outcome.records
        return outcome

    def read_back(self) -> Outcome:
        found = self.act("consume")
        if found.records != self.records:
            raise ToolError(f"Topic {self.name} acknowledged {self.records} records but holds {found.records}.")
        return found


class Kind(Enum):
    UNDERSTUDY = auto()
    KAFKA = auto()
    MOCK = auto()
    FLOOR = auto()


@dataclass(eq=False)
class System:
    title: str
    kind: Kind
    new_cluster: Callable[[], Cluster]
    new_ephemeral_cluster: Callable[[], Cluster]
    cleanup: ExitStack = field(default_factory=ExitStack)
    topics: dict[tuple[int, bool], Topic] = field(default_factory=dict)
    paced_rate: int = 1000  # Records a second, for `latency`.

    @cached_property
    def cluster(self) -> Cluster:
        """Started on first use and shared by the measures, so that a JVM warms up only once."""
        cluster = self.cleanup.enter_context(self.new_cluster())
        launch_and_write(cluster)
        return cluster

    def with_settings(self, settings: Settings) -> "System":
        """The same system, with a cluster and a `cleanup` of its own."""

        def new_cluster() -> Cluster:
            cluster = self.new_cluster()
            cluster.settings |= settings
            return cluster

        return System(self.title, self.kind, new_cluster, self.new_ephemeral_cluster)

    def topic(self, partitions: int, *, synced: bool) -> Topic:
        """The shared cluster's topic of this shape."""
        key = (partitions, synced)
        if key not in self.topics:
            self.topics[key] = Topic(self.cluster, f"shared-{len(self.topics)}", partitions, SYNCED if synced else {})
        return self.topics[key]

    @contextmanager
    def passing_topic(self, partitions: int, settings: Mapping[str, int] | None = None) -> Iterator[Topic]:
        topic = Topic(self.cluster, f"passing-{uuid.uuid4()}", partitions, settings or {})
        yield topic
        topic.act("delete")


def understudy(binary: Path, title: str, *options: str) -> System:
    return System(
        title,
        Kind.UNDERSTUDY,
        lambda: Understudy(binary, UNDERSTUDY_SETTINGS, options=options),
        lambda: Understudy(binary, ephemeral=True, options=options),
    )


def kafka(mode: type[real_kafka.RealKafka], mode_name: str) -> System:
    def new_cluster() -> Cluster:
        return mode(KAFKA_SETTINGS)

    return System(f"Kafka {mode.version}, {mode_name}", Kind.KAFKA, new_cluster, new_cluster)


SYSTEMS: dict[str, Callable[[Path], System]] = {
    "understudy": lambda binary: understudy(binary, "understudy"),
    "understudy-kraft": lambda binary: understudy(binary, "understudy, KRaft", "--mode", "kraft"),
    # Like Kafka in KRaft mode: three processes, each a broker and a voter.
    "distributed": lambda binary: understudy(
        binary, "understudy, distributed", "--mode", "kraft", "--combined", "--processes"
    ),
    "kraft": lambda _: kafka(real_kafka.KraftKafka, "KRaft"),
    "zookeeper": lambda _: kafka(real_kafka.ZooKeeperKafka, "ZooKeeper"),
    "mock": lambda _: System("librdkafka mock", Kind.MOCK, Mock, Mock),
    "floor": lambda _: System("Bare loop", Kind.FLOOR, Floor, Floor),
}
