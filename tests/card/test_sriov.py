# SPDX-License-Identifier: GPL-2.0-or-later
"""Virtual functions in the e-switch's legacy mode, under both drivers."""

import json
import re
from pathlib import Path

import pytest

from support.complaints import expect_fatal_error, expect_refusal
from support.functions import (PF, Vf, disable, enable, pci_address, set_vfs,
                               transfer)
from support.peers import MIB, Ends, Transfer

MAC = "02:00:00:00:00:07"
OTHER_MAC = "02:00:00:00:00:08"


@pytest.fixture
def host(shared_guest, driver):
    return shared_guest(driver=driver, iommu=True, device={"vfs": "4"})


@pytest.fixture
def vfs(host):
    yield enable(host, 3)
    disable(host)


def test_roce_between_functions(host, vfs):
    assert all(vf.dev.startswith(host.driver) for vf in vfs)
    transfer(vfs[0], vfs[1])
    transfer(vfs[2], host)
    transfer(host, vfs[0])
    transfer(vfs[1], vfs[1])


def test_roce_to_another_node(boot):
    nodes = boot(drivers=("vcx", "mlx5"), device={"vfs": "1", "check": "on"})
    (near,), (far,) = (enable(node, 1) for node in nodes)
    transfer(near, far)
    transfer(far, nodes[0])
    transfer(nodes[1], near)
    assert not [row for node in nodes
                for row in node.vm.adapter.query("hazards")]


def test_mac(host, vfs):
    vfs[0].set(f"mac {MAC}")
    host.run(f"echo {vfs[0].address} | tee {vfs[0].path}/driver/unbind "
             f"{PF}/driver/bind")
    vfs[0].bring_up()
    assert vfs[0].link["address"] == MAC
    transfer(vfs[0], vfs[1])


def test_vlan(host, vfs):
    vfs[0].set("vlan 5")
    vfs[1].ping_is_dropped(vfs[0], "acl", by=vfs[0])
    vfs[1].set("vlan 5")
    transfer(vfs[0], vfs[1])
    # The VFs see no tag, but the PF does.
    host.run("ip link add link $VCX_NETDEV five type vlan id 5; "
             "ip address add 10.0.5.1/24 dev five; ip link set five up")
    vfs[0].run("ip address add 10.0.5.2/24 dev nic; ping -c 1 10.0.5.1")
    host.run("ip link delete five")
    for vf in vfs:
        vf.set("vlan 0")


def test_spoofchk(vfs):
    vfs[0].set(f"mac {MAC} spoofchk on")
    vfs[0].run(f"ip link set nic address {OTHER_MAC}")
    vfs[0].ping_is_dropped(vfs[1], "acl")
    vfs[0].run(f"ip link set nic address {MAC}")
    vfs[0].await_ping(vfs[1])
    transfer(vfs[0], vfs[1])
    vfs[0].set("spoofchk off")
    vfs[0].run(f"ip link set nic address {OTHER_MAC}")
    vfs[0].await_ping(vfs[1])


def test_only_a_trusted_function_is_promiscuous(equipped):
    """Even then it gets only the frames that are for no other function."""
    def overhears(address):
        before = unicasts(spy)
        peer.run(f"ping -c 3 -i 0.01 -W 0.1 {address}", check=False)
        return unicasts(spy) > before

    def unicasts(vf):
        return int(re.search(r"rx_vport_unicast_packets: (\d+)",
                             vf.run("ethtool -S nic").stdout)[1])

    host, peer = equipped
    host.expect_kernel("S-tagged traffic will be dropped")
    spy, other = enable(host, 2)
    peer.run(f"ip neighbour add 10.0.2.99 lladdr {OTHER_MAC} dev $VCX_NETDEV")
    spy.run("ip link set nic promisc on")
    assert not overhears("10.0.2.99")
    spy.set("trust on")
    host.wait_until(lambda: overhears("10.0.2.99"))
    other.await_ping(peer)
    assert not overhears(other.addr)
    spy.set("trust off")
    assert not overhears("10.0.2.99")
    disable(host)


