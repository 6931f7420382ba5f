# SPDX-License-Identifier: GPL-2.0-or-later
"""Registering memory, against mlx5_ib and against having no cache.

On the newest kernel, mlx5_ib has the RDMA core's FRMR pools for a cache.
"""

import contextlib
import functools
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..vm.guest import Vm
from .lab import booted, numbers
from .result import Result, in_turn

TARGETS = {"reg-rate": 2, "reg-burst/p99": 1}
USUAL_TARGET = 1.5
BURST_ROUNDS, BURST_SIZE = 5, 5000
RATES = {"reg-rate": ("pairs", 1, 3000), "reg-rate/2": ("pairs", 2, 1500),
         "reg-rate/mixed": ("mixed", 1, 1000),
         "reg-rate/mixed/2": ("mixed", 2, 500)}
KEY_COMMANDS = ["CREATE_MKEY", "DESTROY_MKEY"]
# Idle keys have tables of MTTs.
BYTES_PER_ENTRY = 8


class Sample(NamedTuple):
    figures: list[float]
    commands: int


class Contest(NamedTuple):
    kernel: str
    suffix: str
    baseline_is: str


CACHE = Contest("stock", "", "mlx5_ib")
POOLS = Contest("newest", "/frmr", "FRMR pools")


def sample(guest: Vm, arguments: str) -> Sample:
    def commands() -> int:
        counts = guest.adapter.counts()
        return sum(counts[name] for name in KEY_COMMANDS)

    before = commands()
    figures = numbers(guest, f"verbs-bench {arguments}")
    return Sample(figures, commands() - before)


@contextlib.contextmanager
def contestants(contest: Contest, timing: str) -> Iterator[list[Vm]]:
    """vcx_ib, mlx5_ib and, on the stock kernel, vcx_ib without its cache."""
    boot = functools.partial(booted, kernel=contest.kernel,
                             device={"firmware-timing": timing})
    with (boot("vcx") as ours, boot("mlx5") as stock,
          boot("vcx", mkey_cache="off") if contest is CACHE
          else contextlib.nullcontext([]) as bare):
        yield [*ours, *stock, *bare]


def column_of(samples: list[list[Sample]], column: int) -> list[list[float]]:
    return [[each.figures[column] for each in own] for own in samples]


def results(contest: Contest, name: str, unit: str, column: int, pairs: int,
            samples: list[list[Sample]], **details: float) -> Iterator[Result]:
    ours, stock, *bare = column_of(samples, column)
    sent = [statistics.mean(each.commands for each in own) / pairs
            for own in samples]
    yield Result(name + contest.suffix, unit, ours, stock, contest.baseline_is,
                 TARGETS.get(name, USUAL_TARGET) if contest is CACHE else 1, {
                     "commands_per_pair": sent[0],
                     "baseline_commands_per_pair": sent[1], **details})
    if bare:
        yield Result(f"{name}/off", unit, ours, bare[0], "no cache", None,
                     {"commands_avoided_per_pair": sent[2] - sent[0]})


def rate(_names: Sequence[str]) -> Iterator[Result]:
    for contest in CACHE, POOLS:
        with contestants(contest, "instant") as guests:
            for name, (kind, threads, count) in RATES.items():
                measures = [functools.partial(sample, guest,
                                              f"{kind} {threads} {count}")
                            for guest in guests]
                for warm_up in measures:
                    warm_up()
                yield from results(contest, name, "pairs/s", 0,
                                   threads * count, in_turn(*measures))


def idle_stock(guest: Vm) -> list[float]:
    """The disabled keys in the adapter, and the KiB that their tables span."""
    sizes = [key["capacity"] for key in guest.adapter.rows("mkeys")
             if key["free"]]
    return [len(sizes), sum(sizes) * BYTES_PER_ENTRY / 1024]


# What fresh_burst() measures after the program's own two figures.
STOCK_ROWS = {"reg-stock": "keys", "reg-stock/tables": "KiB",
              "reg-stock/burst": "keys", "reg-stock/burst/tables": "KiB"}


def fresh_burst(guest: Vm) -> Sample:
    """Each run starts with the cache as it is after loading."""
    module = "vcx_ib" if guest.machine.driver == "vcx" else "mlx5_ib"
    numbers(guest, f"rmmod {module}")
    guest.bring_up()
    at_rest = idle_stock(guest)
    figures, commands = sample(guest, f"burst {BURST_ROUNDS} {BURST_SIZE}")
    return Sample([*figures, *at_rest, *idle_stock(guest)], commands)


def achieved_delay(guest: Vm) -> float:
    """The microseconds that CREATE_MKEY has really taken, on average."""
    row, = (row for row in guest.adapter.query("commands")
            if row["name"] == "CREATE_MKEY")
    return float(row["time"] / row["count"] / 1000)


def burst(_names: Sequence[str]) -> Iterator[Result]:
    pairs = BURST_ROUNDS * BURST_SIZE
    for contest in CACHE, POOLS:
        with contestants(contest, "card") as guests:
            samples = in_turn(*(functools.partial(fresh_burst, guest)
                                for guest in guests))
            yield from results(
                contest, "reg-burst", "s", 0, pairs, samples,
                create_mkey_us=achieved_delay(guests[0]),
                baseline_create_mkey_us=achieved_delay(guests[1]))
        yield from results(contest, "reg-burst/p99", "us", 1, pairs, samples)
        for column, (name, unit) in enumerate(STOCK_ROWS.items(), 2):
            ours, stock, *_ = column_of(samples, column)
            yield Result(name + contest.suffix, unit, ours, stock,
                         contest.baseline_is)
