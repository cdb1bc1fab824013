"""Drives client programs, whatever their language, while brokers die.

Each client in programs/ has two roles, and leaves either when its input ends.

`write BOOTSTRAP TOPIC TRANSACTIONAL-ID` is an idempotent producer, transactional unless the id is empty. An input line
is a record, as `PARTITION VALUE`, or one of `begin`, `flush`, `commit` and `abort`, which it prints once that is done.
A record that fails ends the program.

`read BOOTSTRAP TOPIC GROUP` is a read_committed member of the group, and prints each record as `PARTITION VALUE`. It
commits its offsets as it goes and as it leaves.
"""

import os
import sys
import time
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from tests.support.mode import MODE_OPTIONS
from tools.scripts.clusters import Understudy
from tools.scripts.processes import Command

PATIENCE_S = 90
POLL_S = 0.01
PARTITIONS = 3


class Program:
    """A process that ends with the cluster, and whose standard error is among the cluster's logs."""

    def __init__(self, cluster: Understudy, name: str, command: Command) -> None:
        self.name = name
        self.output = cluster.directory / f"{name}.out"
        self.output.touch()
        self.bytes_taken = 0
        cluster.spawn(name, ["sh", "-c", 'exec "$@" >"$0"', self.output, *command])
        self.process = cluster.processes[-1]

    def tell(self, *lines: str) -> None:
        self.process.stdin.writelines(f"{line}\n" for line in lines)
        self.process.stdin.flush()

    def lines(self) -> list[str]:
        return whole_lines(self.output)

    def new_lines(self) -> list[str]:
        """Those since the last call."""
        with self.output.open("rb") as output:
            output.seek(self.bytes_taken)
            whole, newline, _ = output.read().rpartition(b"\n")
        self.bytes_taken += len(whole) + len(newline)
        return whole.decode().splitlines()


def whole_lines(file: Path) -> list[str]:
    return file.read_text().split("\n")[:-1]


class ClientTest(unittest.TestCase):
    options: Command = MODE_OPTIONS

    def setUp(self) -> None:
        program = Path(os.environ["UNDERSTUDY_PROGRAM"])
        self.cluster = self.enterContext(Understudy(program, ephemeral=True, options=self.options))
        self.cluster.launch()
        self.running: list[Program] = []

    def tearDown(self) -> None:
        # ctest shows this only for a test that fails.
        print(self.cluster.log_tails(), file=sys.stderr)

    def create_topic(self, name: str) -> None:
        self.cluster.command("topics", "--create", "--topic", name, "--partitions", str(PARTITIONS))
        self.cluster.command("wait", "healthy")

    def start(self, name: str, command: Command) -> Program:
        self.running.append(Program(self.cluster, name, command))
        return self.running[-1]

    def finish(self, program: Program) -> None:
        self.running.remove(program)
        self.cluster.processes.remove(program.process)
        self.addCleanup(program.process.kill)
        program.process.communicate(timeout=PATIENCE_S)
        self.assertEqual(program.process.returncode, 0, program.name)

    def wait_until(self, what: str, holds: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE_S
        while not holds():
            for program in self.running:
                self.assertIsNone(program.process.poll(), f"{program.name} exited before {what}")
            self.assertLess(time.monotonic(), deadline, f"timed out before {what}")
            time.sleep(POLL_S)

    def wait_for_lines(self, program: Program, count: int) -> None:
        self.wait_until(f"{program.name} printed {count} lines", lambda: len(program.lines()) >= count)

    def order(self, writer: Program, command: str) -> None:
        done = len(writer.lines())
        writer.tell(command)
        self.wait_until(f"{writer.name} did `{command}`", lambda: writer.lines()[done:] == [command])

    def coordinator(self, topic: str, key: str) -> str:
        """The fault target that is the coordinator of a group or a transactional id."""
        partitions = self.cluster.command("status", "--topic", topic)["partitions"]
        java_hash = sum(ord(letter) * 31**place for place, letter in enumerate(reversed(key))) % 2**32
        index = min(java_hash, 2**32 - java_hash) % len(partitions)
        written = [each["partition"] for each in partitions if each["high_watermark"]]
        self.assertIn(index, written, f"{topic} holds nothing for {key}")
        return f"leader:{topic}-{index}"

    def group_coordinator(self, group: str) -> str:
        return self.coordinator("__consumer_offsets", group)

    def transaction_coordinator(self, transactional_id: str) -> str:
        return self.coordinator("__transaction_state", transactional_id)

    def kill_amid(self, target: str, feed: Callable[[], None]) -> None:
        """Calls `feed` before the kill, all through it and after it. The broker stays dead until `heal`."""
        feed()
        with ThreadPoolExecutor(1) as killer:
            kill = killer.submit(self.cluster.command, "fault", "kill", target)
            while wait([kill], POLL_S).not_done:
                feed()
        print(f"Killed {target}, broker {kill.result()['nodes']}", flush=True)
        feed()

    def heal(self) -> None:
        self.assertEqual(len(self.cluster.command("heal")["healed"]), 1)
        self.cluster.command("wait", "healthy")

    def assert_same_lines(self, found: list[str], expected: list[str]) -> None:
        """Names the first difference, since a full comparison of long lists takes minutes."""
        wrong = next((pair for pair in zip(found, expected, strict=False) if pair[0] != pair[1]), None)
        self.assertIsNone(wrong, "found, expected")
        self.assertEqual(len(found), len(expected))