def test_state(host, vfs):
    def await_carriers(*expected):
        host.wait_until(lambda: expected == tuple(
            "LOWER_UP" in vf.link["flags"] for vf in vfs))

    vfs[0].set("state disable")
    await_carriers(False, True, True)
    vfs[1].ping_is_dropped(vfs[0], "link-down", by=vfs[0])
    vfs[0].set("state enable")
    vfs[1].set("state enable")
    host.add_fault("link")
    await_carriers(True, True, False)
    transfer(vfs[0], vfs[1])
    host.clear_faults()
    for vf in vfs:
        vf.set("state auto")
    await_carriers(True, True, True)


def test_reset_and_vfio_leave_the_siblings_alone(host, vfs):
    busy = Transfer(Ends(vfs[0], vfs[1])).start()
    victim = vfs[2]
    assert "flr" in host.run(f"cat {victim.path}/reset_method").stdout
    host.run(f"""modprobe vfio-pci; cd {victim.path}
                 test $(ls iommu_group/devices) = {victim.address}
                 echo vfio-pci > driver_override
                 echo {victim.address} > driver/unbind
                 echo {victim.address} > /sys/bus/pci/drivers_probe
                 test -c /dev/vfio/$(basename $(realpath iommu_group))
                 echo 1 > reset""")
    busy.await_progress()
    host.run(f"""cd {victim.path}; echo > driver_override
                 echo {victim.address} > driver/unbind
                 echo {victim.address} > /sys/bus/pci/drivers_probe""")
    victim.bring_up()
    transfer(victim, host)
    busy.finish()


def test_a_function_dies_alone(host, vfs):
    busy = Transfer(Ends(vfs[0], vfs[1])).start()
    expect_fatal_error(host)
    host.expect_kernel(vfs[2].address)
    host.expect_kernel(vfs[2].dev, required=False)
    host.add_fault("function,vf=2,count=1")
    host.wait_until("dmesg | grep 'health recovery succeeded'")
    busy.await_progress()
    busy.finish()
    assert [row.get("vf") for row in host.vm.adapter.query("errors")
            if row.get("rule")][-1] == 2


def test_rules_and_listings_pick_a_function(host, vfs):
    host.run("vcx fault add cmd=CREATE_CQ,vf=1")
    expect_refusal(host, "CREATE_CQ")
    transfer(vfs[0], host)
    assert host.run(f"ibv_rc_pingpong -d {vfs[1].dev} -g 0",
                    check=False).status
    assert host.faults()[0]["last-hit"].endswith("on VF 1")

    def qps(options):
        return len(json.loads(host.run(f"vcx show qps --json {options}")
                              .stdout))

    before = qps(""), qps("--vf 0"), qps("--vf vf2")
    busy = Transfer(Ends(vfs[0], vfs[0])).start()
    assert (qps(""), qps("--vf 0") - 2, qps("--vf vf2")) == before
    busy.finish()
    assert vfs[2].address[-7:] in host.run("vcx show functions").stdout


def test_reload_of_the_pf(host):
    set_vfs(host, 2)
    set_vfs(host, 0)
    host.run(f"devlink dev reload pci/{pci_address(host)}")
    host.wait_for_rdma()
    vfs = enable(host, 4)
    transfer(vfs[0], vfs[3])
    disable(host)


def test_64_functions(boot):
    def own_memory(guest):
        """Leaves out the largest: guest RAM, and the code that TCG makes."""
        thread = guest.qmp("query-cpus-fast")[0]["thread-id"]
        maps = Path(f"/proc/{thread}/smaps").read_text()
        return sum(int(used) << 10 for size, used in re.findall(
            r"(?s) rw-p [^\n]*\nSize: +(\d+).*?\nAnonymous: +(\d+)", maps)
            if int(size) << 10 < 512 * MIB)

    plain = own_memory(boot(driver="mlx5", memory="3G"))
    host = boot(driver="mlx5", memory="3G", device={"vfs": "64"})
    set_vfs(host, 64)
    transfer(Vf(host, 0), Vf(host, 63))
    assert len(host.vm.adapter.query("functions",
                                     filter="state=running")) == 65
    print(f"64 VFs cost {(own_memory(host) - plain) / MIB:.1f} MiB")
    assert own_memory(host) - plain < 64 * MIB
    disable(host)
