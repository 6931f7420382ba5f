# SPDX-License-Identifier: GPL-2.0-or-later
"""Other people's RDMA programs, unmodified, which address peers by LID."""

import re

import pytest

from support.peers import MIB, Ends, Transfer
from support.subnet import PATIENT, switch_lid


@pytest.mark.parametrize("kind", ["rc", "uc", "ud", "srq"])
def test_pingpong(ends, kind):
    output = ends.over_tcp(f"ibv_{kind}_pingpong -d $VCX_DEV -c -e -n 50 "
                           f"-s {4096 if kind == 'ud' else 10000}")
    assert re.search(rf"remote address: LID {ends.server.lid:#06x},.* GID ::$",
                     output, re.M)
    assert "50 iters in" in output


@pytest.mark.parametrize("kind", ["rc", "ud"])
def test_pingpong_with_a_global_route_header(apart, kind):
    output = apart.over_tcp(
        f"ibv_{kind}_pingpong -d $VCX_DEV -g $VCX_GID -c -e -n 50")
    assert "GID fe80::" in output and "50 iters in" in output


def test_xrc_pingpong(apart):
    assert "success" in apart.over_tcp("ibv_xsrq_pingpong -d $VCX_DEV -n 20")


@pytest.mark.parametrize("program", [
    "ib_send_bw", "ib_write_bw", "ib_read_bw", "ib_atomic_bw",
    "ib_send_bw -c UC", "ib_send_bw -c UD", "ib_write_bw -S 3", "ib_read_lat"])
def test_perftest(apart, program):
    output = apart.over_tcp(f"{program} -d $VCX_DEV -F -n 100")
    assert re.search(r"Link type +: IB", output) and "GID" not in output
    assert re.search(r"^\s*\d+\s+100\s", output, re.M)


def test_dc(trio):
    output = Ends(trio[0], trio[2]).over_tcp(
        "ib_write_bw -d $VCX_DEV -F -n 100 -c DC")
    assert re.search(r"^\s*65536\s+100\s", output, re.M)


def test_checked_transfer_over_the_connection_manager(ends):
    Transfer(ends, 4 * MIB).start().finish()


@pytest.mark.parametrize("program, success", [
    ("rping -C 5 -V -v -a {server}", "ping data: rdma-ping-4"),
    ("ucmatose -c 4", "return status 0"), ("udaddy -c 2", "return status 0")],
    ids=["rping", "ucmatose", "udaddy"])
def test_examples_of_librdmacm(apart, program, success):
    server, client = (("-s", "-c") if program.startswith("rping")
                      else ("-b {server}", "-s {server}"))
    assert success in apart.over_cm(f"{program} {server}",
                                    f"{program} {client}")


@pytest.mark.parametrize("transport", ["rc_verbs", "rc_mlx5", "ud_mlx5"])
def test_ucx(apart, transport):
    # Unless its input is a terminal, it expects to be started by mpirun.
    output = apart.over_tcp(
        f"UCX_TLS={transport},ud_mlx5 UCX_LOG_LEVEL=info </dev/ptmx "
        "ucx_perftest", "{server} -t tag_bw -s 100000 -n 50 -w 5")
    assert f"tag({transport}" in output
    assert re.search(r"^Final:\s+50\s", output, re.M)


def test_multicast_reaches_only_the_members(trio, member):
    mckey = "stdbuf -oL mckey -m 239.1.2.3 -b $VCX_ADDR -C 5"
    receivers = [guest.start(mckey) for guest in trio if guest is not member]
    groups = {job.wait_for_output(r"joined dgid: (\S+) mlid (\w+)").groups()
              for job in receivers}
    (gid, lid), = groups
    assert gid in member.run(f"saquery {PATIENT} -g").stdout
    routes = member.run(f"ibroute {PATIENT} -M {switch_lid(member)}").stdout
    assert re.search(rf"^{lid} .*", routes, re.M)[0][6:].split() == ["x", "x"]

    member.run(f"{mckey} -s")
    for job in receivers:
        assert "data transfers complete" in job.wait().stdout
    member.wait_until(f"! saquery {PATIENT} -g | grep {gid}")
