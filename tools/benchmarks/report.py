"""The table of results, in Markdown."""

import math
from collections.abc import Mapping, Sequence
from statistics import median

from tools.benchmarks.measures import Row
from tools.benchmarks.systems import Kind, System

Samples = Mapping[System, Sequence[float]]


def figure(value: float) -> str:
    """At least three significant digits, and never an exponent."""
    decimals = max(0, 2 - math.floor(math.log10(value))) if value > 0 else 0
    return f"{value:,.{decimals}f}"


def summary(samples: Sequence[float]) -> str:
    if len(samples) < 2:
        return "".join(map(figure, samples))
    return f"{figure(median(samples))} ({figure(min(samples))}-{figure(max(samples))})"


def ratio(row: Row, samples: Samples, peers: Kind) -> str:
    """How many times better understudy's median is than that of the best of the peers."""
    ours, theirs = (
        [median(figures) for system, figures in samples.items() if system.kind is kind]
        for kind in (Kind.UNDERSTUDY, peers)
    )
    if not ours or not theirs:
        return ""
    dividend, divisor = (ours[0], max(theirs)) if row.higher_is_better else (min(theirs), ours[0])
    return f"{figure(dividend / divisor)}x" if divisor > 0 else "∞"


def table(systems: Sequence[System], results: Mapping[Row, Samples]) -> str:
    header = ["Measure", *(system.title for system in systems), "Against the better Kafka", "Against the mock"]
    lines = [header, ["---"] * len(header)]
    for row, samples in results.items():
        figures = (summary(samples.get(system, ())) for system in systems)
        ratios = (ratio(row, samples, peers) for peers in (Kind.KAFKA, Kind.MOCK))
        lines.append([f"{row.title} ({row.unit})", *figures, *ratios])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
