# SPDX-License-Identifier: GPL-2.0-or-later
"""Steps that happen all together or not at all."""

import contextlib
import signal
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..errors import VcxError, note
from ..parser import describe
from .kernel_log import kernel_log

# Programs that we start inherit the deafness.
INTERRUPTIONS = [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM,
                 signal.SIGTSTP]


class Step(NamedTuple):
    summary: str
    do: Callable[[], object]
    undo: Callable[[], object] | None = None


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for number in INTERRUPTIONS:
            stack.callback(signal.signal, number,
                           signal.signal(number, signal.SIG_IGN))
        yield


def roll_back(done: Sequence[Step]) -> None:
    for step in reversed(done):
        try:
            if step.undo:
                note(f"undoing: {step.summary}")
                step.undo()
        except (VcxError, OSError) as error:
            note(f"could not undo that: {describe(error)}")


def carry_out(steps: Sequence[Step]) -> None:
    with uninterrupted(), kernel_log() as log:
        for number, step in enumerate(steps):
            note(step.summary)
            log.skip()
            try:
                step.do()
            except BaseException:
                said = log.take()
                roll_back(steps[:number])
                for message in said:
                    if message.concerns_rdma:
                        note(f"the kernel said: {message.text}")
                raise
