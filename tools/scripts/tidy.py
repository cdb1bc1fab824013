"""Runs clang-tidy on the C++ files that have not passed it as they now are: tidy BUILD-DIRECTORY PATH...

clang-tidy spends nearly all its time on library headers. So folders with the same flags are checked together, as one
translation unit, and those whose private names clash with an earlier folder's go on to another unit.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tools.scripts.cache import cache_root
from tools.scripts.processes import run

ROOT = Path(__file__).resolve().parents[2]
CONFIG = ROOT / ".clang-tidy"
CLANG_TIDY = "clang-tidy-19"
PASSED = cache_root() / "clang-tidy"
PARSE_ONLY = "--checks=-*,misc-unused-alias-decls"  # clang-tidy insists on one check.
COMPILE_ERROR = re.compile(r"^(/[^:\n]+):\d+:\d+: error: .*\[clang-diagnostic-", re.MULTILINE)


@dataclass(frozen=True)
class Source:
    paths: tuple[Path, ...]  # The files that the build compiles as one.
    flags: tuple[str, ...]
    stamp: Path  # Exists if they have passed with these flags and the headers that they now read.


@cache
def content_hash(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def files_read(build: Path) -> dict[str, list[Path]]:
    """What the compiler read to make each object file."""
    entries = (entry.splitlines() for entry in run(["ninja", "-C", build, "-t", "deps"]).split("\n\n") if entry.strip())
    return {title.split(":")[0]: [build / line.strip() for line in lines] for title, *lines in entries}


def find_sources(build: Path, under: Sequence[Path]) -> list[Source]:
    tool = run([CLANG_TIDY, "--version"]).splitlines()[0].encode() + content_hash(CONFIG) + content_hash(Path(__file__))
    inputs = files_read(build)
    sources = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        read = inputs[words[words.index("-o") + 1]]
        paths = tuple(path.resolve() for path in read if path.suffix == ".cpp")
        if paths[0].is_relative_to(build) or not any(path.is_relative_to(each) for path in paths for each in under):
            continue
        flags = tuple(word for word in words if word.startswith(("-D", "-I", "-std=")))
        # The checkout's own path is left out, so that a fresh clone finds the results too.
        key = hashlib.sha256(tool + " ".join(flags).replace(str(ROOT), "").encode())
        key.update(b"".join(sorted({content_hash(each) for each in read if each.suffix != ".cxx"})))
        sources.append(Source(paths, flags, PASSED / key.hexdigest()))
    return sources


def clang_tidy(sources: Sequence[Source], *options: str) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as unit:
        paths = (path for source in sources for path in source.paths)
        unit.writelines(f'#include "{path}"  // NOLINT(bugprone-suspicious-include)\n' for path in paths)
        unit.flush()
        command = [CLANG_TIDY, "--quiet", f"--config-file={CONFIG}", "--header-filter=.*", *options]
        command += ["--exclude-header-filter=/generated/", unit.name, "--", *sources[0].flags, "-w", "-ferror-limit=0"]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)


def without_clashes(sources: Sequence[Source]) -> list[Sequence[Source]]:
    """Splits the folders into units that compile. Parsing alone takes a fifth of the time of a check."""
    if len(sources) == 1:
        return [sources]
    in_error = {Path(path) for path in COMPILE_ERROR.findall(clang_tidy(sources, PARSE_ONLY).stdout)}
    if not in_error:
        return [sources]
    first = [source for source in sources if in_error.isdisjoint(source.paths)]
    if len(first) in (0, len(sources)):
        first = list(sources[: len(sources) // 2])
    return without_clashes(first) + without_clashes([source for source in sources if source not in first])


def check(sources: Sequence[Source]) -> bool:
    start = time.monotonic()
    result = clang_tidy(sources)
    folder = os.path.relpath(os.path.commonpath([source.paths[0].parent for source in sources]), ROOT)
    print(f"{folder}: checked {len(sources)} in {time.monotonic() - start:.0f} s", file=sys.stderr)
    if result.returncode != 0:
        print(result.stdout, flush=True)
        return False
    for source in sources:
        source.stamp.touch()
    return True


def main() -> int:
    build, *under = (Path(argument).resolve() for argument in sys.argv[1:])
    PASSED.mkdir(parents=True, exist_ok=True)
    by_flags = defaultdict(list)
    for source in find_sources(build, under):
        if not source.stamp.exists():
            by_flags[source.flags].append(source)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        units = [unit for split in pool.map(without_clashes, by_flags.values()) for unit in split]
        return 0 if all(list(pool.map(check, sorted(units, key=len, reverse=True)))) else 1


if __name__ == "__main__":
    sys.exit(main())
