# SPDX-License-Identifier: GPL-2.0-or-later
"""Our own standard output and error, as sinks for a command's."""

import contextlib
import itertools
import threading
from collections.abc import Iterator

from .channel import write_all
from .link import Sink

STDIN, STDOUT, STDERR = range(3)
LONGEST_LINE = 1 << 20
# For a reader that has stopped reading; a time-out must still end the run.
LAST_LINE_DEADLINE = 2


def write(fd: int, name: str, data: bytes) -> None:
    try:
        write_all(fd, data)
    except OSError as error:
        # Not a VcxError: a sweep would take that for the guest's doing.
        raise OSError(error.errno, error.strerror, name) from None


def to_stdout(data: bytes) -> None:
    write(STDOUT, "standard output", data)


def to_stderr(data: bytes) -> None:
    write(STDERR, "standard error", data)


class WholeLines:
    """Keeps one node's lines from being cut into by another's."""

    writing = threading.Lock()

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._held = bytearray()

    def __call__(self, data: bytes) -> None:
        with self.writing:
            self._held += data
            end = self._held.rfind(b"\n", len(self._held) - len(data)) + 1
            if len(self._held) - end > LONGEST_LINE:
                end = len(self._held)
            self._sink(bytes(self._held[:end]))
            del self._held[:end]

    def finish(self) -> None:
        if self._held:
            self(b"\n")


@contextlib.contextmanager
def whole_lines(nodes: int) -> Iterator[list[list[WholeLines]]]:
    """Yield each node's two sinks, and end their last lines afterwards."""
    sinks = [[WholeLines(to_stdout), WholeLines(to_stderr)]
             for _ in range(nodes)]

    def finish() -> None:
        for sink in itertools.chain(*sinks):
            sink.finish()

    def try_to_finish() -> None:
        with contextlib.suppress(OSError):
            finish()

    try:
        yield sinks
    except BaseException:
        last = threading.Thread(target=try_to_finish, daemon=True)
        last.start()
        last.join(LAST_LINE_DEADLINE)
        raise
    finish()
