"""Kafka's own kafka-topics, kafka-configs and kafka-log-dirs, unchanged."""

import json
import os
import unittest
from pathlib import Path

from tools.scripts import maven
from tools.scripts.clusters import Understudy
from tools.scripts.processes import run
from tools.scripts.real_kafka import KRAFT_VERSION


class KafkaTools(unittest.TestCase):
    def setUp(self) -> None:
        self.cluster = self.enterContext(Understudy(Path(os.environ["UNDERSTUDY_PROGRAM"]), ephemeral=True))
        self.cluster.launch()
        artifacts = (f"org.apache.kafka:{artifact}:{KRAFT_VERSION}" for artifact in ("kafka_2.13", "kafka-tools"))
        self.class_path = f"{maven.class_path(maven.SIMPLE_LOGGER)}:{maven.class_path(*artifacts)}"

    def kafka(self, tool: str, line: str) -> str:
        java = ["java", "-XX:TieredStopAtLevel=1", maven.LOG_WARNINGS, "-cp", self.class_path]
        arguments = ["--bootstrap-server", self.cluster.bootstrap, *line.split()]
        return run([*java, f"org.apache.kafka.tools.{tool}", *arguments])

    def ours(self, command: str, line: str) -> str:
        return run([self.cluster.binary, command, "--control", self.cluster.control, *line.split()])

    def test_topics(self) -> None:
        self.kafka("TopicCommand", "--create --topic orders --partitions 2 --config retention.ms=60000")
        self.kafka("TopicCommand", "--alter --topic orders --partitions 5")
        # A limit below the partition count makes the tool follow the cursor.
        described = self.kafka("TopicCommand", "--describe --partition-size-limit-per-response 2")
        self.assertIn("PartitionCount: 5\t", described)
        self.assertEqual(described, self.ours("topics", "--describe"))

        self.ours("produce", "--topic orders --partition 4 --count 10")
        brokers = json.loads(self.kafka("LogDirsCommand", "--describe").splitlines()[-1])["brokers"]
        self.assertEqual(len(brokers), 3)
        for broker in brokers:
            written = {each["partition"]: each["size"] > 0 for each in broker["logDirs"][0]["partitions"]}
            self.assertEqual(written, {f"orders-{index}": index == 4 for index in range(5)})

        self.kafka("TopicCommand", "--delete --topic orders")
        self.assertEqual(self.kafka("TopicCommand", "--list").strip(), "")

    def test_configs(self) -> None:
        self.ours("topics", "--create --topic orders")
        for entity, settings in {
            "--entity-type brokers --entity-default": "message.max.bytes=7000,log.retention.ms=5",
            "--broker 2": "message.max.bytes=5000",
            "--topic orders": "cleanup.policy=[compact,delete]",
            "--group readers": "consumer.session.timeout.ms=50000",
        }.items():
            with self.subTest(entity):
                alter = f"--alter {entity} --add-config {settings}"
                self.assertEqual(self.kafka("ConfigCommand", alter), self.ours("configs", alter))
                described = self.kafka("ConfigCommand", f"--describe {entity}")
                self.assertIn(f"  {settings.split('=')[0]}=", described)
                self.assertEqual(described, self.ours("configs", f"--describe {entity}"))
        everything = "--describe --broker 2 --all"
        self.assertEqual(self.kafka("ConfigCommand", everything), self.ours("configs", everything))
