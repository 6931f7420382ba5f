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
from pathlib import Path

from .channel import CHUNK, write_all
from .errors import VcxError
from .link import Process
from .machine import Machine
from .options import machine_from
from .session import session

STDIN, STDOUT, STDERR = range(3)
OUR_OUTPUTS = (functools.partial(write_all, STDOUT),
               functools.partial(write_all, STDERR))
DEMO_TIMEOUT = 600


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


def execute(options: Namespace, argv: Sequence[str], interactive: bool) -> int:
    env = {"TERM": os.environ.get("TERM", "dumb")} if interactive else {}
    # In the background, reading the terminal should fail, not stop us.
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)
    with session(machine_from(options), faults=options.fault,
                 name=options.name, console=options.console,
                 allow_splat=options.allow_splat) as guest:
        process = guest.spawn(
            argv, *OUR_OUTPUTS, cwd=Path.cwd(),
            env=env | dict(options.env), user=options.user,
            terminal=termios.tcgetwinsize(STDIN) if interactive else None)
        with (raw_terminal(process) if interactive
              else contextlib.nullcontext()):
            threading.Thread(target=forward_input, args=[process],
                             daemon=True).start()
            status = process.wait(options.timeout or None)
    return status


def demo(_options: Namespace) -> int:
    with session(Machine()) as guest:
        process = guest.spawn(["/opt/vcx/demo"], *OUR_OUTPUTS)
        process.close_input()
        status = process.wait(DEMO_TIMEOUT)
    return status


def run(options: Namespace) -> int:
    if not options.command:
        raise VcxError("name a command: vcx run [OPTIONS] -- COMMAND [ARG...]")
    return execute(options, options.command, interactive=False)


def shell(options: Namespace) -> int:
    return execute(options, options.command or ["bash"],
                   interactive=os.isatty(STDIN))
