# SPDX-License-Identifier: GPL-2.0-or-later
"""Counters for chosen QPs, which only mlx5_ib offers."""

import json

LINK = "link $VCX_DEV/1"


def counter_sets(guest):
    return json.loads(guest.run("rdma -j statistic qp show").stdout)


def test_counters_by_type_of_qp(mlx5_guest):
    mlx5_guest.run(f"rdma statistic qp set {LINK} auto type on")
    job = mlx5_guest.start("witness write")
    number = int(job.wait_for_output(r"QP (\w+)\ncompletion")[1], 16)
    counters, = counter_sets(mlx5_guest)
    assert number in counters["lqpn"]
    assert (counters["rx_write_requests"], counters["rx_read_requests"]) \
        == (1, 0)

    job.wait()
    assert not counter_sets(mlx5_guest)
    mlx5_guest.run(f"rdma statistic qp set {LINK} auto off")


def test_counters_for_a_qp_that_is_in_use(mlx5_guest):
    job = mlx5_guest.start("witness write")
    number = int(job.wait_for_output(r"QP (\w+)\ncompletion")[1], 16)
    mlx5_guest.run(f"rdma statistic qp bind {LINK} lqpn {number}")
    counters, = counter_sets(mlx5_guest)
    assert counters["lqpn"] == [number]

    mlx5_guest.run(f"rdma statistic qp unbind {LINK} cntn {counters['cntn']}")
    assert not counter_sets(mlx5_guest)
    job.wait()
