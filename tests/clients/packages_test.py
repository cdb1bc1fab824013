"""The manual's commands, as typed, with the program from each package, outside the checkout."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from tools.scripts.processes import run

ROOT = Path(__file__).parents[2]
RUNTIMES = re.compile(r"lib(c|m|pthread|gcc_s|stdc\+\+)\.so")


def shell_blocks(page: str) -> list[str]:
    return re.findall(r"^```sh\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


class Packages(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        unpacked = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        deb, tarball = run([ROOT / "tools/package", unpacked]).splitlines()[-2:]
        run(["dpkg-deb", "--extract", deb, unpacked / "deb"])
        run(["tar", "-C", unpacked, "-xzf", tarball])
        cls.from_deb = unpacked / "deb/usr/bin"
        (cls.from_tarball,) = unpacked.glob("understudy-*/bin")

    def type_in(self, programs: Path, commands: str) -> str:
        """Namespaces give the commands the default ports, and end whatever they leave running."""
        with tempfile.TemporaryDirectory() as home:
            (Path(home) / "build").symlink_to(programs)
            alone = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
            result = subprocess.run(
                [*alone, "bash", "-euc", f"ip link set lo up\n{commands}"],
                cwd=home,
                env=os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"},
                capture_output=True,
                text=True,
                timeout=120,
                check=False,
            )
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def test_each_package_survives_the_readmes_leader_kill(self) -> None:
        commands = shell_blocks("README.md")[1].replace("--max-messages 100", "--max-messages 100 >records")
        for programs in (self.from_deb, self.from_tarball):
            with self.subTest(programs):
                output = self.type_in(programs, f"understudy up --detach\n{commands}sort -u records | wc -l")
                self.assertEqual(output.splitlines()[-1], "100")

    def test_local_development(self) -> None:
        self.assertIn("orders-2", self.type_in(self.from_tarball, "".join(shell_blocks("docs/local.md"))))

    def test_faults(self) -> None:
        self.assertRegex(self.type_in(self.from_tarball, shell_blocks("docs/faults.md")[0]), r"1 +in force +3 +error")

    def test_the_manuals_links_hold(self) -> None:
        pages = [*(self.from_tarball.parent / "share/doc/understudy").rglob("*.md")]
        links = [page.parent / path for page in pages for path in re.findall(r"\]\(([^#:)]+)[#)]", page.read_text())]
        self.assertTrue(links)
        self.assertEqual([link for link in links if not link.exists()], [])

    def test_the_tarball_brings_its_libraries(self) -> None:
        found = re.findall(r"(\S+) => (\S+)", run(["ldd", self.from_tarball / "understudy"]))
        outside = [name for name, path in found if not path.startswith(str(self.from_tarball))]
        self.assertLess(len(outside), len(found))
        self.assertEqual([name for name in outside if not RUNTIMES.match(name)], [])
