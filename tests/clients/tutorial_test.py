"""The service of docs/testing.md under chaos. TUTORIAL_SEEDS sets how many seeds each test runs."""

import json
import os
import re
import subprocess
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.clients import installing

TUTORIAL = Path(__file__).parents[2] / "configs/tutorial"
SEEDS = range(1, 1 + int(os.environ.get("TUTORIAL_SEEDS", "4")))
RUNS_AT_ONCE = 4


class Tutorial(unittest.TestCase):
    def run_seeds(self, settings: str) -> list[dict]:
        """Gives each seed's audit, having checked it against what a consumer reads back."""
        python = installing.python_with(installing.CONFLUENT_KAFKA)
        script = f'"$0" orders.py {settings} | "$0" read_back.py'

        def run_seed(seed: int) -> dict:
            options = ["--topic", "orders:3", "--chaos", "--seed", str(seed), "--json"]
            command = [os.environ["UNDERSTUDY_PROGRAM"], "exec", *options, "--", "sh", "-c", script, python]
            began = time.monotonic()
            result = subprocess.run(command, cwd=TUTORIAL, capture_output=True, text=True, timeout=300, check=False)
            self.assertEqual(result.stdout.count("\n"), 2, result.stderr)
            read_back, report = result.stdout.splitlines()
            print(f"Seed {seed}: {read_back} in {time.monotonic() - began:.1f} s", flush=True)
            audit = json.loads(report)
            verdict = f"{audit['acknowledged']} confirmed, {audit['lost']} missing, {audit['duplicated']} repeated"
            self.assertEqual(verdict, read_back, result.stderr + report)
            self.assertEqual(audit["acknowledged"], 250, result.stderr)
            self.assertEqual(result.returncode, 1 if audit["lost"] else 0, result.stderr)
            self.assertGreaterEqual(len(audit["chaos"]["faults"]), 2, result.stderr)
            return audit

        with ThreadPoolExecutor(RUNS_AT_ONCE) as runs:
            return list(runs.map(run_seed, SEEDS))

    def test_careless_settings_lose_and_double_orders(self) -> None:
        for audit in self.run_seeds(""):
            advice = {(each["kind"], each["client_id"], each["setting"]) for each in audit["findings"]}
            expected = {
                ("lost", "order-service", "acks=all"),
                ("duplicated", "order-service", "enable.idempotence=true"),
            }
            self.assertEqual(advice, expected, audit)

    def test_the_commands_print_what_the_page_shows(self) -> None:
        def verdict(text: str) -> list[str]:
            """Timing decides how many records are lost, but not whether any are."""
            return re.findall(r"N records acknowledged.*|Fix .*", re.sub(r"[1-9]\d*", "N", text))

        def type_in(command: str) -> str:
            environment = os.environ | {"PATH": path}
            result = subprocess.run(
                ["bash", "-c", command], cwd=TUTORIAL, env=environment, capture_output=True, text=True, check=False
            )
            return result.stderr

        python = installing.python_with(installing.CONFLUENT_KAFKA)
        path = f"{python.parent}:{Path(os.environ['UNDERSTUDY_PROGRAM']).absolute().parent}:{os.environ['PATH']}"
        page = (TUTORIAL.parents[1] / "docs/testing.md").read_text().partition("\n## exec")[0]
        commands, shown = zip(*re.findall(r"^\$ (.*?)\n(.*?)^```", page, re.MULTILINE | re.DOTALL), strict=True)
        self.assertEqual(len(commands), 4)
        with ThreadPoolExecutor(RUNS_AT_ONCE) as runs:
            for expected, printed in zip(shown, runs.map(type_in, commands), strict=True):
                self.assertTrue(verdict(expected))
                self.assertLessEqual(set(verdict(expected)), set(verdict(printed)), printed)

    def test_fixed_settings_pass(self) -> None:
        for audit in self.run_seeds("acks=all enable.idempotence=true"):
            self.assertEqual(audit["findings"], [], audit)
