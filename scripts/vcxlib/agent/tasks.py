# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's tasks: where they are waiting, and which are a command's."""

import contextlib
import os
import re
import signal
from pathlib import Path

from ..common.channel import CHUNK, encode

KERNEL_THREAD = 0x00200000
LONGEST_LIST = CHUNK - 100
# The name may hold anything, parentheses too.
STAT = re.compile(r"(?P<id>\d+) \((?P<name>.*)\) (?P<state>\S)"
                  r" (?P<parent>\d+) \S+ (?P<session>\S+)(?: \S+){2}"
                  r" (?P<flags>\d+)", re.DOTALL)
# Each round finds those that were born during the one before.
MOST_ROUNDS = 100


def family(leader: int) -> set[int]:
    """Return the processes of its session, and all their descendants."""
    found = {leader}
    children: dict[int, list[int]] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/stat",
                                                errors="replace") as file:
            if stat := STAT.match(file.read()):
                children.setdefault(int(stat["parent"]), []).append(pid)
                if int(stat["session"]) == leader:
                    found.add(pid)
    parents = list(found)
    while parents:
        young = children.pop(parents.pop(), [])
        found.update(young)
        parents += young
    return found


def kill_family(leader: int) -> None:
    """A shell's jobs, and timeout(1), leave the command's process group."""
    killed: set[int] = set()
    for _ in range(MOST_ROUNDS):
        if not (new := family(leader) - killed):
            return
        for pid in new:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        killed |= new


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
