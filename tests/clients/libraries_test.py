"""Each client library produces, consumes in a group and runs transactions while brokers die."""

import itertools

from tests.clients import installing
from tests.clients.driving import PARTITIONS, ClientTest, Program
from tools.scripts.processes import Command

TOPIC = "orders"
GROUP = "billing"
TRANSACTIONAL_ID = "checkout"
RECORDS_PER_FEED = 30


def by_partition(lines: list[str]) -> list[str]:
    return sorted(lines, key=lambda line: line.split()[0])


class Libraries(ClientTest):
    def test_java_classic(self) -> None:
        self.exercise(installing.java_client("classic", self.cluster.directory))

    def test_java_consumer_protocol(self) -> None:
        self.exercise(installing.java_client("consumer", self.cluster.directory))

    def test_franz_go(self) -> None:
        self.exercise(installing.go_client("franz-go", self.cluster.directory))

    def test_sarama(self) -> None:
        self.exercise(installing.go_client("sarama", self.cluster.directory))

    def test_aiokafka(self) -> None:
        self.exercise(installing.aiokafka_client())

    def exercise(self, client: Command) -> None:
        self.numbers = itertools.count()
        self.expected: list[str] = []
        self.create_topic(TOPIC)
        read = [*client, "read", self.cluster.bootstrap, TOPIC, GROUP]
        write = [*client, "write", self.cluster.bootstrap, TOPIC]
        reader = self.start("reader", read)
        writer = self.start("writer", [*write, ""])
        self.produce_through_kills(writer, reader)
        self.transact_through_kills(self.start("transactor", [*write, TRANSACTIONAL_ID]), reader)
        self.finish(reader)
        self.expect_all_read(reader)

        # The next member starts where the last one stopped, though the coordinator that took its offsets is dead.
        self.expected.clear()
        self.kill_amid(self.group_coordinator(GROUP), lambda: self.feed(writer, "late"))
        self.order(writer, "flush")
        successor = self.start("successor", read)
        self.expect_all_read(successor)
        self.finish(successor)
        self.expect_all_read(successor)

    def produce_through_kills(self, writer: Program, reader: Program) -> None:
        self.feed(writer, "first")
        self.expect_all_read(reader)
        for target in (f"leader:{TOPIC}-0", self.group_coordinator(GROUP)):
            self.kill_amid(target, lambda: self.feed(writer, "plain"))
            self.order(writer, "flush")
            self.expect_all_read(reader)
            self.heal()

    def transact_through_kills(self, writer: Program, reader: Program) -> None:
        for ending, victim in itertools.product(("abort", "commit"), ("coordinator", "leader")):
            self.order(writer, "begin")
            # The flush puts the transaction's first records in the log, so the kill finds it open.
            self.feed(writer, ending)
            self.order(writer, "flush")
            target = self.transaction_coordinator(TRANSACTIONAL_ID) if victim == "coordinator" else f"leader:{TOPIC}-0"
            self.kill_amid(target, lambda label=ending: self.feed(writer, label))
            self.order(writer, "flush")
            self.order(writer, ending)
            self.expect_all_read(reader)
            self.heal()

    def feed(self, writer: Program, label: str) -> None:
        numbers = itertools.islice(self.numbers, RECORDS_PER_FEED)
        records = [f"{number % PARTITIONS} {label}-{number}" for number in numbers]
        writer.tell(*records)
        if label != "abort":
            self.expected += records

    def expect_all_read(self, reader: Program) -> None:
        self.wait_for_lines(reader, len(self.expected))
        self.assert_same_lines(by_partition(reader.lines()), by_partition(self.expected))


class LibrariesInKraftMode(Libraries):
    options = ("--mode", "kraft", "--combined")
