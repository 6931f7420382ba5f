# SPDX-License-Identifier: GPL-2.0-or-later
"""`vcx run`, `shell` and `demo`: a guest command on our own streams."""

import contextlib
import functools
import os
import select
import signal
import termios
import threading
import tty
from argparse import Namespace
from collections.abc import Iterator, Sequence

from ..common.channel import CHUNK
from ..common.errors import VcxError, note
from ..vm import hazards, standalone
from ..vm.agent_link import Process, Sink
from ..vm.guest import Vm
from ..vm.machine import Machine
from ..vm.parallel import as_finished
from ..vm.session import assign_rules, build_for, session
from ..vm.streams import STDIN, to_stderr, to_stdout, whole_lines
from . import sweep
from .doctor import HOST_PROVIDER
from .options import current_folder, machines_from
from .signals import Forwarder

OUR_OUTPUTS = (to_stdout, to_stderr)
DEMO_TIMEOUT = 600
LAUNCHER_OPTIONS = ["console", "env", "fault", "name", "sweep", "user"]


def forward_input(process: Process) -> None:
    # Once the guest has gone, the main thread reports it.
    with contextlib.suppress(VcxError, OSError):
        with contextlib.suppress(OSError):
            while (select.select([STDIN], [], [])
                   and (data := os.read(STDIN, CHUNK))
                   and process.status is None):
                process.write(data)
        process.close_input()


@contextlib.contextmanager
def raw_terminal(process: Process) -> Iterator[None]:
    """Leave keys to the guest's terminal, and keep that at our size."""
    def resize() -> None:
        with contextlib.suppress(VcxError):
            process.resize(*termios.tcgetwinsize(STDIN))

    saved = termios.tcgetattr(STDIN)
    signal.signal(signal.SIGWINCH, lambda *_: threading.Thread(
        target=resize, daemon=True).start())
    tty.setraw(STDIN, termios.TCSADRAIN)
    try:
        yield
    finally:
        signal.signal(signal.SIGWINCH, signal.SIG_DFL)
        termios.tcsetattr(STDIN, termios.TCSADRAIN, saved)


def await_end(guest: Vm, process: Process, timeout: float,
              forwarder: Forwarder) -> int:
    status = process.wait(timeout or None)
    # After a failure the run ends, and the others need not hear of it.
    if not status or forwarder.received:
        guest.barriers.end(guest.machine.node)
    return status


def first_failure(statuses: Iterator[int], forwarder: Forwarder) -> int:
    status = next(filter(None, statuses), 0)
    if forwarder.received:
        # Every node's traps get their time.
        list(statuses)
    return status


def execute(options: Namespace, argv: Sequence[str], interactive: bool) -> int:
    env = {"TERM": os.environ.get("TERM", "dumb")} if interactive else {}
    if options.root == "host" and not HOST_PROVIDER.exists():
        note("programs will find no RDMA device unless the host has libmlx5, "
             "from the package ibverbs-providers")
    # In the background, reading the terminal should fail, not stop us.
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)
    forwarder, folder = Forwarder(), current_folder()
    report = hazards.Report()
    with (session(machines_from(options), faults=options.fault,
                  name=options.name, console=options.console,
                  allow_splat=options.allow_splat, report=report) as guests,
          contextlib.ExitStack() as stack):
        outputs: Sequence[Sequence[Sink]] = [OUR_OUTPUTS]
        if len(guests) > 1 and not interactive:
            outputs = stack.enter_context(whole_lines(len(guests)))

        def start(guest: Vm) -> Process:
            return guest.spawn(
                argv, *outputs[guest.machine.node], cwd=folder,
                env=env | dict(options.env),
                user=options.user,
                terminal=termios.tcgetwinsize(STDIN) if interactive else None)

        # Not to the shell that stands in for COMMAND, which would ignore them.
        if options.command:
            stack.enter_context(forwarder.listening())
        # There is one terminal, and one standard input: they go to node 0.
        processes = list(map(start, guests[:1] if interactive else guests))
        forwarder.forward_to(processes)
        for process in processes[1:]:
            process.close_input()
        if interactive:
            stack.enter_context(raw_terminal(processes[0]))
        threading.Thread(target=forward_input, args=[processes[0]],
                         daemon=True).start()
        status = first_failure(as_finished([
            functools.partial(await_end, guest, process, options.timeout,
                              forwarder)
            for guest, process in zip(guests, processes)]), forwarder)
    return report.status(forwarder.conclude(status))


def demo(_options: Namespace) -> int:
    # Checking would slow the first guest's traffic.  As nodes, both boot at
    # once, but each plays its part alone.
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
    if len(machines) > standalone.MOST_NODES:
        raise VcxError("--print-command is for one node or two")
    build_for(machines)
    assign_rules(machines, options.fault)
    print(*standalone.command_lines(machines), sep="\n")
    if unused := [f"--{name}" for name in LAUNCHER_OPTIONS
                  if getattr(options, name, None)]:
        note(f"left out, since only vcx can do it: {', '.join(unused)}")
    if options.command:
        note("COMMAND is left out; the guest starts a shell")
    return 0


def run(options: Namespace) -> int:
    if options.print_command:
        return print_command(options)
    if not options.command:
        raise VcxError("name a command: vcx run [OPTIONS] -- COMMAND [ARG...]")
    if options.sweep is not None:
        return sweep.run(options)
    return execute(options, options.command, interactive=False)


def shell(options: Namespace) -> int:
    if options.print_command:
        return print_command(options)
    return execute(options, options.command or ["bash"],
                   interactive=os.isatty(STDIN))
