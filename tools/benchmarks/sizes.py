"""The measures with thousands of partitions. They run late, as those of `synced-writes` would weigh on any other."""

import time
import uuid
from collections.abc import Sequence
from functools import partial

from tools.benchmarks.measures import GIB, Row, idle_memory_and_cpu, measure, single_records
from tools.benchmarks.systems import Kind, System, act, launch_and_write
from tools.scripts.processes import ToolError

STORED_BYTES = 10 * GIB  # On all three replicas together.
SCALE_IDLE_S = 10


@measure(
    "synced-writes",
    Row("Server CPU for a synced write, over 1,000 partitions", "µs"),
    Row("Synced writes over 1,000 partitions", "a second", higher_is_better=True, target=10),
)
def synced_writes(system: System) -> Sequence[float]:
    return single_records(system.topic(1000, synced=True))


# Kafka's last broker would wait minutes for someone to take its leaderships.
@measure(
    "restart",
    Row("Restart on 1,000 partitions and 10 GiB, after a stop", "ms", target=20),
    Row("Restart on 1,000 partitions and 10 GiB, after kill -9", "ms", target=20),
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
