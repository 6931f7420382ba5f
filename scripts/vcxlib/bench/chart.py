# SPDX-License-Identifier: GPL-2.0-or-later
"""The ratios as bars on a logarithmic scale, in SVG."""

import math
from collections.abc import Sequence
from html import escape

from .result import Result, figure

LABELS, DECADE, ROW, MARGIN = 300, 130, 22, 30
DECADES = range(-1, 4)
MET, MISSED = "#2a7ab0", "#d9822b"


def place(ratio: float) -> int:
    exponent = min(max(math.log10(max(ratio, 1e-9)), DECADES[0]), DECADES[-1])
    return round(LABELS + DECADE * (exponent - DECADES[0]))


def text(x: int, y: int, words: str, anchor: str = "start") -> str:
    return (f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}'
            "</text>")


def line(x: int, top: int, bottom: int, colour: str) -> str:
    return f'<path d="M{x} {top}V{bottom}" stroke="{colour}"/>'


def bar(result: Result, target: float, top: int) -> list[str]:
    left, right = sorted([place(1), place(result.ratio)])
    return [
        text(LABELS - 10, top + 13, f"{result.name}, against "
             + result.baseline_is, "end"),
        f'<rect x="{left}" y="{top + 2}" width="{max(right - left, 1)}" '
        f'height="14" fill="{MET if result.ratio >= target else MISSED}"/>',
        line(place(target), top, top + 18, "black"),
        text(max(right, place(target)) + 6, top + 13,
             figure(result.ratio) + "×"),
    ]


def draw(results: Sequence[Result]) -> str:
    """Only results with a target are drawn, each with a mark at it."""
    aimed = [(each, each.target) for each in results if each.target]
    bottom = MARGIN + ROW * len(aimed)
    width = place(10 ** DECADES[-1]) + 2 * MARGIN
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" '
             f'height="{bottom + MARGIN}" font-family="sans-serif" '
             'font-size="12">',
             '<rect width="100%" height="100%" fill="white"/>',
             text(LABELS, MARGIN // 2 + 3, "Times better than the baseline. "
                  "Black marks the target; orange bars miss it.")]
    for decade in DECADES:
        x = place(10 ** decade)
        parts += [line(x, MARGIN, bottom, "#ccc"),
                  text(x, bottom + 16, f"{10 ** decade:g}", "middle")]
    for number, (result, target) in enumerate(aimed):
        parts += bar(result, target, MARGIN + ROW * number)
    return "\n".join([*parts, "</svg>\n"])
