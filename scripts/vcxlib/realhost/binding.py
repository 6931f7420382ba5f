# SPDX-License-Identifier: GPL-2.0-or-later
"""Moving a function between mlx5_ib and vcx_ib."""

import contextlib
import fcntl
import os
import signal
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..common.errors import VcxError, note
from . import OURS, STOCK, ib_users, module, tools
from .function import Function
from .holders import require_idle
from .plan import Step, carry_out
from .routes import default_route_interfaces

LOCK = Path("/run/vcx-bind.lock")


@contextlib.contextmanager
def sole_mover(dry_run: bool) -> Iterator[None]:
    """Two at once would overwrite each other's list of functions."""
    if dry_run:
        yield
        return
    # The terminal may be reached through the very card that is moving.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    with open(os.open(LOCK, os.O_RDWR | os.O_CREAT, 0o600), "rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise VcxError("another vcx is binding or unbinding") from None
        yield


def warn_of_losses(function: Function) -> None:
    if names := [each.name for each in ib_users.ipoib_interfaces(function)]:
        note(f"warning: {', '.join(names)} will go.  IPoIB then makes one new "
             "interface for the port, which has no address")
    elif names := default_route_interfaces(function):
        note(f"warning: {function} carries the default route, through "
             f"{', '.join(names)}.  Its Ethernet driver is left alone, but "
             "have another way into this machine in case the card resets")


def listing_step(words: list[str]) -> Step:
    before = module.device_list()
    return Step(f"set {OURS}'s devices to '{','.join(words)}'",
                lambda: module.set_device_list(words),
                lambda: module.set_device_list(before))


def moving_steps(function: Function, target: str) -> list[Step]:
    name, source = function.require_auxiliary().name, function.driver

    def detach() -> None:
        # A program may have opened the device while a module was loading.
        require_idle(function)
        function.detach()

    def attach(driver: str) -> None:
        # A driver takes an unbound function by itself as it loads.
        if function.driver != driver:
            function.attach(driver)

    steps = [Step(f"bind {name} to {target}", lambda: attach(target))]
    if source:
        steps.insert(0, Step(f"unbind {name} from {source}", detach,
                             lambda: attach(source)))
    return steps


def binding_steps(function: Function, file: Path | None) -> list[Step]:
    module.require_loadable(file)
    steps = []
    if function.driver != OURS:
        function.require_auxiliary()
        module.require_matching_core(file)
        require_idle(function)
        warn_of_losses(function)
        steps = moving_steps(function, OURS)
    if not module.is_listed(function):
        steps.insert(0, listing_step(module.list_with(function)))
    if not module.is_loaded():
        steps.insert(0, Step(f"load {file or OURS}",
                             lambda: module.load(file), module.unload))
    return steps


def unbinding_steps(function: Function) -> list[Step]:
    steps = []
    # vcx_ib may have declined it after a reset.
    is_orphan = (function.auxiliary and not function.driver
                 and module.is_listed(function))
    if function.driver == OURS or is_orphan:
        require_idle(function)
        warn_of_losses(function)
        steps = moving_steps(function, STOCK)
        if not module.is_loaded(STOCK):
            steps.insert(0, Step(f"load {STOCK}",
                                 lambda: tools.run("modprobe", STOCK)))
    if module.is_listed(function):
        steps.insert(0, listing_step(module.list_without(function)))
    return steps


def perform(function: Function, steps: Sequence[Step], dry_run: bool) -> None:
    if dry_run:
        for step in steps:
            print(f"would {step.summary}")
        if steps:
            return
    try:
        carry_out(steps)
    finally:
        note(f"{function.describe()} is bound to "
             f"{function.driver or 'no RDMA driver'}")


def bind(function: Function, file: Path | None, dry_run: bool) -> None:
    with sole_mover(dry_run):
        perform(function, binding_steps(function, file), dry_run)


def unbind(functions: Sequence[Function], dry_run: bool) -> None:
    with sole_mover(dry_run):
        if len(functions) > 1:
            for function in functions:
                if function.driver == OURS:
                    require_idle(function)
        for function in functions:
            perform(function, unbinding_steps(function), dry_run)

        # So that the next bind loads whatever is installed by then.
        if module.is_loaded() and set(module.chosen_functions()).issubset(
                functions):
            if dry_run:
                print(f"would unload {OURS}")
            else:
                carry_out([Step(f"unload {OURS}", module.unload)])
