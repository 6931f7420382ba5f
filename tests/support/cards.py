# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest with two adapters on one cable, as a host with two cards."""

import contextlib
import json

from support.harness import ALWAYS_DEVICE
from vcxlib.build.paths import SOURCE

FIRST, SECOND = "0000:00:10.0", "0000:00:11.0"
STOCK, OURS = "mlx5_ib", "vcx_ib"
MODULE = "/opt/vcx/vcx_ib.ko"
REFUSED = 125
STREAM = SOURCE / "tests/support/tcp_stream.py"


def two_cards(qemu_args=(), **settings):
    """Return the settings of a guest in which mlx5_ib drives both."""
    return dict(
        driver="mlx5", device={"addr": "10.0", "netdev": "end0"},
        qemu_args=["-netdev", "hubport,id=end0,hubid=0",
                   "-netdev", "hubport,id=end1,hubid=0",
                   "-device", "vcx,id=vcx1,addr=11.0,netdev=end1" + "".join(
                       f",{key}={value}"
                       for key, value in ALWAYS_DEVICE.items()), *qemu_args],
        # In this profile mlx5_ib does not make thousands of keys at each bind.
        append=["mlx5_core.prof_sel=0"], **settings)


def plug_in(guest):
    guest.expect_qemu("net0 has no peer|hub 0 is not connected to host",
                      required=False)
    name = netdev(guest, SECOND)
    guest.run(f"echo 0 > /proc/sys/net/ipv6/conf/{name}/accept_dad; "
              f"ip link set {name} mtu {guest.vm.machine.mtu} up")


def two_card_guest(shared_guest):
    guest = shared_guest(**two_cards())
    plug_in(guest)
    return guest


def unbound_guest(shared_guest):
    guest = two_card_guest(shared_guest)
    if is_loaded(guest):
        guest.run("vcx unbind --all")
    return guest


def bound_guest(shared_guest):
    """vcx_ib holds the first adapter alone."""
    guest = two_card_guest(shared_guest)
    if drivers(guest) != [OURS, STOCK]:
        unbound_guest(shared_guest).run(f"vcx bind {FIRST}")
    return guest


def sysfs(address):
    return f"/sys/bus/pci/devices/{address}"


def netdev(guest, address):
    return guest.run(["ls", f"{sysfs(address)}/net"]).stdout.strip()


def rdma_device(guest, address):
    return guest.run(["ls", f"{sysfs(address)}/infiniband"]).stdout.strip()


def drivers(guest):
    """The module that has finished binding each adapter, or None."""
    links = guest.run(
        f"for card in {sysfs(FIRST)} {sysfs(SECOND)}; do "
        "test -e $card/infiniband_verbs/* && "
        "readlink $card/mlx5_core.rdma.*/driver || echo; done").stdout
    return [link.rpartition("/")[2].removesuffix(".rdma") or None
            for link in links.splitlines()]


def is_loaded(guest):
    return not guest.run(f"test -d /sys/module/{OURS}", check=False).status


def assert_untouched(guest):
    assert drivers(guest) == [STOCK, STOCK] and not is_loaded(guest)


def refusal(guest, command, **settings):
    done = guest.run(command, check=False, **settings)
    assert done.status == REFUSED, done
    return done.stderr


def wait_for_first(guest):
    """Return its RDMA device, which may have another name than at the boot."""
    device = rdma_device(guest, FIRST)
    guest.wait_until(f"cd /sys/class/infiniband/{device}/ports/1; "
                     "grep ACTIVE state; cat gid_attrs/types/0")
    return device


def write_on_first(guest):
    device = wait_for_first(guest)
    # GID 0 exists from the start, but its route comes only with the address.
    guest.wait_until(f"ip -6 address show {netdev(guest, FIRST)} -tentative | "
                     "grep fe80::")
    guest.run("loopback-write", env={"VCX_DEV": device, "VCX_GID": "0"})


def link_local(guest, address):
    def find():
        links = json.loads(guest.run(
            f"ip -6 -j address show {netdev(guest, address)}").stdout)
        return links and links[0]["addr_info"][0]["local"]

    return guest.wait_until(find)


@contextlib.contextmanager
def unbroken_stream(guest):
    """One TCP connection runs from the first adapter to the second."""
    near, far = netdev(guest, FIRST), netdev(guest, SECOND)

    def read(name):
        return int(guest.run(["cat", f"/sys/class/net/{near}/{name}"]).stdout)

    def await_progress():
        stream.wait_for_output(
            rf"^block {len(stream.stdout.splitlines()) + 2}$")

    stream = guest.start(["python3", STREAM, link_local(guest, SECOND),
                          near, far])
    await_progress()
    link = read("ifindex"), read("carrier_changes")
    yield
    await_progress()
    moved = int(stream.wait().stdout.split()[-1])
    assert (read("ifindex"), read("carrier_changes")) == link
    guest.wait_until(lambda: read("statistics/tx_bytes") > moved)
