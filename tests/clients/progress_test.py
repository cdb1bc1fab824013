"""Long work shows its progress on a terminal, and nowhere else."""

import os
import pty
import select
import subprocess
import unittest
from pathlib import Path

from tools.scripts.clusters import Understudy

PROGRAM = Path(os.environ["UNDERSTUDY_PROGRAM"])
SCENARIOS = Path(__file__).parents[2] / "configs/scenarios"
PATIENCE_S = 120


class Progress(unittest.TestCase):
    def start_and_see(self, expected: str, *arguments: str | Path) -> subprocess.Popen[bytes]:
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        process = self.enterContext(subprocess.Popen([PROGRAM, *arguments], stdout=terminal, stderr=terminal))
        self.addCleanup(process.kill)
        os.close(terminal)
        shown = b""
        while expected.encode() not in shown:
            self.assertTrue(select.select([screen], [], [], PATIENCE_S)[0], shown)
            shown += os.read(screen, 4096)
        return process

    def test_seeds_are_counted(self) -> None:
        self.start_and_see("of 100000 seeds run, 0 failed", "simulate", "--seeds", "100000", "--jobs", "1")
        self.start_and_see(" of 100000", "scenario", SCENARIOS, "--seeds", "100000")

    def test_wait_says_what_it_waits_for(self) -> None:
        cluster = self.enterContext(Understudy(PROGRAM, ephemeral=True))
        cluster.launch()
        wait = ["wait", "leader", "orders-0", "--control", cluster.control, "--timeout"]
        piped = subprocess.run([PROGRAM, *wait, "2s"], capture_output=True, text=True, check=False)
        self.assertEqual((piped.returncode, piped.stderr.count("\n"), piped.stderr.count("\r")), (1, 1, 0))
        self.assertEqual(self.start_and_see("(waited 2s)", *wait, "2s").wait(PATIENCE_S), 1)

        waiting = self.start_and_see("Waiting: there is no", *wait, "5m")
        cluster.command("topics", "--create", "--topic", "orders")
        self.assertEqual(waiting.wait(PATIENCE_S), 0)
