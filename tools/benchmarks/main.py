"""Measures understudy beside real Kafka and librdkafka's mock cluster, and prints a table of ratios.

Every system has three brokers, three replicas and a minimum ISR of 2, and is written to with acks=all. In a synced
row every replica syncs before the answer; in an unsynced row none does. Progress goes to standard error.
"""

import argparse
import os
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from tools.benchmarks.measures import MEASURES, Row
from tools.benchmarks.report import figure, table
from tools.benchmarks.systems import BUILD, SYSTEMS, Kind, System
from tools.scripts.processes import ToolError

START = time.monotonic()

Results = dict[Row, dict[System, list[float]]]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tools/bench", description=__doc__, allow_abbrev=False)
    parser.add_argument("--measure", nargs="+", choices=MEASURES, default=MEASURES, help="default: all")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS, help="default: all")
    parser.add_argument("--runs", type=int, default=5, help="runs of each measure on each system (default: 5)")
    parser.add_argument("--binary", type=Path, default=BUILD / "understudy", help="the understudy to measure")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if "understudy" in arguments.systems and not os.access(arguments.binary, os.X_OK):
        parser.error(f"{arguments.binary} is not a program")
    return arguments


def run_once(name: str, system: System, label: str) -> Sequence[float]:
    # Otherwise this run would wait for the disk to take what the last one left in memory.
    os.sync()
    measure = MEASURES[name]
    figures = measure.function(system)
    shown = ", ".join(f"{figure(value)} {row.unit}" for row, value in zip(measure.rows, figures, strict=True))
    print(f"[{time.monotonic() - START:4.0f} s] {name}, {label}: {system.title}: {shown}", file=sys.stderr)
    return figures


def warm_up(name: str, system: System) -> None:
    """One run pays for starting the cluster and making topics. A JVM then gets time to compile."""
    run_once(name, system, "warm-up")
    deadline = time.monotonic() + MEASURES[name].warm_up_s
    while system.kind is Kind.KAFKA and time.monotonic() < deadline:
        run_once(name, system, "warm-up")


def take(name: str, systems: Sequence[System], runs: int, results: Results) -> None:
    measure = MEASURES[name]
    systems = [system for system in systems if measure.with_mock or system.kind is not Kind.MOCK]
    if measure.warm_up_s > 0:
        for system in systems:
            warm_up(name, system)
    for run in range(1, runs + 1):
        for system in systems:
            for row, value in zip(measure.rows, run_once(name, system, f"run {run} of {runs}"), strict=True):
                results[row][system].append(value)


def main() -> int:
    arguments = parse_arguments()
    # The servers must not outlive this process.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    systems = [make(arguments.binary.absolute()) for name, make in SYSTEMS.items() if name in arguments.systems]
    results: Results = defaultdict(lambda: defaultdict(list))
    try:
        with ExitStack() as cleanup:
            for system in systems:
                cleanup.push(system.cleanup)
            for name in MEASURES:
                if name in arguments.measure:
                    take(name, systems, arguments.runs, results)
    except (ToolError, KeyboardInterrupt) as error:
        print(f"tools/bench: {str(error) or 'Interrupted.'}", file=sys.stderr)
        return 1
    print(table(systems, results))
    print(f"\nMedian (range) of {arguments.runs} on {os.cpu_count()} cores. A ratio above 1x is in understudy's favour.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
