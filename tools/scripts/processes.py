"""Child processes: running one to its end, and what a running one costs."""

import shlex
import subprocess
import time
from collections.abc import Sequence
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


def resident_bytes(pids: Sequence[int]) -> int:
    """Processes of one program map the same files, so those pages count once."""

    def field(pid: int, name: str) -> int:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(f"{name}:"))

    own = sum(field(pid, "RssAnon") + field(pid, "RssShmem") for pid in pids)
    return own + max(field(pid, "RssFile") for pid in pids)
