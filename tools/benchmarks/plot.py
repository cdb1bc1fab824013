"""The ratios against the better Kafka, as a bar chart in SVG."""

import math
from collections.abc import Mapping
from html import escape

from tools.benchmarks.measures import Row
from tools.benchmarks.report import Samples, figure, times_better
from tools.benchmarks.systems import Kind, System

WIDTH = 900
LINE = 22
EVEN_X = 480  # Where 1x is.
DECADE = 115
DECADES = 3


def x_of(ratio: float) -> float:
    return round(EVEN_X + DECADE * min(max(math.log10(ratio), -0.3), DECADES), 1)


def plot(own: System, results: Mapping[Row, Samples]) -> str:
    ratios = {row: ratio for row, samples in results.items() if (ratio := times_better(row, samples, own, Kind.KAFKA))}
    bottom = LINE * (len(ratios) + 2)
    shapes = [
        f'<rect width="{WIDTH}" height="{bottom + LINE}" fill="white"/>',
        f'<text x="{EVEN_X}" y="{LINE}">Times better than Kafka. A red line marks a target.</text>',
    ]
    for ratio in (10**power for power in range(DECADES + 1)):
        shapes.append(f'<path d="M{x_of(ratio)} {1.5 * LINE}V{bottom - 4}" stroke="#ccc"/>')
        shapes.append(f'<text x="{x_of(ratio)}" y="{bottom + 10}" text-anchor="middle">{ratio:,}x</text>')
    for index, (row, ratio) in enumerate(ratios.items()):
        y = LINE * (index + 2)
        shapes.append(f'<text x="{x_of(0.5) - 4}" y="{y + 4}" text-anchor="end">{escape(row.title)}</text>')
        shapes.append(f'<path d="M{EVEN_X} {y}H{x_of(ratio)}" stroke="#2458c9" stroke-width="14"/>')
        shapes.append(f'<path d="M{x_of(row.target)} {y - 10}v20" stroke="#d22" stroke-width="2"/>')
        shapes.append(f'<text x="{x_of(max(ratio, row.target)) + 6}" y="{y + 4}">{figure(ratio)}x</text>')
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + LINE}" font-family="sans-serif"'
    return "\n".join([f'{head} font-size="12">', *shapes, "</svg>\n"])
