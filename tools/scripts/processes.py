"""Child processes: running one to its end, and what a running one costs."""

import os
import shlex
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

Command = Sequence[str | Path]


class ToolError(Exception):
    """A failure whose message is all that the user needs."""


def run(command: Command, timeout_s: float = 600) -> str:
    """Gives the standard output of a command that must succeed."""
    shown = shlex.join(map(str, command))
    try:
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout_s, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ToolError(f"{shown}: {error}") from error
    if result.returncode != 0:
        raise ToolError(f"{shown} exited with {result.returncode}:\n{(result.stdout + result.stderr)[-4000:]}")
    return result.stdout


def cpu_seconds(pids: Sequence[int]) -> float:
    """User and system time so far. /proc counts in ticks of 10 ms, too coarse for an idle process."""
    # This is the id that clock_getcpuclockid(3), which Python lacks, gives on Linux.
    return sum(time.clock_gettime((~pid << 3) | 2) for pid in pids)


def jit_cpu_seconds(pids: Sequence[int]) -> float:
    """The part of `cpu_seconds` that went to a JVM's compiler threads."""
    ticks = 0
    for pid in pids:
        for thread in os.listdir(f"/proc/{pid}/task"):
            with suppress(FileNotFoundError, ProcessLookupError):  # The thread has just ended.
                name, _, fields = Path(f"/proc/{pid}/task/{thread}/stat").read_text().rpartition(")")
                if " CompilerThre" in name:
                    user, system = fields.split()[11:13]
                    ticks += int(user) + int(system)
    return ticks / os.sysconf("SC_CLK_TCK")


def resident_bytes(pids: Sequence[int]) -> int:
    """Processes of one program map the same files, so those pages count once."""

    def field(pid: int, name: str) -> int:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(f"{name}:"))

    own = sum(field(pid, "RssAnon") + field(pid, "RssShmem") for pid in pids)
    return own + max(field(pid, "RssFile") for pid in pids)
