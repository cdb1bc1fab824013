"""Apache Kafka from its Maven jars, as three brokers on loopback."""

import shutil
import subprocess
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path

from tools.scripts import maven
from tools.scripts.cache import cached_directory
from tools.scripts.clusters import BROKER_IDS, Cluster, Settings, free_ports
from tools.scripts.processes import Command, run

KRAFT_VERSION = "4.4.0"
ZOOKEEPER_MODE_VERSION = "3.9.1"

# The collector settings and heap sizes of Kafka's own start scripts.
COLLECTOR = ("-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35")
BROKER_HEAP = "1G"
ZOOKEEPER_HEAP = "512M"
# A compiler thread that ended would take the record of its CPU time with it.
LASTING_COMPILER_THREADS = "-XX:-UseDynamicNumberOfCompilerThreads"

# Kafka's defaults differ from understudy's in these.
COMMON_SETTINGS: Settings = {"default.replication.factor": 3, "min.insync.replicas": 2}


def write_properties(path: Path, settings: Settings) -> Path:
    path.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    return path


class RealKafka(Cluster):
    version: str
    java_options: Sequence[str] = ()

    def prepare(self) -> None:
        kafka = (f"org.apache.kafka:{artifact}:{self.version}" for artifact in ("kafka_2.13", "kafka-tools"))
        # Of two logging back ends, the one that comes first wins.
        self.class_path = f"{maven.class_path(maven.SIMPLE_LOGGER)}:{maven.class_path(*kafka)}"
        self.broker_processes: dict[int, subprocess.Popen[str]] = {}
        ports = free_ports(2 * len(BROKER_IDS))
        self.broker_addresses = {node: f"127.0.0.1:{ports.pop()}" for node in BROKER_IDS}
        self.metadata_addresses = {node: f"127.0.0.1:{ports.pop()}" for node in BROKER_IDS}
        self.bootstrap = ",".join(self.broker_addresses.values())
        for node in BROKER_IDS:
            settings = {"log.dirs": self.log_directory(node), **COMMON_SETTINGS, **self.node_settings(node)}
            write_properties(self.properties(node), settings | self.settings)

    def launch(self) -> None:
        for node in BROKER_IDS:
            self.launch_broker(node)

    def launch_broker(self, node: int) -> None:
        self.spawn(f"broker-{node}", self.java(BROKER_HEAP, "kafka.Kafka", self.properties(node)))
        self.broker_processes[node] = self.processes[-1]

    @abstractmethod
    def node_settings(self, node: int) -> Settings:
        """Who the node is, where it listens, and where it finds the metadata."""

    def properties(self, node: int) -> Path:
        return self.directory / f"broker-{node}.properties"

    def log_directory(self, node: int) -> Path:
        return self.directory / f"broker-{node}"

    @property
    def clients_jar(self) -> Path:
        folders = (Path(entry).parent for entry in self.class_path.split(":"))
        return next(jar for folder in folders for jar in folder.glob(f"kafka-clients-{self.version}.jar"))

    def java(self, heap: str, *arguments: str | Path) -> Command:
        return [
            *("java", f"-Xms{heap}", f"-Xmx{heap}", *COLLECTOR, LASTING_COMPILER_THREADS, *self.java_options),
            *(f"-Djava.io.tmpdir={self.directory}", maven.LOG_WARNINGS, "-cp", self.class_path, *arguments),
        ]


class KraftKafka(RealKafka):
    """Three nodes that are each a broker and a controller."""

    version = KRAFT_VERSION

    def prepare(self) -> None:
        super().prepare()
        formatted = cached_directory(f"kafka-{self.version}-formatted", self.format)
        shutil.copytree(formatted, self.directory, dirs_exist_ok=True)

    def format(self, destination: Path) -> None:
        """A formatted directory holds no address, so one set serves every cluster and saves three JVM starts."""
        for node in BROKER_IDS:
            arguments: Command = ["format", "--cluster-id", "dW5kZXJzdHVkeS1wZWVyIQ", "--config", self.properties(node)]
            run(self.java(BROKER_HEAP, "kafka.tools.StorageTool", *arguments))
            shutil.move(self.log_directory(node), destination)

    def node_settings(self, node: int) -> Settings:
        return {
            "node.id": node,
            "process.roles": "broker,controller",
            "listeners": f"PLAINTEXT://{self.broker_addresses[node]},CONTROLLER://{self.metadata_addresses[node]}",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(f"{voter}@{at}" for voter, at in self.metadata_addresses.items()),
        }


class ZooKeeperKafka(RealKafka):
    """Three brokers and one ZooKeeper server."""

    version = ZOOKEEPER_MODE_VERSION

    @property
    def zookeeper(self) -> str:
        return self.metadata_addresses[BROKER_IDS[0]]

    def launch(self) -> None:
        host, port = self.zookeeper.split(":")
        settings = {
            "dataDir": self.directory / "zookeeper",
            "clientPortAddress": host,
            "clientPort": port,
            "admin.enableServer": "false",
            # Sessions expire on a tick, and last from two ticks up.
            "tickTime": 250,
            "maxSessionTimeout": 60000,
        }
        properties = write_properties(self.directory / "zookeeper.properties", settings)
        self.spawn(
            "zookeeper", self.java(ZOOKEEPER_HEAP, "org.apache.zookeeper.server.ZooKeeperServerMain", properties)
        )
        super().launch()

    def node_settings(self, node: int) -> Settings:
        return {
            "broker.id": node,
            "listeners": f"PLAINTEXT://{self.broker_addresses[node]}",
            "zookeeper.connect": self.zookeeper,
        }
