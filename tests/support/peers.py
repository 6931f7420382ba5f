# SPDX-License-Identifier: GPL-2.0-or-later
"""Run the two ends of an RDMA program, in one guest or in two."""

import re
from typing import NamedTuple

from support.harness import DEADLINE, Guest
from vcxlib.bench.lab import LISTENS_ON_TCP, client_and_server

MIB = 1 << 20
# UCX makes the key that a remote flush needs only through DEVX.
NO_FLUSH_KEY = re.compile(r"flush\(remote\) is not supported|"
                          "error during flush: Unsupported operation")
LISTENS_ON_CM = "rdma resource show cm_id | grep -q LISTEN"


def addresses(guest, count):
    """Give a guest so many, since each peer-check server needs its own."""
    added = [f"10.0.2.{100 + number}" for number in range(1, count)]
    for address in added:
        guest.run(f"ip address add {address}/24 dev $VCX_NETDEV")
        guest.wait_until(f"ibv_devinfo -v | grep {address},")
    return [guest.addr, *added]


class Ends(NamedTuple):
    client: Guest
    server: Guest

    def over_tcp(self, command, client_words="{server}"):
        """For programs that meet over TCP."""
        command += " -p {port}"
        return self.run(command, f"{command} {client_words}")

    def over_cm(self, server_command, client_command):
        return self.run(server_command, client_command, LISTENS_ON_CM)

    def run(self, server_command, client_command, is_listening=LISTENS_ON_TCP):
        """Return the client's output."""
        outputs = client_and_server([self.server.vm, self.client.vm],
                                    server_command, client_command,
                                    is_listening, DEADLINE)
        assert "invalid data" not in "".join(outputs)
        return outputs.client


def ends_named(nodes, names):
    """Take the nodes by driver, and a name such as "vcx-to-mlx5"."""
    return Ends(*(nodes[name] for name in names.split("-to-")))


class Transfer:
    """A connected pair of peer-check, which waits for start()."""

    def __init__(self, ends, size=0, address=None):
        address = address or ends.server.addr
        self.server = ends.server.start(["peer-check", "server", address])
        self.server.wait_for_output("listening")
        self.client = ends.client.start(["peer-check", "client", address,
                                         size])
        self.client.wait_for_output("connected")

    def start(self):
        self.client.write("\n")
        return self

    def await_progress(self):
        reported = len(re.findall("^round", self.client.stdout, re.M))
        self.client.wait_for_output(rf"^round {8 * (reported + 2)}$")

    def finish(self, **settings):
        rounds = re.search(r"verified \d+ rounds",
                           self.client.wait(**settings).stdout)
        assert rounds[0] in self.server.wait().stdout
