"""Kafka's own command-line tools, all in one JVM."""

import base64
import subprocess
import unittest

from tests.clients.installing import JAVA, PROGRAMS
from tools.scripts import maven
from tools.scripts.real_kafka import KRAFT_VERSION


class ToolsTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        artifacts = (f"org.apache.kafka:{artifact}:{KRAFT_VERSION}" for artifact in ("kafka_2.13", "kafka-tools"))
        class_path = f"{maven.class_path(maven.SIMPLE_LOGGER)}:{maven.class_path(*artifacts)}"
        command = [*JAVA, "-cp", class_path, PROGRAMS / "Tools.java"]
        cls.tools = cls.enterClassContext(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        )
        cls.addClassCleanup(cls.tools.kill)

    def kafka(self, tool: str, line: str, status: int = 0) -> str:
        request = f"org.apache.kafka.tools.{tool} --bootstrap-server {self.cluster.bootstrap} {line}"
        print(request, file=self.tools.stdin, flush=True)
        ended, output = self.tools.stdout.readline().split(" ")
        text = base64.b64decode(output).decode()
        self.assertEqual(int(ended), status, f"{tool} {line}\n{text}")
        return text
