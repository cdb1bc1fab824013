"""The measures with no target of their own but to be no slower than Kafka: other records, clients and histories."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tools.benchmarks.measures import (
    BULK_BYTES,
    BULK_LOAD,
    MIB,
    WINDOW_MS,
    Row,
    bulk_cpu_per_gib,
    measure,
    rebalance_ms,
    server_cost,
    single_records,
)
from tools.benchmarks.systems import Kind, System

CODECS = {"gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}
BULK_ROW = "Server CPU for a GiB produced and consumed"


@measure("codecs", *(Row(f"{BULK_ROW}, {name}", "s") for name in CODECS))
def codecs(system: System) -> Sequence[float]:
    return [bulk_cpu_per_gib(system, codec=number, records_max=BULK_BYTES // 4096) for number in CODECS.values()]


@measure("shapes", Row(f"{BULK_ROW}, 1 MB records", "s"), Row(f"{BULK_ROW}, one partition", "s"))
def shapes(system: System) -> Sequence[float]:
    return [
        bulk_cpu_per_gib(system, record_bytes=10**6, batch_records=1, records_max=BULK_BYTES // 10**6),
        bulk_cpu_per_gib(system, partitions=1),
    ]


@measure("connections", Row("Server CPU for a one-record request, from 1,000 connections", "µs"))
def connections(system: System) -> Sequence[float]:
    return single_records(system.topic(12, synced=False), connections_per_leader=334)[:1]


@measure("rebalance-1000", Row("Rebalance of 1,000 members", "ms"))
def large_rebalance(system: System) -> Sequence[float]:
    return [rebalance_ms(system, 1000)]


@measure("time-lookups", Row("Lookups by time", "a second", higher_is_better=True))
def time_lookups(system: System) -> Sequence[float]:
    with system.passing_topic(1) as topic:
        done = topic.act("look-up-times", duration_max_ms=WINDOW_MS)
    return [done.records / done.elapsed_s]


def forget_cached_pages(directory: Path) -> None:
    os.sync()
    for path in directory.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError), path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@measure("cold-read", Row("Reading 256 MiB from the disk", "ms"), Row("Server CPU for that", "ms"))
def cold_read(system: System) -> Sequence[float]:
    with system.passing_topic(6) as topic:
        topic.produce(**BULK_LOAD)
        forget_cached_pages(system.cluster.directory)
        with server_cost(system.cluster) as cost:
            read = topic.read_back()
    return [1000 * read.elapsed_s, 1000 * cost.cpu_s]


@measure("catch-up", Row("Two new replicas catching up on 256 MiB", "ms"))
def catch_up(system: System) -> Sequence[float]:
    with system.passing_topic(1, {"min.insync.replicas": 1}) as topic:
        topic.act("unreplicate")
        topic.produce(**BULK_LOAD)
        elapsed_s = topic.act("replicate").elapsed_s
        topic.read_back()
    return [1000 * elapsed_s]


@measure(
    "compaction",
    Row("Compacting a million records", "ms"),
    kinds=[Kind.UNDERSTUDY],
    settings={"log.cleaner.backoff.ms": 20},
)
def compaction(system: System) -> Sequence[float]:
    with system.passing_topic(1, {"segment.bytes": 8 * MIB}) as topic:
        topic.produce(connections_per_leader=1, record_bytes=100, batch_records=5000, records_max=10**6, keyed=True)
        # The last segment is never compacted.
        return [1000 * topic.act("compact", below=topic.records * 4 // 5).elapsed_s]
