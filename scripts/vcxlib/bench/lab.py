# SPDX-License-Identifier: GPL-2.0-or-later
"""The guests that benchmarks run in."""

import contextlib
import itertools
import re
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..common.errors import VcxError
from ..vm.guest import Vm
from ..vm.machine import Machine
from ..vm.session import session

DEADLINE = 1800
# QEMU's larger mappings are guest RAM and translated code.
LARGEST_HEAP_MAPPING = 256 << 20
LISTENS_ON_TCP = "ss -Hltn sport = {port} | grep -q ."

# A port is not free again at once, so no two runs share one.
ports = itertools.count(20000)


class Outputs(NamedTuple):
    client: str
    server: str


class Job:
    def __init__(self, guest: Vm, script: str,
                 deadline: float = DEADLINE) -> None:
        self._guest = guest
        self._script = script
        self._deadline = deadline
        self._output = bytearray()
        self._errors = bytearray()
        self._process = guest.spawn(["sh", "-ec", script], self._output.extend,
                                    self._errors.extend)

    @property
    def has_ended(self) -> bool:
        return self._process.status is not None

    def wait(self, condition: Callable[[], bool]) -> None:
        """Wait until it holds, or for the job's end or its deadline."""
        self._guest.link.wait(lambda: condition() or self.has_ended,
                              self._deadline)

    def lines(self, count: int) -> list[str]:
        """Wait for the first so many."""
        self.wait(lambda: self._output.count(b"\n") >= count)
        if self._output.count(b"\n") < count:
            self.finish()
        return self._output.decode().split("\n")[:count]

    def first_line(self) -> str:
        return self.lines(1)[0]

    def write(self, text: str) -> None:
        self._process.write(text.encode())

    def finish(self) -> str:
        self._process.close_input()
        if self._process.wait(self._deadline):
            said = (self._output + self._errors).decode(errors="replace")
            raise VcxError(f"'{self._script}' failed: {said.strip()}")
        return self._output.decode()


def numbers(guest: Vm, script: str) -> list[float]:
    return list(map(float, Job(guest, script).finish().split()))


def client_and_server(guests: Sequence[Vm], server: str, client: str,
                      is_listening: str = LISTENS_ON_TCP,
                      deadline: float = DEADLINE) -> Outputs:
    """Serve in the first guest, and ask from the last.

    {server} and {port} in the three commands are filled in.
    """
    def start(guest: Vm, script: str) -> Job:
        return Job(guest, script.format(server=guests[0].machine.address,
                                        port=port), deadline)

    port = next(ports)
    listener = start(guests[0], server)
    watcher = start(guests[0], f"until {is_listening}; do sleep 0.1; done")
    listener.wait(lambda: watcher.has_ended)
    if listener.has_ended:
        listener.finish()
    watcher.finish()
    return Outputs(start(guests[-1], client).finish(), listener.finish())


@contextlib.contextmanager
def booted(driver: str, nodes: int = 1, **settings: Any) -> Iterator[list[Vm]]:
    """Boot afresh, so that no figure depends on one saved boot."""
    with session([Machine(driver=driver, node=node, nodes=nodes,
                          fresh_boot=True, **settings)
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
