# SPDX-License-Identifier: GPL-2.0-or-later
"""Serves the launcher's calls; or, without a launcher, a console shell."""

import itertools
import json
import os
import socket
import subprocess
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..channel import (GREETING, LONGEST_REQUEST, PORT_NAME, RELAYS_AT_ONCE,
                       Channel, Kind, encode)
from ..errors import VcxError
from . import RELAY_SOCKET, clock, rdma, tasks
from .process import LAST_TO_DIE, Process, lift_limits, set_oom_score

# A listing of every key can be long.
LONGEST_MESSAGE = 1 << 30


def mount_share(tag: str, path: str, read_only: bool) -> None:
    os.makedirs(path, exist_ok=True)
    rdma.run("modprobe", "-a", "9pnet_virtio", "9p")
    rdma.run("mount", "-t", "9p", "-o", "trans=virtio,version=9p2000.L,"
             "msize=512000,cache=mmap,access=client,"
             + ("ro" if read_only else "rw"), tag, path)


def add_user(name: str, uid: int, gid: int) -> str:
    """Give a user of the host an account, and return its home."""
    # Not in /home, which may be a share.
    home = Path("/run/home", name)
    home.mkdir(parents=True, exist_ok=True)
    os.chown(home, uid, gid)
    for file, line in (("passwd", f"{name}:x:{uid}:{gid}::{home}:/bin/bash"),
                       ("group", f"{name}:x:{gid}:")):
        path = Path("/etc", file)
        path.write_text(f"{line}\n{path.read_text()}")
    return str(home)


class Agent:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._processes: dict[int, Process] = {}
        self._clients: dict[int, socket.socket] = {}
        self._relays = threading.Semaphore(RELAYS_AT_ONCE)
        self._methods: dict[str, Callable[..., Any]] = {
            "add_user": add_user,
            "bring_up": rdma.bring_up,
            "bring_up_ethernet": rdma.bring_up_ethernet,
            "kill": lambda number: self._processes[number].kill(),
            "mount_share": mount_share,
            "resize": lambda number, size:
                self._processes[number].resize(*size),
            "spawn": self._spawn,
            "sync": os.sync,
            "tasks": tasks.describe,
        }

    def serve(self) -> None:
        listener = socket.create_server(RELAY_SOCKET, family=socket.AF_UNIX)
        os.chmod(RELAY_SOCKET, 0o666)
        threading.Thread(target=self._relay, args=[listener],
                         daemon=True).start()
        self._channel.send(Kind.ANSWER, GREETING, encode({"return": None}))
        while True:
            kind, number, data = self._channel.receive()
            if kind == Kind.CALL:
                self._answer(number, **json.loads(data))
            elif kind == Kind.STDIN:
                self._processes[number].write(data)
            elif kind == Kind.ANSWER:
                self._relays.release()
                threading.Thread(target=self._deliver, args=[number, data],
                                 daemon=True).start()

    def _answer(self, number: int, method: str,
                arguments: dict[str, Any]) -> None:
        try:
            answer = {"return": self._methods[method](**arguments)}
        except (VcxError, OSError) as error:
            answer = {"error": str(error)}
        self._channel.send(Kind.ANSWER, number, encode(answer))

    def _spawn(self, number: int, **arguments: Any) -> None:
        self._processes[number] = Process(self._channel, number)
        self._processes[number].run(**arguments)

    def _relay(self, listener: socket.socket) -> None:
        """Pass on one request for each connection from the vcx command."""
        for number in itertools.count():
            client = self._clients[number] = listener.accept()[0]
            threading.Thread(target=self._forward, args=[number, client],
                             daemon=True).start()

    def _forward(self, number: int, client: socket.socket) -> None:
        with client.makefile("rb") as request:
            line = request.readline(LONGEST_REQUEST)
        self._relays.acquire()
        self._channel.send(Kind.CALL, number, line)

    def _deliver(self, number: int, answer: bytes) -> None:
        with self._clients.pop(number) as client:
            try:
                client.sendall(answer)
            except OSError:
                pass


def find_port() -> Path | None:
    for name in Path("/sys/class/virtio-ports").glob("*/name"):
        if name.read_text().strip() == PORT_NAME:
            return Path("/dev", name.parent.name)
    return None


def main() -> None:
    lift_limits()
    if "vcx.standalone" in Path("/proc/cmdline").read_text().split():
        env = {"PATH": os.environ["PATH"], "HOME": "/root", "TERM": "dumb"}
        env |= rdma.bring_up()
        print("VCX-READY", flush=True)
        with open("/dev/ttyS0", "r+b", buffering=0) as console:
            subprocess.call(["setsid", "--ctty", "bash", "--norc"], env=env,
                            cwd="/root", stdin=console, stdout=console,
                            stderr=console)
    else:
        set_oom_score(LAST_TO_DIE)
        clock.mend()
        port = os.open(rdma.wait_for("the launcher", find_port), os.O_RDWR)
        Agent(Channel(port, LONGEST_MESSAGE)).serve()


if __name__ == "__main__":
    main()
