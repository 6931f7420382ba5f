# SPDX-License-Identifier: GPL-2.0-or-later
"""Suggest --driver mlx5 when a program needs a feature that vcx_ib lacks."""

import contextlib
from collections.abc import Callable, Sequence

from ..common.errors import VcxError, printable
from .guest import Vm

# Short, because the guest may be hung.
DEADLINE = 30


def report(guests: Sequence[Vm], status: int,
           say: Callable[[str], None]) -> None:
    """Only for failed commands: some programs, like UCX, fall back."""
    for guest in guests:
        if guest.machine.driver != "vcx":
            continue
        with contextlib.suppress(VcxError):
            features = guest.link.call("missing_features", DEADLINE)
            if status and features and isinstance(features, list):
                say(f"{guest.machine.label}vcx_ib refused what only mlx5_ib "
                    f"has: {printable(', '.join(map(str, features)))}; try "
                    "--driver mlx5")
