# SPDX-License-Identifier: GPL-2.0-or-later
"""A measured figure and its baseline."""

import dataclasses
import statistics
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")

RUNS = 5
# In these units, less is better.
COSTS = {"us", "s", "bytes", "KiB", "keys", "% of a core"}


def in_turn(*measures: Callable[[], T]) -> list[list[T]]:
    """Alternate the runs, so that the host's speed affects all equally."""
    rounds = [[measure() for measure in measures] for _ in range(RUNS)]
    return [list(samples) for samples in zip(*rounds)]


@dataclasses.dataclass(frozen=True)
class Result:
    name: str
    unit: str
    ours: Sequence[float]
    baseline: Sequence[float]
    baseline_is: str
    # The ratio that we aim for, if any.
    target: float | None = None
    details: dict[str, float] = dataclasses.field(default_factory=dict)

    @property
    def ratio(self) -> float:
        """Above 1 if we are better."""
        ours, baseline = map(statistics.median, (self.ours, self.baseline))
        better, worse = ((baseline, ours) if self.unit in COSTS
                         else (ours, baseline))
        return better / max(worse, 1e-9)

    def as_json(self) -> dict[str, Any]:
        return {"name": self.name, "ours": statistics.median(self.ours),
                "baseline": statistics.median(self.baseline),
                "unit": self.unit, "ratio": self.ratio, "target": self.target,
                "baseline_is": self.baseline_is, "ours_runs": self.ours,
                "baseline_runs": self.baseline, "details": self.details}

    def cells(self) -> list[str]:
        return [self.name, spread(self.ours), spread(self.baseline), self.unit,
                self.baseline_is, figure(self.ratio),
                figure(self.target) if self.target else "-"]


HEADING = ["NAME", "OURS", "BASELINE", "UNIT", "BASELINE_IS", "RATIO",
           "TARGET"]


def figure(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def spread(samples: Sequence[float]) -> str:
    return (f"{figure(statistics.median(samples))} "
            f"({figure(min(samples))}..{figure(max(samples))})")
