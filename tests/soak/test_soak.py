# SPDX-License-Identifier: GPL-2.0-or-later
"""Long runs: nothing fails, and QEMU does not grow."""

import re

import pytest

from support.peers import MIB, Ends, Transfer, addresses
from vcxlib.bench.lab import heap_bytes

REPEATS = 1000
GROWTH_KIB = 16 * 1024


def heap_kib(guest):
    return heap_bytes(guest.vm) // 1024


class Gauge:
    """Start one once the guests have done the work for the first time."""

    def __init__(self, guests):
        self._start = [(guest, heap_kib(guest)) for guest in guests]

    def assert_flat(self):
        growth = [heap_kib(guest) - start for guest, start in self._start]
        print(f"QEMU grew by {growth} KiB")
        assert max(growth) < GROWTH_KIB


@pytest.fixture
def nodes(shared_guest):
    return shared_guest(drivers=("vcx", "mlx5"), cpus=1)


def rping(ends):
    command = "rping -a {server} -p {port} -C 3 -V -v"
    assert ends.over_cm(f"{command} -s", f"{command} -c").count("ping data") \
        == 3


def ib_write_bw(ends):
    assert re.search(r"^\s*65536\s+20\s", ends.over_tcp(
        "ib_write_bw -d $VCX_DEV -x $VCX_GID -F -n 20"), re.M)


@pytest.mark.parametrize("program", [rping, ib_write_bw])
def test_repeated(nodes, program):
    """The drivers take turns at being the client."""
    for number in range(REPEATS):
        program(Ends(*nodes[::1 if number % 2 else -1]))
        if number == REPEATS // 10:
            gauge = Gauge(nodes)
    gauge.assert_flat()


def test_gibibyte_under_loss(nodes):
    for seed, guest in enumerate(nodes, 1):
        guest.add_fault(f"packet=tx,probability=0.01,seed={seed}")
    Transfer(Ends(*nodes[::-1]), 64 * MIB).start().finish()
    gauge = Gauge(nodes)
    Transfer(Ends(*nodes), 1024 * MIB).start().finish(timeout=3600)
    assert all(guest.fired() > 1000 for guest in nodes)
    gauge.assert_flat()


def test_longest_message(boot, driver):
    guest = boot(driver=driver, memory="5G", device={"max-message": "2G"})
    assert "verified 2147483648" in guest.run("longest-message",
                                              timeout=900).stdout


def test_incast(boot):
    server, *clients = guests = boot(
        drivers=("vcx", "mlx5", *["vcx"] * 6), mkey_cache="cold", cpus=1,
        memory="512M")
    targets = addresses(server, len(clients))

    def incast(size):
        transfers = [Transfer(Ends(client, server), size, address)
                     for client, address in zip(clients, targets)]
        for transfer in transfers:
            transfer.start()
        for transfer in transfers:
            transfer.finish(timeout=1800)

    incast(8 * MIB)
    gauge = Gauge(guests)
    incast(32 * MIB)
    gauge.assert_flat()
