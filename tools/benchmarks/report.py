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


def times_better(row: Row, samples: Samples, own: System, peers: Kind) -> float | None:
    """The median of `own` against that of the best of the peers."""
    theirs = [median(figures) for system, figures in samples.items() if system.kind is peers and figures]
    if not samples.get(own) or not theirs:
        return None
    ours = median(samples[own])
    dividend, divisor = (ours, max(theirs)) if row.higher_is_better else (min(theirs), ours)
    return dividend / divisor if divisor > 0 else None


def ratio(row: Row, samples: Samples, own: System, peers: Kind) -> str:
    times = times_better(row, samples, own, peers)
    return "" if times is None else f"{figure(times)}x"


def table(systems: Sequence[System], results: Mapping[Row, Samples]) -> str:
    ours = [system for system in systems if system.kind is Kind.UNDERSTUDY]
    peers = {Kind.KAFKA: "the better Kafka", Kind.MOCK: "the mock"}
    peers = {kind: name for kind, name in peers.items() if any(system.kind is kind for system in systems)}
    header = ["Measure", *(system.title for system in systems), *(f"Against {name}" for name in peers.values())]
    lines = [header, ["---"] * len(header)]
    for row, samples in results.items():
        figures = (summary(samples.get(system, ())) for system in systems)
        ratios = (", ".join(filter(None, (ratio(row, samples, own, kind) for own in ours))) for kind in peers)
        lines.append([f"{row.title} ({row.unit})", *figures, *ratios])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
