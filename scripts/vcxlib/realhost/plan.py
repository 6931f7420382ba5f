# SPDX-License-Identifier: GPL-2.0-or-later
"""Steps that happen all together or not at all."""

import signal
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..common.errors import VcxError, note
from ..common.parser import describe
from .kernel_log import kernel_log

INTERRUPTIONS = [signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM,
                 signal.SIGTSTP]


class Step(NamedTuple):
    summary: str
    do: Callable[[], object]
    undo: Callable[[], object] | None = None


def roll_back(done: Sequence[Step]) -> None:
    for step in reversed(done):
        try:
            if step.undo:
                note(f"undoing: {step.summary}")
                step.undo()
        except (VcxError, OSError) as error:
            note(f"could not undo that: {describe(error)}")


def carry_out(steps: Sequence[Step]) -> None:
    # From here to the verb's end, and in the programs that it starts.
    for interruption in INTERRUPTIONS:
        signal.signal(interruption, signal.SIG_IGN)
    with kernel_log() as log:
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
