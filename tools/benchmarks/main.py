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
from statistics import median

from tools.benchmarks import shapes, sizes  # noqa: F401  # They add to MEASURES, in this order.
from tools.benchmarks.failovers import SETTINGS, WIDE_MEASURES, WideCluster
from tools.benchmarks.measures import MEASURES, TOP_RATE, Row
from tools.benchmarks.plot import plot
from tools.benchmarks.report import figure, table
from tools.benchmarks.systems import BUILD, SYSTEMS, Kind, System
from tools.scripts.processes import ToolError, jit_cpu_seconds

START = time.monotonic()
# A cluster is warm once its JVMs' compilers, all together, use less of a core than this, for this long:
# they work in bursts, so a short lull proves little.
WARM_JIT_LOAD = 0.15
WARM_LULL_S = 8

Results = dict[Row, dict[System, list[float]]]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tools/bench", description=__doc__, allow_abbrev=False)
    measures = [*MEASURES, *WIDE_MEASURES]
    parser.add_argument("--measure", nargs="+", choices=measures, default=measures, help="default: all")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS, help="default: all")
    parser.add_argument("--runs", type=int, default=5, help="runs of each measure on each system (default: 5)")
    parser.add_argument(
        "--warm-up",
        type=float,
        default=150,
        metavar="SECONDS",
        help="the longest that a measure waits for a Kafka to finish compiling (default: 150)",
    )
    parser.add_argument(
        "--partitions", type=int, default=10_000, help=f"for {', '.join(WIDE_MEASURES)} (default: 10000)"
    )
    parser.add_argument("--binary", type=Path, default=BUILD / "understudy", help="the understudy to measure")
    parser.add_argument("--plot", type=Path, metavar="SVG", help="also draw the first system's ratios against Kafka")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if arguments.partitions < 3:
        parser.error("--partitions must be at least 3, so that every broker leads one")
    if not os.access(arguments.binary, os.X_OK):
        parser.error(f"{arguments.binary} is not a program")
    return arguments


def show_progress(name: str, label: str, system: System, rows: Sequence[Row], figures: Sequence[float]) -> None:
    shown = ", ".join(f"{figure(value)} {row.unit}" for row, value in zip(rows, figures, strict=True))
    print(f"[{time.monotonic() - START:4.0f} s] {name}, {label}: {system.title}: {shown}", file=sys.stderr)


def run_once(name: str, system: System, label: str) -> Sequence[float]:
    # Otherwise this run would wait for the disk to take what the last one left in memory.
    os.sync()
    measure = MEASURES[name]
    figures = (measure.floor if measure.floor and system.kind is Kind.FLOOR else measure.function)(system)
    show_progress(name, label, system, measure.rows, figures)
    return figures


def warm_up(name: str, system: System, limit_s: float) -> bool:
    """Repeats the measure until little is left to compile. Gives False if the time ran out first."""
    pids = system.cluster.pids
    deadline = time.monotonic() + limit_s
    while time.monotonic() < deadline:
        start, compiled = time.monotonic(), jit_cpu_seconds(pids)
        run_once(name, system, "warm-up")
        while system.kind is Kind.KAFKA and time.monotonic() - start < WARM_LULL_S:
            run_once(name, system, "warm-up")
        if jit_cpu_seconds(pids) - compiled < WARM_JIT_LOAD * (time.monotonic() - start):
            return True
    return False


def take(name: str, systems: Sequence[System], runs: int, warm_up_s: float, results: Results) -> list[str]:
    """Adds to the results, and gives any caveats."""
    measure = MEASURES[name]
    systems = [system for system in systems if system.kind in measure.kinds]
    with ExitStack() as cleanup:
        measured = {system: system for system in systems}
        if measure.settings:
            for system in systems:
                measured[system] = system.with_settings(measure.settings)
                cleanup.push(measured[system].cleanup)
        warmed = [system for system in measured.values() if not measure.cold and system.kind is not Kind.FLOOR]
        unready = [system for system in warmed if not warm_up(name, system, warm_up_s)]
        for run in range(1, runs + 1):
            for system in systems:
                figures = run_once(name, measured[system], f"run {run} of {runs}")
                for row, value in zip(measure.rows, figures, strict=True):
                    results[row][system].append(value)
    return [f"{system.title} was still compiling when `{name}` began, so it may do better." for system in unready]


def pace_by_kafka(systems: Sequence[System], results: Results) -> None:
    rates = [median(runs) for system, runs in results.get(TOP_RATE, {}).items() if system.kind is Kind.KAFKA]
    for system in systems if rates else ():
        system.paced_rate = round(max(rates) / 2)


def take_on_one_cluster(names: Sequence[str], system: System, runs: int, partitions: int, results: Results) -> None:
    merging = {"control.plane.separate": "false"} if WIDE_MEASURES[names[0]].merged else {}
    os.sync()
    with system.with_settings({**SETTINGS, **merging}).new_cluster() as cluster:
        wide = WideCluster(cluster, partitions)
        for name in names:
            measure = WIDE_MEASURES[name]
            rows, count = measure.rows(partitions), 1 if measure.once else runs
            for run in range(1, count + 1):
                figures = measure.function(wide)
                wide.read_back()
                show_progress(name, f"run {run} of {count}", system, rows, figures)
                for row, value in zip(rows, figures, strict=True):
                    results[row][system].append(value)


def take_wide(names: Sequence[str], systems: Sequence[System], runs: int, partitions: int, results: Results) -> None:
    for name in names:
        for row in WIDE_MEASURES[name].rows(partitions):
            results[row] = defaultdict(list)
    for system in systems:
        for merged in {Kind.UNDERSTUDY: (False, True), Kind.KAFKA: (False,)}.get(system.kind, ()):
            if together := [name for name in names if WIDE_MEASURES[name].merged == merged]:
                take_on_one_cluster(together, system, runs, partitions, results)


def main() -> int:
    arguments = parse_arguments()
    # The servers must not outlive this process.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    systems = [make(arguments.binary.absolute()) for name, make in SYSTEMS.items() if name in arguments.systems]
    results: Results = defaultdict(lambda: defaultdict(list))
    caveats: list[str] = []
    try:
        with ExitStack() as cleanup:
            for system in systems:
                cleanup.push(system.cleanup)
            for name in MEASURES:
                if name in arguments.measure:
                    caveats += take(name, systems, arguments.runs, arguments.warm_up, results)
                    pace_by_kafka(systems, results)
        wide = [name for name in WIDE_MEASURES if name in arguments.measure]
        take_wide(wide, systems, arguments.runs, arguments.partitions, results)
        if wide and any(system.kind is Kind.KAFKA for system in systems):
            caveats.append(f"At {arguments.partitions:,} partitions, Kafka had no warm-up but the runs before.")
    except (ToolError, KeyboardInterrupt) as error:
        print(f"tools/bench: {str(error) or 'Interrupted.'}", file=sys.stderr)
        if results:
            print(f"Measured so far:\n{table(systems, results)}", file=sys.stderr)
        return 1
    print(table(systems, results))
    print(
        f"\nMedian (range) of {arguments.runs} on {os.cpu_count()} cores. A ratio above 1x is in understudy's favour."
    )
    for caveat in caveats:
        print(caveat)
    if arguments.plot:
        arguments.plot.write_text(plot(systems[0], results))
    return 0


if __name__ == "__main__":
    sys.exit(main())
