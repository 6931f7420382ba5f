# SPDX-License-Identifier: GPL-2.0-or-later
"""Read the kernel's log incrementally."""

import contextlib
import os
import re
import syslog
from collections.abc import Iterator, Sequence
from typing import NamedTuple

# The kernel's CONSOLE_EXT_LOG_MAX, at its largest.
LONGEST_RECORD = 8192
LEVEL_MASK = 7
RDMA_WORDS = re.compile(r"vcx_|mlx5|infiniband|ib_(core|uverbs)")
# The head of a warning or an oops in our code, which names no device.
OUR_SPLAT = re.compile(r"(WARNING|RIP|pc ?): .*\[vcx_ib\]")


class Message(NamedTuple):
    level: int
    text: str

    @property
    def is_complaint(self) -> bool:
        return self.level <= syslog.LOG_WARNING

    @property
    def concerns_rdma(self) -> bool:
        return bool(RDMA_WORDS.search(self.text))

    def concerns(self, names: Sequence[str]) -> bool:
        """Whether it is about the function that has these names."""
        return bool(OUR_SPLAT.match(self.text)) or any(
            re.search(rf"(?<![\w.]){re.escape(name)}(?!\.?\w)", self.text)
            for name in names)


class KernelLog:
    def __init__(self, fd: int | None) -> None:
        self._fd = fd

    @property
    def is_readable(self) -> bool:
        return self._fd is not None

    def skip(self) -> None:
        if self._fd is not None:
            os.lseek(self._fd, 0, os.SEEK_END)

    def take(self) -> list[Message]:
        """Return what is new since the last call, or since skip()."""
        messages = []
        while self._fd is not None:
            try:
                record = os.read(self._fd, LONGEST_RECORD)
            except BlockingIOError:
                break
            except BrokenPipeError:
                # Unread messages were overwritten; the next read catches up.
                continue
            fields, _, text = record.decode(errors="replace").partition(";")
            messages.append(Message(int(fields.split(",")[0]) & LEVEL_MASK,
                                    text.partition("\n")[0]))
        return messages


@contextlib.contextmanager
def kernel_log() -> Iterator[KernelLog]:
    """A container may have no log, which should not stop a verb."""
    with contextlib.ExitStack() as stack:
        fd = None
        with contextlib.suppress(OSError):
            fd = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
            stack.callback(os.close, fd)
        yield KernelLog(fd)
