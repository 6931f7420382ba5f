# SPDX-License-Identifier: GPL-2.0-or-later
"""Pointing a program that needs mlx5_ib to that driver."""

import contextlib
from collections.abc import Callable, Sequence

from ..common.errors import VcxError, printable
from .guest import Vm

# The guest may well be past answering.
DEADLINE = 30


def report(guests: Sequence[Vm], status: int,
           say: Callable[[str], None]) -> None:
    """A program that succeeds has done without, as UCX does."""
    for guest in guests:
        if guest.machine.driver != "vcx":
            continue
        with contextlib.suppress(VcxError):
            features = guest.link.call("missing_features", DEADLINE)
            if status and features and isinstance(features, list):
                say(f"{guest.machine.label}vcx_ib refused what only mlx5_ib "
                    f"has: {printable(', '.join(map(str, features)))}; try "
                    "--driver mlx5")
