# SPDX-License-Identifier: GPL-2.0-or-later
"""Our own standard output and error, as sinks for a command's."""

import contextlib
import itertools
import os
import termios
import threading
import tty
from collections.abc import Iterator, Sequence

from ..common.channel import write_all
from .agent_link import Sink

STDIN, STDOUT, STDERR = range(3)
LONGEST_LINE = 1 << 20
# For a reader that has stopped reading; a time-out must still end the run.
LAST_LINE_DEADLINE = 2

# The streams on which the command has left a line unfinished.
in_mid_line: dict[int, bool] = {}


def write(fd: int, name: str, data: bytes) -> None:
    if data:
        in_mid_line[fd] = not data.endswith(b"\n")
    try:
        write_all(fd, data)
    except OSError as error:
        # Not a VcxError: a sweep would blame that on the guest.
        raise OSError(error.errno, error.strerror, name) from None


def to_stdout(data: bytes) -> None:
    write(STDOUT, "standard output", data)


def to_stderr(data: bytes) -> None:
    write(STDERR, "standard error", data)


def interject(message: str) -> None:
    """Like note(), on a line of its own whatever the command is printing."""
    with contextlib.suppress(OSError, termios.error):
        is_raw = os.isatty(STDERR) and not (
            termios.tcgetattr(STDERR)[tty.OFLAG] & termios.OPOST)
        newline = "\r\n" if is_raw else "\n"
        unfinished = [in_mid_line.pop(fd, False) for fd in (STDOUT, STDERR)
                      if os.path.sameopenfile(fd, STDERR)]
        text = (newline if any(unfinished) else "") + f"vcx: {message}"
        write_all(STDERR, (text + newline).encode(errors="backslashreplace"))


class WholeLines:
    """Buffers whole lines, so that the output of nodes does not mix."""

    writing = threading.Lock()

    def __init__(self, sink: Sink, label: bytes) -> None:
        self._sink = sink
        self._label = label
        self._in_mid_line = False
        self._held = bytearray()

    def __call__(self, data: bytes) -> None:
        with self.writing:
            self._held += data
            end = self._held.rfind(b"\n", len(self._held) - len(data)) + 1
            if len(self._held) - end > LONGEST_LINE:
                end = len(self._held)
            self._sink(self._labelled(bytes(self._held[:end])))
            del self._held[:end]

    def _labelled(self, text: bytes) -> bytes:
        if not (text and self._label):
            return text
        first = b"" if self._in_mid_line else self._label
        self._in_mid_line = not text.endswith(b"\n")
        return (first + text[:-1].replace(b"\n", b"\n" + self._label)
                + text[-1:])

    def finish(self) -> None:
        if self._held:
            self(b"\n")


@contextlib.contextmanager
def whole_lines(labels: Sequence[bytes]) -> Iterator[list[list[WholeLines]]]:
    """Yield two sinks for each label, and end their last lines afterwards."""
    sinks = [[WholeLines(to_stdout, label), WholeLines(to_stderr, label)]
             for label in labels]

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
