# SPDX-License-Identifier: GPL-2.0-or-later
"""What operators' tools read and set."""

import json
import re

import pytest

from support.functions import PF, pci_address, transfer

DEBUGFS = f"/sys/kernel/debug/mlx5/$(basename $(realpath {PF}))"


@pytest.fixture
def host(equipped):
    return equipped.client


def said(guest, command, **settings):
    """Return the output with its columns closed up."""
    done = guest.run(f"pci={pci_address(guest)}; {command}", **settings)
    return re.sub(r"[ \t]+", " ", done.stdout)


@pytest.mark.parametrize("command, expected", [
    ("devlink dev info pci/$pci", ["fw.version 16.35.1012", "fw.psid VCX"]),
    ("ethtool -m $VCX_NETDEV", ["(QSFP28)", "Vendor name : vcx"]),
    ("ethtool -t $VCX_NETDEV", ["result is PASS", "Loopback Test 0"]),
    (f"cat {PF}/hwmon/*/temp1_input", ["45000"]),
    (f"cat {PF}/current_link_speed {PF}/current_link_width",
     ["8.0 GT/s PCIe\n16"]),
    ("mstflint -d $pci query", ["FW Version: 16.35.1012", "PSID: VCX"]),
    ("mstvpd $pci", ["PN: VCX-100G"]),
    ("mstmget_temp -d $pci", ["45"]),
])
def test_reading(host, command, expected):
    output = said(host, command)
    assert not [text for text in expected if text not in output], output


@pytest.mark.parametrize("change, query, expected", [
    ("ethtool -A $VCX_NETDEV rx on tx off", "ethtool -a $VCX_NETDEV",
     "RX: on\nTX: off"),
    ("ethtool --set-fec $VCX_NETDEV encoding off",
     "ethtool --show-fec $VCX_NETDEV", "Active FEC encoding: Off"),
    ("dcb pfc set dev $VCX_NETDEV prio-pfc 3:on",
     "dcb pfc show dev $VCX_NETDEV", "2:off 3:on"),
    ("dcb ets set dev $VCX_NETDEV tc-tsa all:strict 0:ets 1:ets "
     "tc-bw all:0 0:30 1:70", "dcb ets show dev $VCX_NETDEV", "0:30 1:70"),
    ("dcb app add dev $VCX_NETDEV dscp-prio 26:5",
     "dcb -N app show dev $VCX_NETDEV", "26:5"),
    (f"echo 40 > {DEBUGFS}/cc_params/np_cnp_dscp",
     f"cat {DEBUGFS}/cc_params/np_cnp_dscp", "40"),
    ("mstconfig -y -d $pci set SRIOV_EN=0 NUM_OF_VFS=8",
     "mstconfig -d $pci query", "NUM_OF_VFS 8"),
])
def test_setting(host, change, query, expected):
    assert expected not in said(host, query)
    said(host, change)
    assert expected in said(host, query)


@pytest.mark.parametrize("command", [
    "mstlink -d $pci", "mstflint -d $pci verify", "mstfwreset -d $pci query",
    "mstconfig -y -d $pci set NUM_OF_VFS=65",
])
def test_other_tools_say_why_they_fail(host, command):
    assert re.search(r"(?s)-E- .*status [13]$",
                     said(host, f"{command} 2>&1 || echo status $?"))


@pytest.mark.parametrize("is_reversed", [False, True])
def test_marked_packets_bring_cnps(equipped, is_reversed):
    def counters(guest):
        return json.loads(guest.run(
            "rdma -j statistic show link $VCX_DEV/1").stdout)[0]

    def growth(guest, before, name):
        return counters(guest)[name] - before[name]

    sender, receiver = equipped[::-1] if is_reversed else equipped
    of_sender, of_receiver = counters(sender), counters(receiver)
    receiver.add_fault("packet=rx,mark,every=10")
    transfer(sender, receiver)
    marks = growth(receiver, of_receiver, "np_ecn_marked_roce_packets")
    assert marks == receiver.fired()
    assert 0 < growth(receiver, of_receiver, "np_cnp_sent") <= marks
    sender.wait_until(lambda: growth(receiver, of_receiver, "np_cnp_sent") <=
                      growth(sender, of_sender, "rp_cnp_handled") +
                      growth(sender, of_sender, "rp_cnp_ignored"))
    assert growth(sender, of_sender, "rp_cnp_handled")
