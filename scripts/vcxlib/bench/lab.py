# SPDX-License-Identifier: GPL-2.0-or-later
"""The guests that benchmarks run in."""

import contextlib
import itertools
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import VcxError
from ..machine import Machine
from ..session import session
from ..vm import Vm

DEADLINE = 1800
# QEMU's larger mappings are guest RAM and translated code.
LARGEST_HEAP_MAPPING = 256 << 20

ports = itertools.count(20000)


class Job:
    def __init__(self, guest: Vm, script: str) -> None:
        self._guest = guest
        self._script = script
        self._output = bytearray()
        self._errors = bytearray()
        self._process = guest.spawn(["sh", "-ec", script], self._output.extend,
                                    self._errors.extend)

    def first_line(self) -> str:
        self._guest.link.wait(lambda: b"\n" in self._output
                              or self._process.status is not None, DEADLINE)
        if b"\n" not in self._output:
            self.finish()
        return self._output.decode().partition("\n")[0]

    def finish(self) -> str:
        self._process.close_input()
        if self._process.wait(DEADLINE):
            said = (self._errors or self._output).decode(errors="replace")
            raise VcxError(f"'{self._script}' failed: {said.strip()}")
        return self._output.decode()


def numbers(guest: Vm, script: str) -> list[float]:
    return list(map(float, Job(guest, script).finish().split()))


def client_and_server(guests: list[Vm], server: str, client: str) -> str:
    """Both commands take -p.  Return the client's output."""
    port = next(ports)
    listener = Job(guests[0], f"{server} -p {port}")
    Job(guests[0], f"until ss -Hltn sport = {port} | grep -q .; do sleep 0.1; "
        "done").finish()
    output = Job(guests[-1], f"{client} {guests[0].machine.address} "
                 f"-p {port}").finish()
    listener.finish()
    return output


@contextlib.contextmanager
def booted(driver: str, nodes: int = 1, **settings: Any) -> Iterator[list[Vm]]:
    with session([Machine(driver=driver, node=node, nodes=nodes, **settings)
                  for node in range(nodes)]) as guests:
        yield guests


def qemu_folder(guest: Vm) -> Path:
    thread = guest.qmp.execute("query-cpus-fast")[0]["thread-id"]
    return Path("/proc", str(thread))


def heap_bytes(guest: Vm) -> int:
    """QEMU's own resident memory."""
    mappings = re.findall(r"^(\w+)-(\w+) (\S+) .*?^Rss: +(\d+)",
                          (qemu_folder(guest) / "smaps").read_text(),
                          re.MULTILINE | re.DOTALL)
    return sum(1024 * int(kib) for start, end, rights, kib in mappings
               if "x" not in rights
               and int(end, 16) - int(start, 16) < LARGEST_HEAP_MAPPING)


def share_of_a_core(guest: Vm, seconds: float) -> float:
    """Watch QEMU for a while, and return a percentage."""
    def nanoseconds() -> int:
        return sum(int(path.read_text().split()[0])
                   for path in qemu_folder(guest).glob("task/*/schedstat"))

    before = nanoseconds()
    time.sleep(seconds)
    return (nanoseconds() - before) / seconds / 1e7
