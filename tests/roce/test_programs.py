# SPDX-License-Identifier: GPL-2.0-or-later
"""Other people's RDMA programs, unmodified."""

import re

import pytest

from support.peers import LISTENS_ON_CM, Ends
from vcxlib.bench.lab import ports

DEVICE = "-d $VCX_DEV"


@pytest.mark.parametrize("kind", ["rc", "uc", "ud", "srq"])
def test_pingpong(ends, kind):
    output = ends.over_tcp(
        f"ibv_{kind}_pingpong {DEVICE} -g $VCX_GID -c -e -n 100 "
        f"-s {1000 if kind == 'ud' else 10000}")
    assert "100 iters in" in output


def test_polled_pingpong(nodes, driver):
    """It goes round its receive queue of 500."""
    assert "600 iters in" in Ends(nodes[driver], nodes[driver]).over_tcp(
        f"ibv_rc_pingpong {DEVICE} -g $VCX_GID -c -s 10000 -n 600")


def test_xrc_pingpong(apart):
    assert "success" in apart.over_tcp(
        f"ibv_xsrq_pingpong {DEVICE} -g $VCX_GID -n 20")


def test_rping(ends):
    rping = "rping -a {server} -p {port} -C 5 -S 5000 -V -v"
    output = ends.over_cm(f"{rping} -s", f"{rping} -c")
    assert output.count("ping data: rdma-ping") == 5


@pytest.mark.parametrize("program", ["ucmatose -c 4", "udaddy -c 2"])
def test_connection_manager(ends, program):
    output = ends.over_cm(f"{program} -b {{server}}",
                          f"{program} -s {{server}}")
    assert "data transfers complete" in output
    assert "return status 0" in output


def perftest_over_cm(ends, command):
    """It connects twice, and crashes if the second listener comes late.

    So the second request is lost until then, and Linux sends it again.
    """
    command += f" -R -p {next(ports)}"
    server = ends.server.start(command)
    ends.server.wait_until(LISTENS_ON_CM)
    # The first request and its "ready to use", and in one guest the reply too.
    first_connection = 3 if ends.client is ends.server else 2
    gsi, = ends.client.vm.adapter.query("qps", filter="service=gsi")
    ends.client.add_fault(
        f"packet=tx,qp={gsi['number']},after={first_connection}")
    client = ends.client.start(f"{command} {ends.server.addr}")
    ends.client.wait_until(ends.client.fired)
    ends.server.wait_until(LISTENS_ON_CM)
    ends.client.clear_faults()
    output = client.wait().stdout
    assert "invalid data" not in output + server.wait().stdout
    return output


@pytest.mark.parametrize("with_cm", [False, True], ids=["tcp", "cm"])
@pytest.mark.parametrize("verb", ["send", "write", "read", "atomic"])
def test_perftest(ends, verb, with_cm):
    command = f"ib_{verb}_bw {DEVICE} -F -n 100"
    output = (perftest_over_cm(ends, command) if with_cm
              else ends.over_tcp(command + " -x $VCX_GID"))
    assert re.search(r"^\s*(8|65536)\s+100\s", output, re.M)


def test_perftest_with_paging(apart):
    # mlx5_ib maps the pages that are there as it registers them.
    ours, = (guest for guest in apart if guest.driver == "vcx")
    before = ours.counts()["PAGE_FAULT_RESUME"]
    output = apart.over_tcp(
        f"ib_write_bw {DEVICE} -F -n 100 -x $VCX_GID --odp")
    assert re.search(r"^\s*65536\s+100\s", output, re.M)
    assert ours.counts()["PAGE_FAULT_RESUME"] > before


@pytest.mark.parametrize("transports", [
    "all", "rc_verbs,ud_verbs", "rc_mlx5,ud_mlx5", "ud_mlx5"])
def test_ucx(apart, transports):
    # Unless its input is a terminal, it expects to be started by mpirun.
    output = apart.over_tcp(
        f"UCX_TLS={transports} UCX_LOG_LEVEL=info < /dev/ptmx ucx_perftest",
        "{server} -t tag_bw -s 100000 -n 50 -w 5")
    assert re.search(r"^Final:\s+50\s", output, re.M)
    lane = "(rc|ud)_" if transports == "all" else transports.split(",")[0]
    assert re.search(rf"tag\({lane}", output)


def test_libfabric(apart):
    command = "fi_pingpong -p verbs -e msg -c -I 20 -S 65536"
    output = apart.run(command + " -B {port}",
                       command + " -P {port} {server}")
    assert re.search(r"^64k\s+20\s+=20\s", output, re.M)


def test_multicast(ends):
    mckey = "mckey -m 239.1.2.3 -b $VCX_ADDR -C 5"
    receiver = ends.server.start(f"stdbuf -oL {mckey}")
    receiver.wait_for_output("joined dgid")
    ends.client.run(f"{mckey} -s")
    assert "data transfers complete" in receiver.wait().stdout
