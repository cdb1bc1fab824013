"""Three-broker clusters on loopback, for benchmarks and tests: what all have in common, and understudy's own."""

import json
import os
import select
import shutil
import socket
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from tools.scripts.processes import Command, ToolError, run

BROKER_IDS = (1, 2, 3)
READY_TIMEOUT_S = 120
STOP_TIMEOUT_S = 60

Settings = Mapping[str, object]


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


class Cluster(ABC):
    """A context manager that owns a temporary directory and some processes.

    Entering does all the preparation, so that `launch` can be timed by itself.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = dict(settings or {})
        self.bootstrap = ""
        self.processes: list[subprocess.Popen[str]] = []

    def __enter__(self) -> Self:
        self.directory = Path(tempfile.mkdtemp(prefix="understudy-"))
        # A killed server cannot remove its temporary files, and KAFKA_ variables would change its settings.
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("KAFKA_")}
        self.environment["TMPDIR"] = str(self.directory)
        try:
            self.prepare()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        # A killed ephemeral cluster is removing its own files at the same time.
        shutil.rmtree(self.directory, ignore_errors=True)

    def prepare(self) -> None:  # noqa: B027  # Most clusters have nothing to prepare.
        """Writes what the processes need before they start."""

    @abstractmethod
    def launch(self) -> None:
        """Starts the processes and returns once `bootstrap` is known, which may be before the brokers answer."""

    @property
    def pids(self) -> list[int]:
        """Raises if a process has died."""
        if any(process.poll() is not None for process in self.processes):
            raise ToolError(f"A server has exited.\n{self.log_tails()}")
        return [process.pid for process in self.processes]

    def stop(self) -> None:
        """Stops cleanly, the newest process first, keeping the data for another `launch`."""
        while self.processes:
            self.processes[-1].terminate()
            self.processes[-1].communicate(timeout=STOP_TIMEOUT_S)
            self.processes.pop()

    def kill(self) -> None:
        for process in self.processes:
            process.kill()
        for process in self.processes:
            process.communicate()
        self.processes.clear()

    def log_tails(self) -> str:
        logs = sorted(self.directory.glob("*.log"))
        return "\n".join(f"--- {log.name}\n{log.read_text(errors='replace')[-4000:]}" for log in logs)

    def spawn(self, name: str, command: Command, *, announces: bool = False) -> str:
        """Starts a process. If it `announces` itself with a line on standard output, waits for that and gives it."""
        with (self.directory / f"{name}.log").open("a") as log:
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE if announces else log,
                stderr=log,
                text=True,
                env=self.environment,
            )
        self.processes.append(process)
        if process.stdout is None:
            return ""
        readable, _, _ = select.select([process.stdout], [], [], READY_TIMEOUT_S)
        line = process.stdout.readline().strip() if readable else ""
        if not line:
            raise ToolError(f"{name} did not start.\n{self.log_tails()}")
        return line


class Understudy(Cluster):
    def __init__(
        self, binary: Path, settings: Settings | None = None, *, ephemeral: bool = False, options: Command = ()
    ) -> None:
        super().__init__(settings)
        self.options = options
        self.binary = binary
        self.ephemeral = ephemeral
        self.control = ""
        self.zookeeper = ""
        self.ready: dict[str, Any] = {}
        self.wrapper: Command = ()  # Goes before the program, as `prlimit` would.
        self.nodes: dict[str, Any] = {}  # With --processes, each one's `pid` and `control`, by its name.

    @property
    def pids(self) -> list[int]:
        return [*super().pids, *(node["pid"] for node in self.nodes.values())]

    def launch(self) -> None:
        storage = ["--ephemeral"] if self.ephemeral else ["--data", str(self.directory / "data")]
        settings = [word for name, value in self.settings.items() for word in ("--set", f"{name}={value}")]
        command: Command = [self.binary, "up", "--port", "0", "--json", "--exit-on-stdin-close", *storage, *settings]
        self.ready = ready = json.loads(
            self.spawn("understudy", [*self.wrapper, *command, *self.options], announces=True)
        )
        self.bootstrap, self.control = ready["bootstrap"], ready["control"]
        self.zookeeper = ready.get("zookeeper", "")
        self.nodes = {node["node"]: node for node in ready.get("nodes", ())}

    def stop(self) -> None:
        (process,) = self.processes
        super().stop()
        if process.returncode != 0:
            raise ToolError(f"understudy exited with {process.returncode}.\n{self.log_tails()}")

    def command(self, *arguments: str) -> Any:
        """Runs a command, such as `fault kill controller`, against this cluster and gives its JSON."""
        token = ["--token", Path(self.ready["token_file"]).read_text().strip()] if "token_file" in self.ready else []
        return json.loads(run([self.binary, *arguments, "--control", self.control, *token, "--json"]))
