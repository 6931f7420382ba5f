# SPDX-License-Identifier: GPL-2.0-or-later
"""Run a command on one or more nodes, wired to our streams and signals."""

import contextlib
import dataclasses
import functools
import os
import select
import signal
import termios
import threading
import tty
from collections.abc import Callable, Iterator, Sequence

from ..common.channel import CHUNK
from ..common.errors import VcxError
from ..vm.agent_link import Process, Sink
from ..vm.parallel import as_finished
from ..vm.streams import STDIN, to_stderr, to_stdout, whole_lines
from .signals import Forwarder

OUR_OUTPUTS = (to_stdout, to_stderr)


@dataclasses.dataclass
class Place:
    """A node on which the command is to run."""

    host: str
    # Takes two sinks, and the size of a terminal by keyword.
    spawn: Callable[..., Process]
    leave_barriers: Callable[[], None] = lambda: None


def terminal_variables() -> dict[str, str]:
    return {"TERM": os.environ.get("TERM", "dumb")}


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
    """Pass raw keys to the guest's terminal, and track our window size."""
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
        # It may have hung up.
        with contextlib.suppress(termios.error):
            termios.tcsetattr(STDIN, termios.TCSADRAIN, saved)


def await_end(place: Place, process: Process, timeout: float,
              forwarder: Forwarder) -> int:
    status = process.wait(timeout or None)
    # The first failure ends the run, so later ones are not reported.
    if not status or forwarder.received:
        place.leave_barriers()
    return status


def first_failure(statuses: Iterator[int], forwarder: Forwarder) -> int:
    status = next(filter(None, statuses), 0)
    if forwarder.received:
        # After a signal, wait for the signal handlers on every node.
        list(statuses)
    return status


def attend(places: Sequence[Place], forwarder: Forwarder, *, timeout: float,
           interactive: bool, label: bool, wants_signals: bool) -> int:
    """Return the status.  The first place gets our input, or our terminal."""
    # In the background, reading the terminal should fail, not stop us.
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)
    with contextlib.ExitStack() as stack:
        outputs: Sequence[Sequence[Sink]] = [OUR_OUTPUTS]
        if not interactive and (label or len(places) > 1):
            outputs = stack.enter_context(whole_lines([
                f"[{place.host}] ".encode() if label else b""
                for place in places]))
        if wants_signals:
            stack.enter_context(forwarder.listening())
        size = termios.tcgetwinsize(STDIN) if interactive else None
        processes = [place.spawn(*sinks, terminal=size)
                     for place, sinks in zip(places, outputs)]
        forwarder.forward_to(processes)
        for process in processes[1:]:
            process.close_input()
        if interactive:
            stack.enter_context(raw_terminal(processes[0]))
        threading.Thread(target=forward_input, args=[processes[0]],
                         daemon=True).start()
        return first_failure(as_finished([
            functools.partial(await_end, place, process, timeout, forwarder)
            for place, process in zip(places, processes)]), forwarder)
