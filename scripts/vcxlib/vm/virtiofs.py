# SPDX-License-Identifier: GPL-2.0-or-later
"""The virtiofsd processes that serve shared folders, one for each.

virtiofsd passes a guest's file names to the host unchecked, and its own
sandboxes need root or user namespaces.  Landlock needs neither.
"""

import contextlib
import ctypes
import os
import re
import socket
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from ..build import system
from ..build.ingredients import KEEP_PATH
from . import hostfiles, registry
from .logs import Log
from .machine import Machine, Share
from .qemu import tied_to_us

SYS_LANDLOCK_CREATE_RULESET = 444
LANDLOCK_CREATE_RULESET_VERSION = 1
# The first version that lets a file move to another folder.
LEAST_LANDLOCK = 2
READ = "read-file,read-dir"
WRITE = ("write-file,remove-dir,remove-file,make-char,make-dir,make-reg,"
         "make-sock,make-fifo,make-block,make-sym,refer")

OPTIONS = [
    "--sandbox=none", "--log-level=error",
    # Every access goes to the host.  So nodes see each other's writes at once,
    # an append is never split, and only files in use cost a descriptor.
    "--cache=never", "--allow-mmap",
    # Without killpriv-v2, each write would first ask for an attribute.
    "--xattr", "--killpriv-v2"]
# virtiofsd needs all of the guest's RAM in files, which these would undo.
OWN_MEMORY = re.compile(r"--?(m|mem-path|numa)$|.*\bmemory(-backend|\.\w+)=")
# Run by root, virtiofsd insists on these capabilities, which a container can
# lack.  It can be told to do without the spare ones.
NEEDED_CAPABILITIES = {"chown": 0, "dac_override": 1, "fowner": 3, "fsetid": 4,
                       "setgid": 6, "setuid": 7, "setpcap": 8}
SPARE_CAPABILITIES = {"mknod": 27, "setfcap": 31}


def root_lacks(capabilities: Mapping[str, int]) -> list[str]:
    status = Path("/proc/self/status").read_bytes()
    held = int(status.partition(b"\nCapEff:")[2].split()[0], 16)
    return [name for name, bit in capabilities.items()
            if not os.geteuid() and not held >> bit & 1]


def has_landlock() -> bool:
    version: int = ctypes.CDLL(None).syscall(
        SYS_LANDLOCK_CREATE_RULESET, None, ctypes.c_size_t(0),
        LANDLOCK_CREATE_RULESET_VERSION)
    return version >= LEAST_LANDLOCK


def obstacle(machine: Machine) -> str | None:
    """Say why this guest has to use 9p instead, if it does."""
    if not has_landlock():
        return "the host has no Landlock (Linux 5.19) to confine virtiofsd"
    if lacking := root_lacks(NEEDED_CAPABILITIES):
        return f"root lacks CAP_{lacking[0].upper()}, which virtiofsd wants"
    if any(map(OWN_MEMORY.match, machine.qemu_args)):
        return "--qemu-arg sets up the guest's memory"
    return system.lack_of_virtiofs(machine.kernel)


def confinement(folder: str, read_only: bool) -> list[str]:
    """The words before a command that is to reach only this folder."""
    rules = {system.virtiofsd_folder(): f"{READ},execute", "/proc": READ,
             folder: READ if read_only else f"{READ},{WRITE}"}
    return [*system.debian_program("usr/bin/setpriv"), "--no-new-privs",
            f"--landlock-access=fs:{READ},{WRITE},execute",
            *(f"--landlock-rule=path-beneath:{rights}:{path}"
              for path, rights in rules.items())]


def ownership() -> list[str]:
    """Unless the user is root, the user owns all that the guest creates."""
    if not os.geteuid():
        spare = ":".join(f"-{name}" for name in root_lacks(SPARE_CAPABILITIES))
        return [f"--modcaps={spare}"] if spare else []
    return [f"--translate-{kind}=squash-guest:0:{own}:{2**32 - 1}"
            for kind, own in (("uid", os.geteuid()), ("gid", os.getegid()))]


class Server:
    """A running virtiofsd.  QEMU is to get its `connection`."""

    def __init__(self, share: Share, process: "subprocess.Popen[bytes]",
                 connection: socket.socket, log: Log) -> None:
        self.connection = connection
        self._share = share
        self._process = process
        self._log = log

    def failure(self) -> str | None:
        """Once QEMU has gone, virtiofsd ends too, but with status 0."""
        if not (status := self._process.poll()):
            return None
        self._log.catch_up()
        how = (f"was killed by signal {-status}" if status < 0
               else f"ended with status {status}")
        return ": ".join([f"the virtiofsd that served {self._share.path} "
                          f"{how}", *self._log.first_lines[:1]])

    def watch(self, report: Callable[[str], None]) -> None:
        """A guest would wait for ever for a server that has died."""
        def wait() -> None:
            self._process.wait()
            if failure := self.failure():
                report(failure)

        threading.Thread(target=wait, daemon=True).start()


@contextlib.contextmanager
def serve(share: Share, machine: Machine, name: str) -> Iterator[Server]:
    """The server ends with the calling thread, as QEMU does."""
    address = registry.socket_path(name, machine.node).with_suffix(".fs")
    with contextlib.ExitStack() as stack:
        log = stack.enter_context(Log())
        fd = os.open(hostfiles.resolve(share.path, machine.exposed), os.O_PATH)
        stack.callback(os.close, fd)
        folder = f"/proc/self/fd/{fd}/."
        with registry.listening(address) as listener:
            connection = stack.enter_context(registry.connect(address))
            process = subprocess.Popen(
                [*tied_to_us(), *confinement(folder, share.read_only),
                 *system.debian_program("usr/libexec/virtiofsd", "--preload",
                                        KEEP_PATH),
                 *OPTIONS, *ownership(),
                 *(["--readonly"] if share.read_only else []),
                 f"--shared-dir={folder}", f"--fd={listener.fileno()}"],
                stdin=subprocess.DEVNULL, stdout=log.writer, stderr=log.writer,
                env={"PATH": os.environ.get("PATH", os.defpath)},
                # Unless it can read its current folder, it concludes that
                # there is no openat2(), and lets lookups leave the share.
                cwd=system.virtiofsd_folder(),
                pass_fds=[fd, listener.fileno()], start_new_session=True)
        stack.callback(process.wait)
        stack.callback(process.kill)
        yield Server(share, process, connection, log)
