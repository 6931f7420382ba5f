# SPDX-License-Identifier: GPL-2.0-or-later
"""Fork a child that keeps the caller's streams until it is ready."""

import contextlib
import os
import signal
import socket
import threading
from collections.abc import Callable

from ..common.errors import VcxError
from ..vm.streams import STDERR, STDIN, STDOUT
from .signals import unwind


def inherited() -> list[int]:
    """Return the caller's descriptors.  None of our own is inheritable."""
    found = []
    for fd in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):
            if fd > STDERR and os.get_inheritable(fd):
                found.append(fd)
    return found


class Caller:
    """The caller, as the child sees it.  Its death sends the child SIGTERM."""

    def __init__(self, line: socket.socket) -> None:
        self._line = line
        self._descriptors = inherited()
        self.is_left = False
        os.setsid()
        signal.signal(signal.SIGTERM, unwind)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        with contextlib.suppress(ConnectionError):
            if self._line.recv(1):
                return
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    def leave(self, stderr: int) -> None:
        """Close inherited descriptors, so that no pipeline waits for us."""
        with open(os.devnull, "r+b") as null:
            os.dup2(null.fileno(), STDIN)
            os.dup2(null.fileno(), STDOUT)
        os.dup2(stderr, STDERR)
        for fd in self._descriptors:
            os.close(fd)
        self.is_left = True
        with contextlib.suppress(ConnectionError):
            self._line.send(b".")


def in_background(work: Callable[[Caller], int]) -> int:
    """Return an exit status in both processes, as fork() returns twice."""
    ours, theirs = socket.socketpair()
    if not (child := os.fork()):
        ours.close()
        return work(Caller(theirs))
    theirs.close()
    try:
        with ours:
            if ours.recv(1):
                ours.send(b".")
                return 0
    except BaseException:
        # Wait for the child, so that its name is free when we exit.
        os.waitpid(child, 0)
        raise
    if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) < 0:
        raise VcxError(f"signal {-status} ended the launcher before the "
                       "guests were ready")
    return status
