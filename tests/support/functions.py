# SPDX-License-Identifier: GPL-2.0-or-later
"""Virtual functions in network namespaces, which stand in for guests."""

import json

from support.peers import Ends, Transfer

PF = "/sys/class/net/$VCX_NETDEV/device"
BYTES = 4 << 20


def pci_address(guest, path=PF):
    return guest.run(f"basename $(realpath {path})").stdout.strip()


def set_vfs(guest, count):
    guest.run(f"echo {count} > {PF}/sriov_numvfs")


class Vf:
    def __init__(self, guest, number):
        self.guest, self.number = guest, number
        self.path = f"{PF}/virtfn{number}"
        self.address = pci_address(guest, self.path)
        self.addr = f"10.0.2.{100 + 70 * guest.vm.machine.node + number}"
        self._inside = ["ip", "netns", "exec", f"vf{number}"]
        guest.run(f"ip netns add vf{number}")
        self.bring_up()

    def bring_up(self):
        self.guest.wait_until(f"ls {self.path}/net/* {self.path}/infiniband/*")
        self.guest.run(f"ip link set $(ls {self.path}/net) "
                       f"netns vf{self.number} name nic")
        self.run(f"ip address add {self.addr}/24 dev nic; "
                 "ip link set nic mtu 9000 up")
        self.guest.wait_until(lambda: self.addr in self.run(
            f"ibv_devinfo -v -d {self.dev}").stdout)

    @property
    def dev(self):
        return self.guest.run(f"ls {self.path}/infiniband").stdout.strip()

    @property
    def link(self):
        return json.loads(self.run("ip -j link show nic").stdout)[0]

    def start(self, words):
        return self.guest.start([*self._inside, *words])

    def run(self, script, **settings):
        return self.guest.run([*self._inside, "bash", "-ec", script],
                              **settings)

    def set(self, words):
        self.guest.run(f"ip link set $VCX_NETDEV vf {self.number} {words}")

    def query(self, topic, **arguments):
        return self.guest.vm.adapter.of_vf(self.number).query(topic,
                                                              **arguments)

    def drops(self, cause):
        return sum(row["count"] for row in self.query("drops")
                   if row["cause"] == cause)

    def await_ping(self, other):
        self.guest.wait_until(lambda: not self.run(
            f"ping -c 1 -W 1 {other.addr}", check=False).status)

    def ping_is_dropped(self, other, cause, by=None):
        """Wait for the adapter to say so, since silence proves nothing."""
        def is_dropped():
            assert self.run(f"ping -c 1 -W 0.2 {other.addr}",
                            check=False).status
            return (by or self).drops(cause) > before

        before = (by or self).drops(cause)
        self.guest.wait_until(is_dropped)


def enable(guest, count):
    set_vfs(guest, count)
    return [Vf(guest, number) for number in range(count)]


def disable(guest):
    guest.run("ip -all netns delete")
    set_vfs(guest, 0)


def transfer(client, server):
    Transfer(Ends(client, server), BYTES).start().finish()
