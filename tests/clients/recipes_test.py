"""Runs the recipes in docs/recipes/ as a user would, with the program on PATH."""

import os
import shutil
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

from tests.clients import installing
from tools.scripts import maven
from tools.scripts.processes import Command, run
from tools.scripts.real_kafka import KRAFT_VERSION

RECIPES = Path(__file__).parents[2] / "docs/recipes"
JUNIT = "org.junit.platform:junit-platform-console-standalone:6.1.3"
PATIENCE_S = 30


class Recipes(unittest.TestCase):
    def setUp(self) -> None:
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def run_recipe(self, command: Command) -> str:
        """Also checks that its cluster goes away, by the directory that it removes when it stops."""
        temporary = self.scratch / "tmp"
        temporary.mkdir()
        path = f"{Path(os.environ['UNDERSTUDY_PROGRAM']).absolute().parent}:{os.environ['PATH']}"
        with mock.patch.dict(os.environ, PATH=path, TMPDIR=str(temporary)):
            output = run(command)
        deadline = time.monotonic() + PATIENCE_S
        while list(temporary.glob("understudy*")):
            self.assertLess(time.monotonic(), deadline, "the cluster outlived its tests")
            time.sleep(0.01)
        return output

    def test_pytest(self) -> None:
        python = installing.python_with(installing.AIOKAFKA, installing.PYTEST)
        pytest = [python, "-B", "-m", "pytest", "-p", "no:cacheprovider"]
        self.assertIn("2 passed", self.run_recipe([*pytest, RECIPES / "pytest"]))

    def test_junit(self) -> None:
        jars = f"{installing.kafka_jars(KRAFT_VERSION, 'kafka-clients')}:{maven.class_path(JUNIT)}:{self.scratch}"
        sources = (RECIPES / "junit").glob("*.java")
        run(["javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", jars, "-d", self.scratch, *sources])
        launcher = [*installing.JAVA, "-cp", jars, "org.junit.platform.console.ConsoleLauncher", "execute"]
        self.run_recipe([*launcher, "--select-class", "OrdersTest", "--reports-dir", self.scratch])
        suite = ElementTree.parse(self.scratch / "TEST-junit-jupiter.xml").getroot()
        self.assertEqual((suite.get("tests"), suite.get("failures"), suite.get("errors")), ("2", "0", "0"))

    def test_go(self) -> None:
        module = shutil.copytree(RECIPES / "go", self.scratch / "orders")
        for name in ("go.mod", "go.sum"):
            shutil.copy(installing.PROGRAMS / "go" / name, module)
        output = self.run_recipe([*installing.go(), "test", "-C", module, "-count=1", "-v"])
        self.assertEqual(output.count("--- PASS"), 2, output)
