# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's RDMA programs, unmodified, with both ends in one guest."""

import json
import re

import pytest

MODULES = {"vcx": "vcx_ib", "mlx5": "mlx5_ib"}
PORT = 18515


def client_and_server(guest, command):
    """Return the client's output.  The two meet over TCP first."""
    server = guest.start(f"{command} -p {PORT}")
    guest.wait_until(f"ss -Hltn sport = {PORT} | grep -q .")
    client = guest.run(f"{command} -p {PORT} localhost")
    assert "invalid data" not in server.wait().stdout
    return client.stdout


def test_devinfo(guest):
    output = guest.run(["ibv_devinfo", "-d", guest.dev]).stdout
    info = dict(re.findall(r"^\s*(\w+):\s+(.*)$", output, re.M))

    assert int(info["vendor_part_id"]) == int(guest.run(
        f"cat /sys/class/infiniband/{guest.dev}/device/device").stdout, 0)
    assert info["state"].startswith("PORT_ACTIVE")
    assert info["link_layer"] == "Ethernet"
    assert info["active_mtu"].startswith("4096")
    assert int(info["node_guid"].replace(":", ""), 16)


def test_the_chosen_driver_is_bound(guest):
    path = "/sys/bus/auxiliary/devices/mlx5_core.rdma.0/driver"
    assert guest.run(f"basename $(readlink {path})").stdout.strip() \
        == f"{MODULES[guest.driver]}.rdma"


@pytest.mark.parametrize("options", ["", "--events"], ids=["poll", "events"])
def test_rc_pingpong(guest, options):
    output = client_and_server(
        guest, f"ibv_rc_pingpong -d {guest.dev} -g {guest.gid} -c -s 10000 "
               f"-n 600 {options}")
    assert "600 iters in" in output


def test_write_bw(guest):
    output = client_and_server(
        guest, f"ib_write_bw -d {guest.dev} -x {guest.gid} -F -n 500")
    assert re.search(r"^\s*65536\s+500\s", output, re.M)


def test_mad_layer_has_qp1(guest):
    qps = json.loads(guest.run("rdma -j resource show qp").stdout)
    assert [(qp["lqpn"], qp["state"], qp["comm"]) for qp in qps
            if qp["type"] == "GSI"] == [(1, "RTS", "ib_core")]


def test_rping_connects_through_qp1(guest):
    """The kernel posts and polls the connection manager's messages."""
    rping = f"rping -a {guest.addr} -C 3 -V -v"
    server = guest.start(f"{rping} -s")
    guest.wait_until("rdma resource show cm_id | grep -q LISTEN")

    assert guest.run(f"{rping} -c").stdout.count("ping data: rdma-ping") == 3
    server.wait()


def test_an_ordinary_user_can_move_data(guest):
    guest.run("chmod 666 /dev/infiniband/uverbs*")
    assert "verified 3" in guest.run("loopback-write -n 3",
                                     user="nobody").stdout
