# SPDX-License-Identifier: GPL-2.0-or-later
"""`--link ib`.  The suite infiniband has all that needs more than one boot."""

from support.command import vcx
from vcxlib.cli.machines import machines_from
from vcxlib.cli.main import make_parser
from vcxlib.vm import network, standalone


def machines(*words):
    return machines_from(make_parser([]).parse_args(["run", *words]))


def test_device_property_means_the_option():
    assert machines("--device", "link=IB") == machines("--link", "ib")


def test_one_node_gets_a_switch():
    machine, = machines("--link", "ib")
    with network.wired([machine]) as ((plug,),):
        assert plug.netdev.startswith("fabric,")
    assert standalone.netdev(machine, 0).startswith("fabric,")


def test_every_port_of_a_subnet_has_its_own_lid():
    first, second = machines("--link", "ib", "--nodes", "2", "--ports", "2",
                             "--adapters", "2")
    assert (list(first.managing), list(second.managing)) == ([0, 2], [])
    lids = first.lids_on(2)
    assert sorted(lids.values()) == list(range(1, 33))
    assert (lids[second.guid_on(2)], lids[second.guid_on(3)]) == (2, 18)


def test_one_node_forms_a_subnet():
    done = vcx("run", "--link", "ib", "--driver", "mlx5", "--cpus", "1",
               "--mkey-cache", "cold", "--", "sh", "-ec", """
        echo $VCX_LINK $VCX_LID $VCX_NETDEV
        ibstat $VCX_DEV 1 | grep State; iblinkinfo -t 9000 | grep -c Active
        loopback-write >&2""")
    assert done.returncode == 0, done.stderr
    assert done.stdout == b"ib 1 ib0\nState: Active\n2\n"
