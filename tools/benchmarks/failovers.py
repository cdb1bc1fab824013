"""The measures on a cluster of thousands of partitions.

Kafka takes minutes to make one, so each system's serves all of these measures and runs. It is far from idle even
when it is left alone, so the systems do not take turns: each has the machine to itself.
"""

import json
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from tools.benchmarks.measures import Row
from tools.benchmarks.operators import operator_for
from tools.benchmarks.systems import LOAD, act, launch_and_write
from tools.scripts.clusters import BROKER_IDS, Cluster, Settings
from tools.scripts.processes import ToolError

TOPIC = "wide"
SESSION_MS = 6000  # Long enough for a busy Kafka to keep its sessions.
SETTINGS: Settings = {
    "zookeeper.session.timeout.ms": SESSION_MS,
    "broker.session.timeout.ms": SESSION_MS,
    "replica.lag.time.max.ms": 30_000,
    "auto.leader.rebalance.enable": "false",
}


@contextmanager
def background(bootstrap: str, action: str, *options: str) -> Iterator[subprocess.Popen[str]]:
    """Runs an action of the load generator, and enters once that is under way."""
    command = [str(LOAD), action, f"bootstrap={bootstrap}", f"topic={TOPIC}", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            if not process.stdout.readline():
                raise ToolError(f"The {action} did not begin.")
            yield process
        finally:
            process.kill()


class WideCluster:
    """A launched cluster with one topic of many partitions. A broker that was broken is brought back only on need."""

    def __init__(self, cluster: Cluster, partitions: int) -> None:
        self.cluster = cluster
        self.operator = operator_for(cluster, TOPIC)
        self.broken: int | None = None
        launch_and_write(cluster)
        self.addresses = dict(zip(BROKER_IDS, cluster.bootstrap.split(","), strict=True))
        created = act(cluster.bootstrap, TOPIC, "create-wide", partitions=partitions)
        self.creation_s: float = created["elapsed_s"]
        self.records: int = created["records"]

    def settle(self) -> int:
        """Makes the cluster whole, with its leaders spread evenly, and gives the controller."""
        if self.broken is not None:
            self.operator.bring_back(self.broken)
            self.broken = None
        self.records += act(self.cluster.bootstrap, TOPIC, "settle")["records"]
        return self.operator.controller()

    def move_leaders(self, broker: int, strike: Callable[[int], None]) -> tuple[float, float]:
        """Gives when the broker was struck, and when the last partition that it led took a write elsewhere."""
        with background(self.cluster.bootstrap, "failover", f"broker={broker}") as probe:
            self.broken = broker
            start = time.monotonic()
            strike(broker)
            output, _ = probe.communicate()
        if probe.returncode != 0:
            raise ToolError(f"The leaders did not move.\n{self.cluster.log_tails()}")
        written = json.loads(output)
        self.records += written["records"]
        return start, written["end_monotonic_s"]

    def fail(self, broker: int) -> Sequence[float]:
        """In ms: from the end of its session until the last write, and the time before that."""
        start, end = self.move_leaders(broker, self.operator.freeze)
        noticed = self.operator.noticed(broker, start)
        return [1000 * (end - noticed), 1000 * (noticed - start)]

    def read_back(self) -> None:
        survivors = ",".join(address for broker, address in self.addresses.items() if broker != self.broken)
        found = act(survivors, TOPIC, "recount")["records"]
        # A write that was tried again may be there twice.
        if found < self.records:
            raise ToolError(f"Topic {TOPIC} acknowledged {self.records} records but holds {found}.")


def other_than(broker: int) -> int:
    return max(set(BROKER_IDS) - {broker})


def broker_failover(wide: WideCluster) -> Sequence[float]:
    return wide.fail(other_than(wide.settle()))


def flooded_failover(wide: WideCluster) -> Sequence[float]:
    controller = wide.settle()
    with background(wide.addresses[controller], "flood") as flood:
        failover_ms, _ = wide.fail(other_than(controller))
        if flood.poll() is not None:
            raise ToolError("The flood ended before the failover did.")
    return [failover_ms]


def controller_failover(wide: WideCluster) -> Sequence[float]:
    return wide.fail(wide.settle())


def shutdown(wide: WideCluster) -> Sequence[float]:
    start, end = wide.move_leaders(other_than(wide.settle()), wide.operator.shut_down)
    return [1000 * (end - start)]


@dataclass(frozen=True)
class WideMeasure:
    function: Callable[[WideCluster], Sequence[float]]
    titles: Sequence[str]
    once: bool = False
    merged: bool = False  # It needs control.plane.separate=false, which only understudy has.

    def rows(self, partitions: int) -> Sequence[Row]:
        first, *others = (f"At {partitions:,} partitions: {title}" for title in self.titles)
        return [Row(first, "ms", target=10), *(Row(title, "ms") for title in others)]


# A shutdown comes last, so that a single run restarts no Kafka broker.
WIDE_MEASURES = {
    "create": WideMeasure(lambda wide: [1000 * wide.creation_s], ["create them"], once=True),
    "failover": WideMeasure(broker_failover, ["broker failover", "time to notice the broker"]),
    "flooded": WideMeasure(flooded_failover, ["broker failover, controller flooded"]),
    "flooded-merged": WideMeasure(
        flooded_failover, ["broker failover, controller flooded, mailboxes merged"], merged=True
    ),
    "controller-failover": WideMeasure(controller_failover, ["controller failover", "time to notice the controller"]),
    "shutdown": WideMeasure(shutdown, ["controlled shutdown"]),
}
