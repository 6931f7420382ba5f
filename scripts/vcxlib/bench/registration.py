# SPDX-License-Identifier: GPL-2.0-or-later
"""Registering memory, against mlx5_ib and against having no cache."""

import contextlib
import functools
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..vm.guest import Vm
from .lab import booted, numbers
from .result import Result, in_turn

TARGET = 1.5
BURST_ROUNDS, BURST_SIZE = 5, 5000
RATES = {"reg-rate": ("pairs", 1, 3000), "reg-rate/2": ("pairs", 2, 1500),
         "reg-rate/mixed": ("mixed", 1, 1000),
         "reg-rate/mixed/2": ("mixed", 2, 500)}
KEY_COMMANDS = ["CREATE_MKEY", "DESTROY_MKEY"]


class Sample(NamedTuple):
    figures: list[float]
    commands: int


def sample(guest: Vm, arguments: str) -> Sample:
    def commands() -> int:
        counts = guest.adapter.counts()
        return sum(counts[name] for name in KEY_COMMANDS)

    before = commands()
    figures = numbers(guest, f"verbs-bench {arguments}")
    return Sample(figures, commands() - before)


@contextlib.contextmanager
def contestants(timing: str) -> Iterator[list[Vm]]:
    """vcx_ib, mlx5_ib, and vcx_ib without its cache."""
    device = {"firmware-timing": timing}
    with (booted("vcx", device=device) as ours,
          booted("mlx5", device=device) as stock,
          booted("vcx", device=device, mkey_cache="off") as bare):
        yield [*ours, *stock, *bare]


def results(name: str, unit: str, column: int, pairs: int,
            samples: list[list[Sample]], **details: float) -> Iterator[Result]:
    ours, stock, bare = ([each.figures[column] for each in own]
                         for own in samples)
    sent = [statistics.mean(each.commands for each in own) / pairs
            for own in samples]
    yield Result(name, unit, ours, stock, "mlx5_ib", TARGET, {
        "commands_per_pair": sent[0], "baseline_commands_per_pair": sent[1],
        **details})
    yield Result(f"{name}/off", unit, ours, bare, "no cache", None,
                 {"commands_avoided_per_pair": sent[2] - sent[0]})


def rate(_names: Sequence[str]) -> Iterator[Result]:
    with contestants("instant") as guests:
        for name, (kind, threads, count) in RATES.items():
            measures = [functools.partial(sample, guest,
                                          f"{kind} {threads} {count}")
                        for guest in guests]
            for warm_up in measures:
                warm_up()
            yield from results(name, "pairs/s", 0, threads * count,
                               in_turn(*measures))


def fresh_burst(guest: Vm) -> Sample:
    """Each run starts with the cache as it is after loading."""
    module = "vcx_ib" if guest.machine.driver == "vcx" else "mlx5_ib"
    numbers(guest, f"rmmod {module}")
    guest.bring_up()
    return sample(guest, f"burst {BURST_ROUNDS} {BURST_SIZE}")


def achieved_delay(guest: Vm) -> float:
    """The microseconds that CREATE_MKEY has really taken, on average."""
    row, = (row for row in guest.adapter.query("commands")
            if row["name"] == "CREATE_MKEY")
    return float(row["time"] / row["count"] / 1000)


def burst(_names: Sequence[str]) -> Iterator[Result]:
    with contestants("card") as guests:
        samples = in_turn(*(functools.partial(fresh_burst, guest)
                            for guest in guests))
        pairs = BURST_ROUNDS * BURST_SIZE
        yield from results(
            "reg-burst", "s", 0, pairs, samples,
            create_mkey_us=achieved_delay(guests[0]),
            baseline_create_mkey_us=achieved_delay(guests[1]))
        yield from results("reg-burst/p99", "us", 1, pairs, samples)
