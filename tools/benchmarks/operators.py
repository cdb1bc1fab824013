"""Stopping and freezing one broker of each system, and learning when the system noticed."""

import json
import os
import re
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from http.client import HTTPConnection
from typing import Any

from tools.benchmarks.systems import act
from tools.scripts.clusters import READY_TIMEOUT_S, Cluster, Understudy
from tools.scripts.processes import ToolError
from tools.scripts.real_kafka import KraftKafka, RealKafka

KAFKA_STOP_TIMEOUT_S = 600
# Only its log says when a Kafka gave a broker up, and which KRaft node is the controller.
KAFKA_LOG_OPTIONS = [
    f"-Dorg.slf4j.simpleLogger.{option}"
    for option in (
        "showDateTime=true",
        "dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSSXXX",
        "log.org.apache.zookeeper.server.ZooKeeperServer=info",
        "log.org.apache.kafka.controller.QuorumController=info",
        "log.org.apache.kafka.controller.ReplicationControlManager=info",
    )
]


class Operator(ABC):
    """Make it before the cluster is launched."""

    def __init__(self, cluster: Cluster, topic: str) -> None:
        self.cluster = cluster
        self.topic = topic

    def controller(self) -> int:
        return int(act(self.cluster.bootstrap, self.topic, "controller")["records"])

    @abstractmethod
    def freeze(self, broker: int) -> None:
        """It falls silent, with its sockets open."""

    @abstractmethod
    def shut_down(self, broker: int) -> None:
        """Begins a controlled shutdown."""

    @abstractmethod
    def bring_back(self, broker: int) -> None:
        """Undoes either."""

    @abstractmethod
    def noticed(self, broker: int, since: float) -> float:
        """When the broker's session ended. Both times are those of `time.monotonic`."""


class UnderstudyOperator(Operator):
    cluster: Understudy

    @property
    def control(self) -> str:
        return self.cluster.control

    def call(self, method: str, path: str, body: object = None) -> Any:
        with closing(HTTPConnection(self.control.removeprefix("http://"), timeout=READY_TIMEOUT_S)) as server:
            server.request(method, path, None if body is None else json.dumps(body))
            answer = json.load(server.getresponse())
        if "error" in answer:
            raise ToolError(f"{method} {path}: {answer['error']}")
        return answer

    def freeze(self, broker: int) -> None:
        self.call("POST", "/v1/faults", {"kind": "pause", "target": f"broker:{broker}"})

    def shut_down(self, broker: int) -> None:
        self.call("POST", "/v1/faults", {"kind": "stop", "target": f"broker:{broker}"})

    def bring_back(self, broker: int) -> None:
        self.call("DELETE", "/v1/faults")

    def noticed(self, broker: int, since: float) -> float:
        # An answer with no events in it is quick, so it tells best when the cluster's clock began.
        began = float(-self.call("GET", "/v1/events?limit=0")["now_s"] + time.monotonic())
        events = self.call("GET", f"/v1/events?kind=session&node=broker:{broker}")["events"]
        return first_after(since, (began + event["time_s"] for event in events))


class ProcessesOperator(UnderstudyOperator):
    """A fault strikes only the node that is told of it, and a frozen node can tell nothing."""

    asked = 1

    @property
    def control(self) -> str:
        return str(self.cluster.nodes[f"broker:{self.asked}"]["control"])

    def send_signal(self, broker: int, number: signal.Signals) -> None:
        os.kill(self.cluster.nodes[f"broker:{broker}"]["pid"], number)

    def freeze(self, broker: int) -> None:
        self.send_signal(broker, signal.SIGSTOP)

    def shut_down(self, broker: int) -> None:
        self.asked = broker
        super().shut_down(broker)

    def bring_back(self, broker: int) -> None:
        self.asked = broker
        self.send_signal(broker, signal.SIGCONT)
        super().bring_back(broker)

    def noticed(self, broker: int, since: float) -> float:
        self.asked = broker % len(self.cluster.nodes) + 1
        wall_clock_lead = time.time() - time.monotonic()
        events = self.call("GET", f"/v1/events?kind=session&node=broker:{broker}")["events"]
        return first_after(since, (event["timestamp"] / 1000 - wall_clock_lead for event in events))


class KafkaOperator(Operator):
    cluster: RealKafka

    def __init__(self, cluster: RealKafka, topic: str) -> None:
        super().__init__(cluster, topic)
        cluster.java_options = KAFKA_LOG_OPTIONS
        self.stopping = False

    def logged(self, pattern: str) -> Iterator[tuple[float, re.Match[str]]]:
        """The lines of every server that match, each with its time."""
        wall_clock_lead = time.time() - time.monotonic()
        for log in self.cluster.directory.glob("*.log"):
            for line in log.read_text(errors="replace").splitlines():
                if match := re.search(pattern, line):
                    yield datetime.fromisoformat(line.split()[0]).timestamp() - wall_clock_lead, match

    def controller(self) -> int:
        if not isinstance(self.cluster, KraftKafka):
            return super().controller()
        # KRaft's metadata names a broker at random.
        claims = self.logged(r"id=(\d+)\] Becoming the active controller")
        return int(max(claims, key=lambda claim: claim[0])[1][1])

    def freeze(self, broker: int) -> None:
        self.cluster.broker_processes[broker].send_signal(signal.SIGSTOP)

    def shut_down(self, broker: int) -> None:
        self.stopping = True
        self.cluster.broker_processes[broker].terminate()

    def bring_back(self, broker: int) -> None:
        process = self.cluster.broker_processes[broker]
        if not self.stopping:
            process.send_signal(signal.SIGCONT)
            return
        self.stopping = False
        process.communicate(timeout=KAFKA_STOP_TIMEOUT_S)
        self.cluster.processes.remove(process)
        self.cluster.launch_broker(broker)

    def noticed(self, broker: int, since: float) -> float:
        return first_after(since, (at for at, _ in self.logged(rf"Expiring session|Fencing broker {broker}\b")))


def first_after(since: float, times: Iterator[float]) -> float:
    first = min((at for at in times if at > since), default=None)
    if first is None:
        raise ToolError("The leaders moved, but no session is known to have ended.")
    return first


def operator_for(cluster: Cluster, topic: str) -> Operator:
    if isinstance(cluster, RealKafka):
        return KafkaOperator(cluster, topic)
    assert isinstance(cluster, Understudy)
    return (ProcessesOperator if "--processes" in cluster.options else UnderstudyOperator)(cluster, topic)
