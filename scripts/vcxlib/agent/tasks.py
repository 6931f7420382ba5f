# SPDX-License-Identifier: GPL-2.0-or-later
"""Where the guest's tasks are waiting."""

import contextlib
import os
import re
from pathlib import Path

from ..common.channel import CHUNK, encode

KERNEL_THREAD = 0x00200000
LONGEST_LIST = CHUNK - 100
# The name may hold anything, parentheses too.
STAT = re.compile(r"(?P<id>\d+) \((?P<name>.*)\) (?P<state>\S)"
                  r"(?: \S+){5} (?P<flags>\d+)", re.DOTALL)


def describe() -> str:
    """List uninterruptible tasks, and all that commands have started."""
    reports = []
    for task in Path("/proc").glob("[0-9]*/task/*"):
        if int(task.parts[2]) in (1, os.getpid()):
            continue
        with contextlib.suppress(OSError):
            stat = STAT.match((task / "stat").read_text(errors="replace"))
            if stat and (stat["state"] == "D"
                         or not int(stat["flags"]) & KERNEL_THREAD):
                stack = (task / "stack").read_text().replace("[<0>]", " ")
                reports.append((stat["state"] != "D",
                                f"{stat['name']} ({stat['id']}), state "
                                f"{stat['state']}\n{stack}"))

    # The launcher takes no long message, so the blocked tasks come first.
    reports.sort(key=lambda report: report[0])
    text, room = "", LONGEST_LIST
    for listed, (_, report) in enumerate(reports):
        if (room := room - len(encode(report))) < 0:
            return f"{text}and {len(reports) - listed} more\n"
        text += report
    return text
