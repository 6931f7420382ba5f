# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx run`, `shell` and `demo`: run a guest command on our own streams."""

import functools
import os
from argparse import Namespace
from collections.abc import Sequence

from ..common.errors import VcxError, note
from ..vm import advice, hazards, idleness, standalone
from ..vm.machine import Machine
from ..vm.session import assign_rules, build_for, session
from ..vm.streams import STDIN, interject
from . import cluster, foreground, sweep
from .foreground import OUR_OUTPUTS
from .machines import current_folder, machines_from
from .signals import Forwarder

USUAL_TIMEOUT = 600
DEMO_TIMEOUT = 600
LAUNCHER_OPTIONS = ["console", "env", "fault", "label", "name", "ssh",
                    "sweep", "user"]


def execute(options: Namespace, argv: Sequence[str], interactive: bool) -> int:
    env = foreground.terminal_variables() if interactive else {}
    forwarder, folder = Forwarder(), current_folder()
    report = hazards.Report()
    machines = cluster.machines_for(options)
    with cluster.guests_for(options, machines, report=report) as guests:
        logins = cluster.logins_for(options, guests)
        places = [foreground.Place(
            guest.machine.host,
            functools.partial(guest.spawn, argv, cwd=folder, user=options.user,
                              env=env | dict(options.env)),
            functools.partial(guest.barriers.end, node))
            for node, guest in enumerate(guests)]
        if interactive or options.on is not None:
            chosen = places.pop(options.on or 0)
            # With ssh, a remote command may still reach a barrier there.
            for idle in [] if logins else places:
                idle.leave_barriers()
            places = [chosen]
        status = foreground.attend(
            places, forwarder, timeout=options.timeout,
            interactive=interactive, label=options.label,
            # The default shell ignores signals, so it is not sent any.
            wants_signals=bool(options.command))
        if not (status or interactive or forwarder.received):
            idleness.report(guests, interject)
        if status and not forwarder.received:
            advice.report(guests, status, interject)
    return report.status(forwarder.conclude(status))


def demo(_options: Namespace) -> int:
    # Checking would slow the traffic of the first part, so a second guest does
    # it.  They are nodes only so that they boot in parallel.
    machines = [Machine(nodes=2),
                Machine(nodes=2, node=1, device={"check": "on"},
                        mkey_cache="cold")]
    # The demo shows its hazard by itself.
    silent = hazards.Report(say=lambda line: None)
    with session(machines, report=silent) as guests:
        for guest, part in zip(guests, ["usual", "checked"]):
            process = guest.spawn(["/opt/vcx/demo", part], *OUR_OUTPUTS,
                                  env={"VCX_PEERS": guest.machine.address})
            process.close_input()
            if status := process.wait(DEMO_TIMEOUT):
                break
    return status


def print_command(options: Namespace) -> int:
    machines = machines_from(options)
    build_for(machines)
    assign_rules(machines, options.fault)
    print(*standalone.command_lines(machines), sep="\n")
    if unused := [f"--{name}" for name in LAUNCHER_OPTIONS
                  if getattr(options, name, None)]:
        note("these options need the launcher, and are left out: "
             f"{', '.join(unused)}")
    if options.command:
        note("COMMAND is left out; the guest starts a shell")
    return 0


def run(options: Namespace) -> int:
    if options.print_command:
        return print_command(options)
    if not options.command:
        raise VcxError("name a command: vcx run [OPTIONS] -- COMMAND [ARG...]")
    if options.sweep is not None:
        if options.ssh or options.label or options.on:
            raise VcxError("--sweep cannot be combined with --ssh, --label or "
                           "--on")
        return sweep.run(options)
    if options.sweep_json or options.sweep_junit:
        raise VcxError("--sweep-json and --sweep-junit need --sweep RULE")
    return execute(options, options.command, interactive=False)


def shell(options: Namespace) -> int:
    if options.print_command:
        return print_command(options)
    return execute(options, options.command or ["bash"],
                   interactive=os.isatty(STDIN))
