"""A million records from an idempotent producer, through the deaths of the leader and the controller."""

import os
import subprocess
import sys
import time
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.clients.clients import Java, Kcat
from tests.support.mode import MODE_OPTIONS
from tools.scripts.clusters import BROKER_IDS, Understudy
from tools.scripts.processes import run

RECORDS = 1_000_000
SLICE = RECORDS // 5
PATIENCE_S = 120


def lines(start: int, end: int) -> str:
    return "".join(f"record {number}\n" for number in range(start, end))


class MillionRecords(unittest.TestCase):
    def test_kcat(self) -> None:
        self.with_one_loop_and_four(Kcat())

    def test_java(self) -> None:
        self.with_one_loop_and_four(Java())

    def with_one_loop_and_four(self, client: Kcat | Java) -> None:
        binary = Path(os.environ["UNDERSTUDY_PROGRAM"])
        for loops in (1, 4):
            cluster = Understudy(binary, {"num.network.threads": loops}, options=MODE_OPTIONS)
            with self.subTest(loops=loops), cluster as self.cluster:
                try:
                    self.cluster.launch()
                    self.write_through_faults(client)
                    self.expect_every_record_once_in_order(client)
                    self.cluster.stop()
                    self.cluster.launch()
                    self.expect_every_record_once_in_order(client)
                    self.cluster.stop()
                except BaseException:
                    print(self.cluster.log_tails(), file=sys.stderr)
                    raise

    def write_through_faults(self, client: Kcat | Java) -> None:
        # The controller comes last among the replicas, so that the first death is of a leader alone.
        controller = self.cluster.command("status")["controller"]
        replicas = ":".join(str(broker) for broker in sorted(BROKER_IDS, key=lambda broker: broker == controller))
        self.cluster.command("topics", "--create", "--topic", "orders", "--replica-assignment", replicas)
        self.cluster.command("wait", "healthy")

        command = client.produce(self.cluster.bootstrap, "orders")
        with ThreadPoolExecutor(1) as feeder, subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as producer:
            try:
                # Each step strikes once its slice of the input has begun to commit. The next slice is held back
                # until the step is over, so every state of the cluster is sure to have records written in it.
                steps: list[Callable[[], None]] = [self.kill_leader, self.restart, self.kill_controller, self.restart]
                for index, step in enumerate(steps):
                    feeder.submit(producer.stdin.write, lines(index * SLICE, (index + 1) * SLICE))
                    committed = self.wait_until_committed(index * SLICE + 1, producer)
                    print(f"{step.__name__} at record {committed:,}", flush=True)
                    step()
                feeder.submit(producer.stdin.write, lines(len(steps) * SLICE, RECORDS))
                feeder.submit(producer.stdin.close)
                self.assertEqual(producer.wait(PATIENCE_S), 0)
            finally:
                producer.kill()

    def wait_until_committed(self, records: int, producer: subprocess.Popen[str]) -> int:
        deadline = time.monotonic() + PATIENCE_S
        while True:
            status = self.cluster.command("status")
            committed = sum(partition["high_watermark"] or 0 for partition in status["partitions"])
            if committed >= records:
                return committed
            self.assertIsNone(producer.poll(), "the producer gave up")
            self.assertLess(time.monotonic(), deadline, status)

    def kill_leader(self) -> None:
        (killed,) = self.cluster.command("fault", "kill", "leader:orders-0")["nodes"]
        self.cluster.command("wait", "leader", "orders-0", "--not", str(killed))

    def kill_controller(self) -> None:
        (killed,) = self.cluster.command("fault", "kill", "controller")["nodes"]
        self.cluster.command("wait", "controller", "--not", str(killed))

    def restart(self) -> None:
        self.assertEqual(len(self.cluster.command("heal")["healed"]), 1)
        self.cluster.command("wait", "healthy")

    def expect_every_record_once_in_order(self, client: Kcat | Java) -> None:
        found = run(client.consume(self.cluster.bootstrap, "orders"), PATIENCE_S).splitlines()
        wrong = next(((offset, line) for offset, line in enumerate(found) if line != f"record {offset}"), None)
        self.assertIsNone(wrong)
        self.assertEqual(len(found), RECORDS)
