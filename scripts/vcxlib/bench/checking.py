# SPDX-License-Identifier: GPL-2.0-or-later
"""The cost of --check: bulk bandwidth with and without it."""

from collections.abc import Iterator, Mapping, Sequence

from . import traffic
from .lab import booted
from .result import Result
from .traffic import Perftest, side_by_side

TARGET = 0.25


def writes_and_reads(name: str, write: Perftest) -> dict[str, Perftest]:
    read = write._replace(command=write.command.replace("write", "read"))
    return {f"{name}-write": write, f"{name}-read": read}


LOOPBACK = writes_and_reads("check-loopback", traffic.LOOPBACK["loopback-bw"])
WIRE = writes_and_reads("check-wire", traffic.WIRE["wire-bw"])


def compare(names: Sequence[str], tests: Mapping[str, Perftest],
            nodes: int) -> Iterator[Result]:
    with (booted("vcx", nodes, device={"check": "on"}) as checked,
          booted("vcx", nodes) as usual):
        for name in names:
            test = tests[name]
            rates = side_by_side(test, checked, usual)
            yield Result(name, test.unit, rates[0], rates[1], "no --check",
                         TARGET)


def loopback(names: Sequence[str]) -> Iterator[Result]:
    return compare(names, LOOPBACK, nodes=1)


def wire(names: Sequence[str]) -> Iterator[Result]:
    return compare(names, WIRE, nodes=2)
