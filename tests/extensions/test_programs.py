# SPDX-License-Identifier: GPL-2.0-or-later
"""UCX and perftest, unmodified, on DC and DEVX between two nodes."""

import re

import pytest

from support.peers import NO_FLUSH_KEY

SIZES = {"tag_bw": 100000, "ucp_put_bw": 100000, "ucp_get": 100000,
         "ucp_am_bw": 100000, "ucp_fadd": 4, "ucp_swap": 8, "ucp_cswap": 4}
# UCX connects its RC QPs by way of UD.
TRANSPORTS = ["dc_mlx5", "rc_mlx5,ud_mlx5"]
ATOMICS = "cat /sys/class/infiniband/$VCX_DEV/ports/1/hw_counters/rx_atomic_*"


def run_ucx(ends, test, transports, devx="y"):
    before = int(ends.server.run(ATOMICS).stdout)
    output = ends.over_tcp(
        f"UCX_TLS={transports} UCX_IB_MLX5_DEVX={devx} "
        "< /dev/ptmx ucx_perftest",
        f"{{server}} -t {test} -s {SIZES[test]} -n 50 -w 5")
    assert re.search(r"^Final:\s+50\s", output, re.M)
    for line in re.findall("UCX +(?:ERROR|WARN).*", output):
        assert devx == "n" and NO_FLUSH_KEY.search(line)
    # Without DEVX, UCX knows of no masked atomics, and sends messages instead.
    if SIZES[test] <= 8 and devx == "y":
        assert int(ends.server.run(ATOMICS).stdout) >= before + 50


@pytest.mark.parametrize("test", SIZES)
@pytest.mark.parametrize("devx", ["y", "n"])
@pytest.mark.parametrize("transports", TRANSPORTS)
def test_ucx(pair, transports, devx, test):
    run_ucx(pair, test, transports, devx)


@pytest.mark.parametrize("test", ["tag_bw", "ucp_get", "ucp_fadd"])
def test_dc_under_loss(pair, test):
    for node in pair:
        node.add_fault("packet=rx,drop,every=37")
    run_ucx(pair, test, "dc_mlx5")
    assert pair.client.fired() + pair.server.fired()


@pytest.mark.parametrize("test", ["tag_bw", "ucp_put_bw", "ucp_fadd"])
def test_dc_under_the_checker(checked_pair, test):
    run_ucx(checked_pair, test, "dc_mlx5")


@pytest.mark.parametrize("command", [
    "ib_write_bw -c DC", "ib_read_bw -c DC", "ib_send_bw -c DC",
    "ib_atomic_bw -c DC", "ib_write_bw -c DC --odp",
    "ib_write_bw -c DC --log_dci_streams=2 -q 2",
    "ib_read_bw --use-null-mr",
])
def test_perftest(pair, command):
    output = pair.over_tcp(f"{command} -d $VCX_DEV -x $VCX_GID -F -n 100")
    assert re.search(r"^ \d+ +[12]00 ", output, re.M)


def test_send_queue_takes_a_rate(pair):
    rate = "/sys/class/net/$VCX_NETDEV/queues/tx-0/tx_maxrate"
    before = pair.client.counts()["SET_PP_RATE_LIMIT"]
    pair.client.run(f"echo 10 > {rate}; ping -c 1 {pair.server.addr}; "
                    f"echo 0 > {rate}")
    assert pair.client.counts()["SET_PP_RATE_LIMIT"] == before + 2
