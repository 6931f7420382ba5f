# SPDX-License-Identifier: GPL-2.0-or-later
"""A command in the guest whose streams lead to the launcher."""

import contextlib
import fcntl
import os
import queue
import select
import struct
import subprocess
import termios
import threading
from pathlib import Path

from ..common.channel import (CHUNK, OUTPUT_WINDOW, Channel, Kind, encode,
                              write_all)
from . import tasks

# What a shell gives for a command that it cannot run, or cannot find.
EXIT_NOT_EXECUTABLE = 126
EXIT_NOT_FOUND = 127
# Above what a pipe or terminal holds when its writer exits.
LEFTOVER_CHUNKS = 32
# Out of memory, the kernel must kill commands and spare the agent.
FIRST_TO_DIE = 500
LAST_TO_DIE = -1000


def set_oom_score(score: int) -> None:
    Path("/proc/self/oom_score_adj").write_text(str(score))


def discard(fd: int) -> None:
    """Keep reading, or a server in the background would die of SIGPIPE."""
    os.set_blocking(fd, True)
    with contextlib.suppress(OSError):
        while os.read(fd, CHUNK):
            pass
    os.close(fd)


class Process:
    def __init__(self, channel: Channel, number: int) -> None:
        self._channel = channel
        self._number = number
        self._input: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._outputs: dict[int, Kind] = {}
        self._child: subprocess.Popen[bytes] | None = None

    def run(self, argv: list[str], env: dict[str, str], cwd: str,
            uid: int, gid: int, terminal: list[int] | None) -> None:
        """Start the command, and report its end from another thread."""
        if terminal:
            master, slave = os.openpty()
            stdin, theirs = os.dup(master), [slave] * 3
            self._outputs = {master: Kind.STDOUT}
            self.resize(*terminal)
            argv = ["setsid", "--ctty", "--", *argv]
        else:
            (their_in, stdin), out, err = os.pipe(), os.pipe(), os.pipe()
            theirs = [their_in, out[1], err[1]]
            self._outputs = {out[0]: Kind.STDOUT, err[0]: Kind.STDERR}
        for fd in theirs:
            # Or the user could not open /dev/stdout.
            os.fchown(fd, uid, gid)

        threading.Thread(target=self._feed, args=[stdin], daemon=True).start()
        # Set before the fork, so that every child of the command inherits it.
        set_oom_score(FIRST_TO_DIE)
        try:
            self._child = subprocess.Popen(
                argv, env=env, cwd=cwd, user=uid, group=gid, extra_groups=[],
                stdin=theirs[0], stdout=theirs[1], stderr=theirs[2],
                start_new_session=not terminal)
        except OSError as error:
            complaint = f"vcx: {error.filename or argv[0]}: {error.strerror}\n"
            self._send_output(Kind.STDERR, os.fsencode(complaint))
            self._finish(EXIT_NOT_FOUND if isinstance(error, FileNotFoundError)
                         else EXIT_NOT_EXECUTABLE)
        else:
            threading.Thread(target=self._pump, args=[self._child],
                             daemon=True).start()
        finally:
            set_oom_score(LAST_TO_DIE)
            for fd in set(theirs):
                os.close(fd)

    def write(self, data: bytes) -> None:
        """Queue standard input; empty data means end of file."""
        self._input.put(data)

    def resize(self, rows: int, columns: int) -> None:
        for fd in self._outputs:
            fcntl.ioctl(fd, termios.TIOCSWINSZ,
                        struct.pack("4H", rows, columns, 0, 0))

    def kill(self, how: int) -> None:
        """Signal the command, and what it has left in the background."""
        if self._child:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._child.pid, how)

    def abolish(self) -> None:
        """Kill the command and all that it has started."""
        if self._child:
            tasks.kill_family(self._child.pid)

    def _feed(self, fd: int) -> None:
        with contextlib.suppress(OSError):
            while data := self._input.get():
                write_all(fd, data)
                self._channel.send(Kind.STDIN_TAKEN, self._number)
        os.close(fd)

    def _forward(self, fd: int) -> bool:
        try:
            data = os.read(fd, CHUNK)
        except OSError:
            return False
        if data:
            self._send_output(self._outputs[fd], data)
        return bool(data)

    def _send_output(self, kind: Kind, data: bytes) -> None:
        self._channel.send(kind, self._number, data)

    def _give_up(self, fd: int) -> None:
        os.close(fd)

    def _pump(self, child: "subprocess.Popen[bytes]") -> None:
        exited = os.pidfd_open(child.pid)
        watched = [exited, *self._outputs]
        while exited not in (ready := select.select(watched, [], [])[0]):
            for fd in ready:
                if not self._forward(fd):
                    watched.remove(fd)
        os.close(exited)

        # Background jobs may keep writing, so take only what is there now.
        for fd in self._outputs:
            os.set_blocking(fd, False)
            for _ in range(LEFTOVER_CHUNKS):
                if not self._forward(fd):
                    break
        status = child.wait()
        self._finish(status if status >= 0 else 128 - status)

    def _finish(self, status: int) -> None:
        self._input.put(b"")
        outputs, self._outputs = self._outputs, {}
        for fd in outputs:
            self._give_up(fd)
        self._channel.send(Kind.EXIT, self._number, encode(status))


class Lodger(Process):
    """A command of `vcx exec`, whose guest goes on after it ends."""

    def __init__(self, channel: Channel, number: int) -> None:
        super().__init__(channel, number)
        self.window = threading.Semaphore(OUTPUT_WINDOW)

    def _send_output(self, kind: Kind, data: bytes) -> None:
        self.window.acquire()
        super()._send_output(kind, data)

    def _give_up(self, fd: int) -> None:
        threading.Thread(target=discard, args=[fd], daemon=True).start()
