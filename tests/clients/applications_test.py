"""Kafka Streams and Kafka Connect, unchanged, while brokers die."""

import itertools
import json
import random
from collections import Counter
from http.client import HTTPConnection
from typing import Any

from tests.clients import installing
from tests.clients.driving import PARTITIONS, PATIENCE_S, ClientTest, whole_lines
from tools.scripts.clusters import free_ports

APPLICATION = "word-count"
WORDS = [f"word{number}" for number in range(20)]


class Streams(ClientTest):
    def test_word_count(self) -> None:
        scratch, bootstrap = self.cluster.directory, self.cluster.bootstrap
        self.random = random.Random(1)
        self.counts: Counter[str] = Counter()
        self.create_topic("lines")
        self.create_topic("counts")
        client = installing.java_client("classic", scratch)
        word_count = [*installing.java_program("WordCount", "kafka-streams", scratch), bootstrap, APPLICATION]
        streams = self.start("streams", [*word_count, scratch / "state"])
        self.writer = self.start("writer", [*client, "write", bootstrap, "lines", ""])
        self.reader = self.start("reader", [*client, "read", bootstrap, "counts", "audit"])
        self.feed()
        self.expect_exact_counts()

        for target in (
            self.group_coordinator(APPLICATION),
            self.transaction_coordinator(self.transactional_id()),
            f"leader:{APPLICATION}-counts-changelog-0",
            "controller",
        ):
            self.feed_until_counts_move()
            self.kill_amid(target, self.feed)
            self.expect_exact_counts()
            self.heal()

        # An instance with no local state has to rebuild the counts from the changelog.
        self.finish(streams)
        streams = self.start("successor", [*word_count, scratch / "empty-state"])
        self.feed()
        self.expect_exact_counts()
        self.finish(streams)
        self.finish(self.reader)
        self.expect_exact_counts()

    def transactional_id(self) -> str:
        (process,) = (self.cluster.directory / "state").glob("*/kafka-streams-process-metadata")
        return f"{APPLICATION}-{json.loads(process.read_text())['processId']}-1"

    def feed(self) -> None:
        for partition in range(PARTITIONS):
            words = self.random.choices(WORDS, k=5)
            self.counts.update(words)
            self.writer.tell(f"{partition} {' '.join(words)}")

    def feed_until_counts_move(self) -> None:
        """Leaves words at every stage of the topology, for the kill that follows."""
        before = len(self.reader.lines())

        def moved() -> bool:
            self.feed()
            return len(self.reader.lines()) > before

        self.wait_until("a count moved", moved)

    def expect_exact_counts(self) -> None:
        """Each word's count goes 1, 2, 3 and so on, up to the number of times that it was written."""
        self.wait_for_lines(self.reader, self.counts.total())
        steps = sorted((line.split(" ", 1)[1] for line in self.reader.lines()), key=lambda step: step.split()[0])
        expected = [f"{word} {count + 1}" for word in sorted(self.counts) for count in range(self.counts[word])]
        self.assert_same_lines(steps, expected)


class Connect(ClientTest):
    def test_file_source_and_sink(self) -> None:
        self.source, self.sink = self.cluster.directory / "source.txt", self.cluster.directory / "sink.txt"
        self.source.touch()
        self.sink.touch()
        self.numbers = itertools.count()
        self.start_worker()
        connectors = {
            "source": {"connector.class": "FileStreamSource", "file": str(self.source), "topic": "lines"},
            "sink": {"connector.class": "FileStreamSink", "file": str(self.sink), "topics": "lines"},
        }
        for name, config in connectors.items():
            self.wait_until(f"the {name} was accepted", lambda n=name, c=config: self.rest("PUT", f"{n}/config", c))
        self.feed()
        self.expect_exact_copy()

        for target in ("leader:lines-0", self.group_coordinator("workers"), "leader:connect-configs-0"):
            self.kill_amid(target, self.feed)
            self.expect_exact_copy()
            self.heal()

        for name in connectors:
            self.assertEqual([task["state"] for task in self.rest("GET", f"{name}/status")["tasks"]], ["RUNNING"])
        (stored,) = self.rest("GET", "source/offsets")["offsets"]
        self.assertEqual(stored["offset"], {"position": self.source.stat().st_size})

    def start_worker(self) -> None:
        (self.port,) = free_ports(1)
        settings = {
            "bootstrap.servers": self.cluster.bootstrap,
            "listeners": f"http://127.0.0.1:{self.port}",
            "group.id": "workers",
            "config.storage.topic": "connect-configs",
            "offset.storage.topic": "connect-offsets",
            "status.storage.topic": "connect-status",
            "key.converter": "org.apache.kafka.connect.storage.StringConverter",
            "value.converter": "org.apache.kafka.connect.storage.StringConverter",
            "exactly.once.source.support": "enabled",
            "consumer.isolation.level": "read_committed",
            "offset.flush.interval.ms": 200,
            "plugin.discovery": "service_load",
        }
        properties = self.cluster.directory / "worker.properties"
        properties.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
        self.start("worker", [*installing.connect_worker(), properties])

    def rest(self, method: str, path: str, body: object = None) -> Any:
        """Gives nothing while the worker is starting or rebalancing."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)
        try:
            content = json.dumps(body) if body else None
            connection.request(method, f"/connectors/{path}", content, {"Content-Type": "application/json"})
            response = connection.getresponse()
            answer = response.read()
        except ConnectionRefusedError:
            return None
        finally:
            connection.close()
        if response.status in (404, 409, 503):
            return None
        self.assertIn(response.status, (200, 201), answer)
        return json.loads(answer)

    def feed(self) -> None:
        with self.source.open("a") as source:
            source.writelines(f"line {number}\n" for number in itertools.islice(self.numbers, 100))

    def expect_exact_copy(self) -> None:
        expected = whole_lines(self.source)
        self.wait_until("the sink caught up", lambda: len(whole_lines(self.sink)) >= len(expected))
        self.assert_same_lines(whole_lines(self.sink), expected)
