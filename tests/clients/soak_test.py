"""A shared cluster under 1,000 connections, with topics and groups coming and going, and faults.

It lasts UNDERSTUDY_SOAK_MINUTES, or else a few rounds. Memory, descriptors and disk must stay flat, and every
acknowledged record must be read once, in order.
"""

import contextlib
import itertools
import os
import random
import socket
import struct
import time
from pathlib import Path
from statistics import median

from tests.clients.driving import ClientTest
from tests.support.mode import MODE_OPTIONS
from tools.scripts.clusters import BROKER_IDS, Understudy
from tools.scripts.processes import resident_bytes, run

CONNECTIONS = 1000
ROUNDS_MIN = 12
ROUND_S = 3
RECORDS_PER_ROUND = 1000
MIB = 1 << 20
API_VERSIONS = struct.pack(">ihhih", 10, 18, 0, 1, -1)
FAULTS = (
    *(f"{kind} random" for kind in ("kill", "power-cut", "stop", "pause", "isolate", "expire-session", "disconnect")),
    "kill controller",
    "cut broker:1 broker:2",
)
# So that what expires does so within the run.
SETTINGS = {
    "log.retention.check.interval.ms": 5000,
    "log.cleaner.backoff.ms": 5000,
    "log.cleaner.delete.retention.ms": 60_000,
    "log.roll.ms": 60_000,
    "producer.id.expiration.ms": 120_000,
}


class Soak(ClientTest):
    def setUp(self) -> None:
        self.cluster = self.enterContext(
            Understudy(Path(os.environ["UNDERSTUDY_PROGRAM"]), SETTINGS, options=MODE_OPTIONS)
        )
        self.cluster.launch()
        self.running = []
        self.sockets: list[socket.socket | None] = [None] * CONNECTIONS
        self.addCleanup(lambda: [each.close() for each in self.sockets if each])

    def test_stays_flat_and_loses_nothing(self) -> None:
        minutes = float(os.environ.get("UNDERSTUDY_SOAK_MINUTES", "0"))
        self.cluster.command("topics", "--create", "--topic", "orders", "--config", "retention.ms=120000")
        kcat = ["kcat", "-E", "-b", self.cluster.bootstrap, "-t", "orders", "-X", "reconnect.backoff.max.ms=200"]
        kcat += ["-X", "topic.metadata.refresh.interval.ms=500"]
        writer = self.start("writer", [*kcat, "-P", "-X", "enable.idempotence=true", "-X", "message.timeout.ms=0"])
        reader = self.start("reader", [*kcat, "-C", "-u", "-o", "beginning", "-X", "check.crcs=true"])
        chance, samples, read = random.Random(1), [], []
        end = time.monotonic() + 60 * minutes
        for number in itertools.count():
            start = time.monotonic()
            if number >= ROUNDS_MIN and start >= end:
                break
            records = [f"{number}-{index}".ljust(100) for index in range(RECORDS_PER_ROUND)]
            writer.tell(*records[:500])
            self.cluster.command("fault", *chance.choice(FAULTS).split())
            # kcat keeps the end of its input until more comes.
            writer.tell(*records[500:], *["filler"] * 300)
            self.cluster.command("heal")
            self.cluster.command("wait", "healthy")
            self.churn(number)
            self.use_every_connection()
            read.clear()

            def all_came(last: str = records[-1]) -> bool:
                read.extend(line for line in reader.new_lines() if line != "filler")
                return last in read

            self.wait_until(f"round {number} was read", all_came)
            self.assert_same_lines(read, records)
            samples.append(self.measure())
            if minutes:
                time.sleep(max(0, start + ROUND_S - time.monotonic()))
        self.expect_flat(samples)

    def churn(self, number: int) -> None:
        name = f"passing-{number}"
        self.cluster.command("topics", "--create", "--topic", name, "--partitions", "10")
        self.cluster.command("produce", "--topic", name, "--count", "100", "--size", "1000")
        consume = ["kcat", "-b", self.cluster.bootstrap, "-G", name, "-o", "beginning", "-c", "100", "-q", name]
        self.assertEqual(len(run([*consume, "-X", "fetch.wait.max.ms=10"]).splitlines()), 100)
        self.cluster.command("groups", "--delete", "--group", name)
        self.cluster.command("topics", "--delete", "--topic", name)

    def use_every_connection(self) -> None:
        """Those that a fault has broken are opened again."""
        addresses = [
            (host, int(port)) for host, port in (each.split(":") for each in self.cluster.bootstrap.split(","))
        ]
        for index, connection in enumerate(self.sockets):
            with contextlib.suppress(OSError):
                if connection and connection.send(API_VERSIONS) and connection.recv(4096):
                    continue
            if connection:
                connection.close()
            self.sockets[index] = socket.create_connection(addresses[index % len(BROKER_IDS)], timeout=60)

    def measure(self) -> dict[str, float]:
        (pid,) = self.cluster.pids[:1]
        sizes = []
        for file in (self.cluster.directory / "data").rglob("*"):
            with contextlib.suppress(FileNotFoundError):
                sizes.append(file.stat().st_size)
        descriptors = len(os.listdir(f"/proc/{pid}/fd"))
        return {
            "MiB of memory": resident_bytes([pid]) / MIB,
            "descriptors": descriptors,
            "MiB of disk": sum(sizes) / MIB,
        }

    def expect_flat(self, samples: list[dict[str, float]]) -> None:
        """The last quarter against the second, by which time the bounded histories have filled."""
        size = len(samples) // 4
        print(f"{len(samples)} rounds")
        for name, slack in {"MiB of memory": 16, "descriptors": 50, "MiB of disk": 32}.items():
            quarters = [median(each[name] for each in samples[at * size : (at + 1) * size]) for at in range(4)]
            print(f"{name}, by quarter: {', '.join(f'{each:.0f}' for each in quarters)}")
            self.assertLessEqual(quarters[3], quarters[1] + slack, name)
