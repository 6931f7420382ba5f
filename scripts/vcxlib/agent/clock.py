# SPDX-License-Identifier: GPL-2.0-or-later
"""Keep the guest's time right, even if its host was busy as it booted."""

import contextlib
import functools
import os
import time
from pathlib import Path

from ..realhost.kernel_log import kernel_log

SOURCE = Path("/sys/devices/system/clocksource/clocksource0/"
              "current_clocksource")
# Linux then believes the PIT, and its time can run ten times too fast.
MISCALIBRATED = "tsc: PIT calibration deviates from HPET"
# The low bits of a clock's ID, if the rest stands for a descriptor.
CLOCKFD = 3
# A larger difference is deliberate, as with QEMU's -rtc base=.
LONGEST_STEP = 60


def step(seconds: float) -> None:
    """The RTC that it booted from counts only whole seconds."""
    if abs(seconds) < LONGEST_STEP:
        time.clock_settime(time.CLOCK_REALTIME, time.time() + seconds)


def set_all(now: float) -> None:
    """Each adapter has a clock too, which dates its completions."""
    time.clock_settime(time.CLOCK_REALTIME, now)
    for name in os.listdir("/dev"):
        if name.startswith("ptp"):
            # Not every such clock can be set.
            with contextlib.suppress(OSError), open(f"/dev/{name}",
                                                    "r+b", 0) as device:
                time.clock_settime(~device.fileno() << 3 | CLOCKFD,
                                   time.time())


@functools.cache
def is_miscalibrated() -> bool:
    with kernel_log() as log:
        return any(MISCALIBRATED in message.text for message in log.take())


def mend() -> None:
    """The HPET is slower to read, so it is only the second choice."""
    if is_miscalibrated():
        SOURCE.write_text("hpet")
