# SPDX-License-Identifier: GPL-2.0-or-later
"""Serves the launcher's calls; or, without a launcher, a console shell."""

import itertools
import json
import os
import re
import resource
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..common.channel import (GREETING, LONGEST_REQUEST, PORT_NAME,
                              RELAYS_AT_ONCE, Channel, Kind, encode)
from ..common.errors import VcxError
from . import (RELAY_SOCKET, clock, counters, flush, hosts, infiniband,
               qp_makers, rdma, refusals, setting, sshd, tasks, waking)
from .process import LAST_TO_DIE, Lodger, Process, set_oom_score

# A listing of every key can be long.
LONGEST_MESSAGE = 1 << 30


class Agent:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._processes: dict[int, Process] = {}
        self._process_class = Process
        self._clients: dict[int, socket.socket] = {}
        self._relays = threading.Semaphore(RELAYS_AT_ONCE)
        self._refusals = refusals.Reporter()
        self._methods: dict[str, Callable[..., Any]] = {
            "abolish": lambda number: self._processes[number].abolish(),
            "add_alias": setting.add_alias,
            "add_user": setting.add_user,
            "admit_to_ssh": sshd.admit,
            "await_links": infiniband.await_links,
            "await_sweeps": infiniband.await_sweeps,
            "bring_up": rdma.bring_up,
            "bring_up_ethernet": rdma.bring_up_ethernet,
            "bring_up_infiniband": infiniband.bring_up,
            "enter_host": setting.enter_host,
            "find_owners": qp_makers.register.find,
            "join_subnet": infiniband.join,
            "kill": lambda number, how: self._processes[number].kill(how),
            "limit_memlock": setting.limit_memlock,
            "load_core": infiniband.load_core,
            "make_identity": hosts.make_identity,
            "make_ssh_key": sshd.make_key,
            "missing_features": self._refusals.missing_features,
            "mount_share": setting.mount_share,
            "name_hosts": hosts.name_hosts,
            "packets_sent": counters.packets_sent,
            "prepare_for_saving": waking.prepare,
            "resize": lambda number, size:
                self._processes[number].resize(*size),
            "spawn": self._spawn,
            "start_sshd": sshd.start,
            "stay_up": self._stay_up,
            "step_clock": clock.step,
            "sync": flush.everything,
            "tasks": tasks.describe,
            "time": time.time,
            "wake": waking.wake,
            "watch_owners": qp_makers.register.watch,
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
            elif kind == Kind.OUTPUT_TAKEN:
                if isinstance(process := self._processes[number], Lodger):
                    process.window.release()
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

    def _stay_up(self) -> None:
        self._process_class = Lodger

    def _spawn(self, number: int, **arguments: Any) -> None:
        self._processes[number] = self._process_class(self._channel, number)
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
        # A listing of errors must have what the driver has just refused.
        if b'"query-vcx-page"' in line:
            self._refusals.catch_up()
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


def bring_up_alone(words: dict[str, str], host: str) -> dict[str, str]:
    """Take the steps that the launcher would ask for."""
    settings = words["driver"], words["mkey_cache"]
    addresses = words["addresses"].split(",")
    if words.get("VCX_LINK") != "ib":
        return rdma.bring_up(*settings, addresses, int(words["mtu"]),
                             words.get("gateway"))
    mtu = int(words["mtu"]) if "mtu" in words else None
    managing = words.get("managing", "").split(",")
    found = infiniband.bring_up(*settings, addresses, mtu, host, [
        {} if str(number) in managing else None
        for number in range(len(addresses))])
    # The user may start the node that runs OpenSM much later.
    return found | infiniband.join("managing" in words)


def run_shell(command_line: str) -> None:
    """Set up without a launcher, from the kernel's command line."""
    # Imported here, since it would slow every boot.
    from urllib.parse import unquote

    words = dict(re.findall(r"\bvcx\.(\w+)=(\S+)", command_line))
    env = {"PATH": os.environ["PATH"], "HOME": "/root", "TERM": "dumb",
           **{name: unquote(value) for name, value in words.items()
              if name.startswith("VCX_")}}
    names = env["VCX_HOSTS"].split(",")
    host = names[int(env["VCX_NODE"])]
    hosts.name_hosts(host, dict(zip(names, env["VCX_PEERS"].split())))
    hosts.make_identity()
    env |= bring_up_alone(words, host)
    if "memlock" in words:
        setting.limit_memlock(int(words["memlock"]))
    if words.get("root") == "host":
        setting.enter_host()
    for tag, word in words.items():
        if tag.startswith("share"):
            mode, _, path = word.partition(":")
            setting.mount_share(tag, unquote(path, errors="surrogateescape"),
                                mode == "ro")
        elif tag.startswith("alias"):
            setting.add_alias(*(unquote(path, errors="surrogateescape")
                                for path in word.split(":")))
    print("VCX-READY", flush=True)
    with open("/dev/ttyS0", "r+b", buffering=0) as console:
        subprocess.call(["setsid", "--ctty", "bash", "--norc"], env=env,
                        cwd="/root", stdin=console, stdout=console,
                        stderr=console)


def main() -> None:
    setting.set_memlock(resource.RLIM_INFINITY)
    command_line = Path("/proc/cmdline").read_text()
    if "vcx.standalone" in command_line.split():
        run_shell(command_line)
    else:
        set_oom_score(LAST_TO_DIE)
        clock.mend()
        port = os.open(rdma.wait_for("the launcher", find_port), os.O_RDWR)
        Agent(Channel(port, LONGEST_MESSAGE)).serve()


if __name__ == "__main__":
    main()
