"""Real clients as two commands each: one writes its input's lines to partition 0, and one prints that partition."""

from pathlib import Path

from tools.scripts import maven
from tools.scripts.processes import Command
from tools.scripts.real_kafka import KRAFT_VERSION


class Kcat:
    def produce(self, bootstrap: str, topic: str) -> Command:
        return ["kcat", "-P", "-b", bootstrap, "-t", topic, "-p", "0", "-X", "enable.idempotence=true"]

    def consume(self, bootstrap: str, topic: str) -> Command:
        return ["kcat", "-C", "-b", bootstrap, "-t", topic, "-p", "0", "-X", "check.crcs=true", "-o", "beginning", "-e"]


class Java:
    def produce(self, bootstrap: str, topic: str) -> Command:
        return self.lines("produce", bootstrap, topic)

    def consume(self, bootstrap: str, topic: str) -> Command:
        return self.lines("consume", bootstrap, topic)

    def lines(self, *arguments: str) -> Command:
        jars = maven.class_path(f"org.apache.kafka:kafka-clients:{KRAFT_VERSION}", maven.SIMPLE_LOGGER)
        # A short run gains nothing from the optimising compiler, which would take a core from the cluster.
        options = ["-XX:TieredStopAtLevel=1", maven.LOG_WARNINGS]
        return ["java", *options, "-cp", jars, Path(__file__).with_name("Lines.java"), *arguments]
