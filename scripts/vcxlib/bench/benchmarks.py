# SPDX-License-Identifier: GPL-2.0-or-later
"""Choose benchmarks, run them and report."""

import json
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence

from ..build.system import provide
from ..common.errors import note, unknown
from ..common.tables import table
from . import chart, checking, footprint, registration, traffic
from .result import HEADING, Result, figure

Group = Callable[[Sequence[str]], Iterator[Result]]

# Those of one group share their guests.
BENCHMARKS: dict[str, Group] = {
    **dict.fromkeys(traffic.LOOPBACK, traffic.loopback),
    **dict.fromkeys([*traffic.WIRE, "all-to-all", "ethernet"], traffic.wire),
    "dc-bw": traffic.dc, "ib-bw": traffic.infiniband,
    **dict.fromkeys(checking.LOOPBACK, checking.loopback),
    **dict.fromkeys(checking.WIRE, checking.wire),
    "reg-rate": registration.rate,
    **dict.fromkeys(["reg-burst", "reg-stock"], registration.burst),
    "scale": footprint.scale, "idle": footprint.idle, "boot": footprint.boot,
    "ib-boot": footprint.infiniband_boot,
}


def measure(names: Sequence[str]) -> Iterator[Result]:
    for group in dict.fromkeys(BENCHMARKS[name] for name in names):
        own = [name for name in names if BENCHMARKS[name] is group]
        note("measuring " + ", ".join(own))
        yield from group(own)


def report(results: Sequence[Result]) -> str:
    details = [f"{result.name}: {name} {figure(value)}" for result in results
               for name, value in result.details.items()]
    return "\n".join([table(HEADING, [each.cells() for each in results]),
                      *details])


def bench(options: Namespace) -> None:
    for name in options.names:
        if name not in BENCHMARKS:
            raise unknown("benchmark", name, BENCHMARKS)
    if options.chart:
        # Better to fail now than after the measuring.
        options.chart.open("a").close()

    names = list(dict.fromkeys(options.names or BENCHMARKS))
    if any(name.startswith("reg-") for name in names):
        # A bundle may lack it.
        provide(registration.POOLS.kernel)

    results = list(measure(names))
    print(json.dumps([result.as_json() for result in results])
          if options.json else report(results))
    if options.chart:
        options.chart.write_text(chart.draw(results), encoding="utf-8")
