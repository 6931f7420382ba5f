# SPDX-License-Identifier: GPL-2.0-or-later
"""Keep the guest's time right, even if its host was busy as it booted."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path("/sys/devices/system/clocksource/clocksource0/"
              "current_clocksource")
# Linux then believes the PIT, and its time can run ten times too fast.
MISCALIBRATED = b"tsc: PIT calibration deviates from HPET"
LONGEST_RECORD = 8192


def kernel_log() -> Iterator[bytes]:
    fd = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
    try:
        with contextlib.suppress(BlockingIOError, BrokenPipeError):
            while True:
                yield os.read(fd, LONGEST_RECORD)
    finally:
        os.close(fd)


def mend() -> None:
    """The HPET is slower to read, so it is only the second choice."""
    if any(MISCALIBRATED in record for record in kernel_log()):
        SOURCE.write_text("hpet")
