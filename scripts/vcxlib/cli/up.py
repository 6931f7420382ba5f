# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx up`: start guests that stay up for `vcx exec`."""

import contextlib
import functools
import time
from argparse import Namespace
from collections.abc import Sequence

from ..common.errors import VcxError, note
from ..common.parser import describe
from ..vm import hazards, idleness, records, registry
from ..vm.household import Household
from ..vm.keeper import Keeper
from ..vm.logs import Logs
from ..vm.machine import Machine
from ..vm.session import build_for, first_splat, log_folder, new_stem
from . import cluster, run
from .detach import Caller, in_background
from .machines import current_folder

USUAL_NAME = "default"


def host(options: Namespace, machines: Sequence[Machine], stem: str,
         claim: records.Claim, caller: Caller) -> None:
    logs, summary = Logs(), hazards.Report(only_at_end=True)
    with cluster.guests_for(options, machines, stem=stem, logs=logs,
                            report=summary) as guests:
        if not options.allow_splat and (splat := first_splat(machines, logs)):
            raise VcxError(splat)
        keeper = Keeper(Household(
            guests, logs, stem=log_folder() / stem,
            logins=cluster.logins_for(options, guests),
            allow_splat=options.allow_splat, env=dict(options.env),
            user=options.user, timeout=options.timeout, node=options.on or 0,
            label=options.label), claim)
        keeper.open()
        claim.add(ready=True)
        caller.leave(claim.notes)
        keeper.await_end()
        idleness.report(guests, note)


def keep(options: Namespace, machines: Sequence[Machine],
         caller: Caller) -> int:
    stem = new_stem()
    claim = records.Claim(options.name, nodes=len(machines), stem=stem,
                          started=int(time.time()),
                          folder=str(current_folder()))
    ending = f"'{options.name}' was taken down"
    try:
        host(options, machines, stem, claim, caller)
    except (VcxError, OSError) as error:
        ending = f"'{options.name}' has ended: {describe(error)}"
        raise
    finally:
        if caller.is_left:
            with contextlib.suppress(OSError):
                claim.add(ending=ending)
        elif not claim.is_lost:
            with registry.names_locked():
                records.erase(options.name)
    return 0


def up(options: Namespace) -> int:
    if options.print_command:
        return run.print_command(options)
    if options.command:
        raise VcxError("'vcx up' takes no command; run it afterwards with "
                       "'vcx exec -- COMMAND'")
    options.name = options.name or USUAL_NAME
    # Absolute, because messages show it to callers in other directories.
    options.console = options.console and options.console.absolute()
    machines = cluster.machines_for(options)
    # Build before detaching, while sudo can still ask for a password.
    build_for(machines)
    return in_background(functools.partial(keep, options, machines))
