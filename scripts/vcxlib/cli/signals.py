# SPDX-License-Identifier: GPL-2.0-or-later
"""What SIGHUP, SIGINT and SIGTERM do to a run."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from types import FrameType

from ..common.errors import VcxError
from ..vm.agent_link import Process

ENDING = [signal.SIGHUP, signal.SIGINT, signal.SIGTERM]
FORWARDED = [signal.SIGINT, signal.SIGTERM]
# timeout(1) signals its child and then its group; count those as one.
ECHO_SECONDS = 0.1


class Signalled(BaseException):
    """Unwinds the stack, so that everything is cleaned up."""


def unwind(number: int, _frame: FrameType | None) -> None:
    raise Signalled(number)


@contextlib.contextmanager
def handling(numbers: Sequence[int],
             handler: Callable[[int, FrameType | None], None]
             ) -> Iterator[None]:
    """Signals that our parent ignores, as under nohup, stay ignored."""
    saved = {number: signal.signal(number, handler) for number in numbers
             if signal.getsignal(number) != signal.SIG_IGN}
    try:
        yield
    finally:
        for number, before in saved.items():
            signal.signal(number, before)


class Forwarder:
    """Passes the first signal on to commands, and unwinds at the second."""

    def __init__(self) -> None:
        self.received: int | None = None
        self.forwarded = False
        self._processes: Sequence[Process] = []
        self._started = threading.Event()

    def listening(self) -> contextlib.AbstractContextManager[None]:
        """Enter this first: output can arrive before spawn() returns."""
        return handling(FORWARDED, self._handle)

    def forward_to(self, processes: Sequence[Process]) -> None:
        self._processes = processes
        self._started.set()

    def _handle(self, number: int, _frame: FrameType | None) -> None:
        if self.forwarded:
            raise Signalled(number)
        if not self.received:
            self.received = number
            threading.Thread(target=self._forward, args=[number],
                             daemon=True).start()

    def _forward(self, number: int) -> None:
        time.sleep(ECHO_SECONDS)
        self.forwarded = True
        self._started.wait()
        for process in self._processes:
            # One node that does not answer must not hold up the others.
            threading.Thread(target=self._send, args=[process, number],
                             daemon=True).start()

    @staticmethod
    def _send(process: Process, number: int) -> None:
        # If the guest has gone, whoever waits for the command says so.
        with contextlib.suppress(VcxError):
            process.kill(number)

    def conclude(self, status: int) -> int:
        """Die of the signal too, unless the command has dealt with it."""
        if self.received and (status == 128 + self.received
                              or not self.forwarded):
            raise Signalled(self.received)
        return status
