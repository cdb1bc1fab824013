"""Hosts that are network namespaces of this machine. They reach each other and a hub, and nothing else."""

import re
import signal
import subprocess
from collections.abc import Iterable
from pathlib import Path

from tests.clients.installing import DEBIAN_ZOOKEEPER
from tools.scripts.clusters import STOP_TIMEOUT_S, Cluster
from tools.scripts.processes import Command, run
from tools.scripts.real_kafka import write_properties

HUB = 254  # Where the clients run. No cut affects it.
HOSTS = (1, 2, 3, 4, 5)
ENSEMBLE = HOSTS[:3]


def address(host: int) -> str:
    return f"10.0.0.{host}"


class Hosts(Cluster):
    """Each host runs `understudy node` with the files that `understudy init` wrote for it."""

    def __init__(self, binary: Path, *, with_zookeeper: bool) -> None:
        super().__init__()
        self.binary = binary
        self.with_zookeeper = with_zookeeper
        self.bootstrap = ",".join(f"{address(host)}:9092" for host in HOSTS)
        self.holders: dict[int, int] = {}
        self.nodes: dict[int, subprocess.Popen[str]] = {}

    def on(self, host: int, *command: str | Path) -> Command:
        return ["nsenter", "--target", str(self.holders[host]), "--user", "--net", "--preserve-credentials", *command]

    def command_on(self, host: int, *arguments: str) -> Command:
        return self.on(host, self.binary, *arguments, "--token", self.token)

    def prepare(self) -> None:
        self.hold(HUB, ["unshare", "--user", "--map-root-user", "--net"], "ip link add eth0 type bridge")
        for host in HOSTS:
            self.hold(host, self.on(HUB, "unshare", "--net"), f"ip link add eth0 type veth peer v{host} netns $HUB")
            run(self.on(HUB, "ip", "link", "set", f"v{host}", "master", "eth0", "up"))
        init = ["init", "--hosts", ",".join(map(address, HOSTS)), "--out", self.directory / "hosts", "--data", "data"]
        if self.with_zookeeper:
            init += ["--zookeeper", ",".join(f"{address(host)}:2181" for host in ENSEMBLE) + "/teams/orders"]
        run([self.binary, *init])
        self.token = (self.directory / "hosts" / address(HOSTS[0]) / "control.token").read_text().strip()

    def hold(self, host: int, unshare: Command, plug_in: str) -> None:
        """A namespace lasts as long as a process in it."""
        steps = f"HUB={self.holders.get(HUB)}; {plug_in}; ip address add {address(host)}/24 dev eth0"
        steps += "; ip link set eth0 up; ip link set lo up; echo ready; exec cat"
        self.spawn("network", [*unshare, "sh", "-ec", steps], announces=True)
        self.holders[host] = self.processes[-1].pid

    def launch(self) -> None:
        """The nodes start before the store that they need, and in reverse."""
        for host in reversed(HOSTS):
            self.start(host)
        for host in ENSEMBLE if self.with_zookeeper else ():
            self.start_zookeeper(host)

    def start(self, host: int) -> None:
        config = self.directory / "hosts" / address(host) / "node.properties"
        self.spawn(f"node-{host}", self.on(host, self.binary, "node", "--config", config, "--exit-on-stdin-close"))
        self.nodes[host] = self.processes[-1]

    def start_zookeeper(self, host: int) -> None:
        data = self.directory / f"zookeeper-{host}"
        data.mkdir()
        (data / "myid").write_text(str(host))
        settings = {f"server.{each}": f"{address(each)}:2888:3888" for each in ENSEMBLE}
        settings |= {"dataDir": data, "clientPort": 2181, "admin.enableServer": "false"}
        settings |= {"tickTime": 500, "initLimit": 20, "syncLimit": 6}
        server = [*DEBIAN_ZOOKEEPER, "org.apache.zookeeper.server.quorum.QuorumPeerMain"]
        self.spawn(f"zookeeper-{host}", self.on(host, *server, write_properties(data / "zoo.cfg", settings)))

    def end(self, host: int, how: signal.Signals) -> int:
        self.nodes[host].send_signal(how)
        return self.nodes[host].wait(STOP_TIMEOUT_S)

    def deafen(self, hosts: Iterable[int], to: Iterable[int]) -> None:
        senders = f"ip saddr {{ {', '.join(map(address, to))} }}"
        drop = f"{senders} tcp flags == syn counter drop; {senders} drop"
        rules = f"table ip cut {{ chain input {{ type filter hook input priority 0; {drop}; }}; }}"
        for host in hosts:
            run(self.on(host, "nft", rules))

    def calls_dropped(self, host: int) -> int:
        """How many times others have tried to connect to a host that is deaf to them."""
        return sum(map(int, re.findall(r"packets (\d+)", run(self.on(host, "nft", "list ruleset")))))

    def narrow(self, host: int, megabits: int) -> None:
        """Limits what the host can receive in a second."""
        limit = ["tbf", "rate", f"{megabits}mbit", "burst", "64k", "latency", "20ms"]
        run(self.on(HUB, "tc", "qdisc", "add", "dev", f"v{host}", "root", *limit))

    def mend(self) -> None:
        for host in HOSTS:
            run(self.on(host, "nft", "flush ruleset"))
