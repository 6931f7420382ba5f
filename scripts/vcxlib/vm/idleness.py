# SPDX-License-Identifier: GPL-2.0-or-later
"""Warn when a command succeeds on a cluster without any RDMA traffic."""

import contextlib
import os
from collections.abc import Callable, Sequence

from ..common.control import Adapter
from ..common.errors import VcxError
from .guest import Vm

NOTE = ("no RDMA traffic moved on any node; if some was meant to, the "
        "program may have fallen back to TCP, as Debian's Open MPI does "
        "without '--mca pml ucx'")
# Short, because the guest may be hung.
DEADLINE = 30


def has_rules(guest: Vm) -> bool:
    return any(Adapter(guest.qmp.execute, each["id"]).query("faults")
               for each in guest.qmp.execute("query-vcx"))


def packets_sent(guests: Sequence[Vm]) -> int | None:
    """Return None for a single guest, or if that cannot be told."""
    with contextlib.suppress(VcxError):
        # Reading counters takes a firmware command, which a rule could hit.
        if len(guests) > 1 and not any(map(has_rules, guests)):
            counts = [guest.link.call("packets_sent", DEADLINE)
                      for guest in guests]
            if all(isinstance(count, int) for count in counts):
                return int(sum(counts))
    return None


def report(guests: Sequence[Vm], say: Callable[[str], None],
           before: int = 0) -> None:
    if packets_sent(guests) == before:
        say(NOTE)


def starts_mpi(argv: Sequence[str]) -> bool:
    return os.path.basename(argv[0]).startswith(("mpirun", "mpiexec"))
