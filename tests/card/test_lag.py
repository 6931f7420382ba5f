# SPDX-License-Identifier: GPL-2.0-or-later
"""Two bonded ports, under both drivers."""

import pytest

from support.functions import transfer
from support.peers import Ends, Transfer

BOND = """
    ports=$(ls /sys/bus/pci/drivers/mlx5_core/*/net | grep ^eth)
    ip link add both mtu 9000 type bond mode {mode} miimon 100
    for port in $ports; do
        ip address flush $port; ip link set $port down
        ip link set $port master both
    done
    ip address add $VCX_ADDR/24 dev both
    ip link set both up"""


def devices(guest):
    return guest.run("ls /sys/class/infiniband").stdout.split()


def await_lag(guest, driver):
    name = f"{driver}_bond_0"
    guest.wait_until(lambda: devices(guest) == [name])
    guest.wait_until(f"ibv_devinfo -v -d {name} | grep $VCX_ADDR, && "
                     f"grep ACTIVE /sys/class/infiniband/{name}/ports/1/state")


def bond(guest, mode):
    guest.run(BOND.format(mode=mode))
    await_lag(guest, guest.driver)


def gids(guest):
    listed = guest.run("ibv_devinfo -v | grep -o 'GID.*' | cut -d : -f 2-")
    return sorted(listed.stdout.splitlines())


def set_link(guest, port, up):
    guest.qmp("set_link", name=f"vcx{port}", up=up)
    guest.wait_until(f"grep {'up' if up else 'down'} "
                     f"/sys/class/net/eth{port}/bonding_slave/mii_status")


@pytest.mark.parametrize("mode", ["active-backup", "balance-xor"])
def test_connection_survives_either_link(boot, driver, mode):
    host, peer = boot(drivers=(driver, "mlx5"), adapters=2, ports=2)
    bond(host, mode)
    peer.run("ip link set eth1 down")
    before = gids(host)
    busy = [Transfer(Ends(host, peer)).start(),
            Transfer(Ends(peer, host)).start()]
    for port in 0, 1, 0:
        set_link(host, port, False)
        for each in busy:
            each.await_progress()
        set_link(host, port, True)
    for each in busy:
        each.finish()
    transfer(host, host)
    host.wait_until(lambda: gids(host) == before)

    host.run("ip link delete both")
    host.wait_until(lambda: len(devices(host)) == 2)


def test_bind_moves_a_lag_between_the_drivers(boot):
    host, peer = boot(drivers=("mlx5", "mlx5"), adapters=2, ports=2)
    bond(host, "active-backup")
    second = host.run("basename $(realpath /sys/class/net/eth1/device)")
    for command, driver in ("bind", "vcx"), ("unbind", "mlx5"):
        done = host.run(f"vcx {command} {second.stdout}")
        assert "is in a LAG" in done.stderr
        await_lag(host, driver)
        transfer(peer, host)
