# SPDX-License-Identifier: GPL-2.0-or-later
"""Counters for chosen QPs."""

import json

LINK = "link $VCX_DEV/1"


def counter_sets(guest):
    return json.loads(guest.run("rdma -j statistic qp show").stdout)


def test_counters_by_type_of_qp(guest):
    guest.run(f"rdma statistic qp set {LINK} auto type on")
    job = guest.start("witness write")
    number = int(job.wait_for_output(r"QP (\w+)\ncompletion")[1], 16)
    counters, = counter_sets(guest)
    assert number in counters["lqpn"]
    assert (counters["rx_write_requests"], counters["rx_read_requests"]) \
        == (1, 0)

    job.wait()
    assert not counter_sets(guest)
    guest.run(f"rdma statistic qp set {LINK} auto off")


def test_counters_for_a_qp_that_is_in_use(guest):
    job = guest.start("witness write")
    number = int(job.wait_for_output(r"QP (\w+)\ncompletion")[1], 16)
    guest.run(f"rdma statistic qp bind {LINK} lqpn {number}")
    counters, = counter_sets(guest)
    assert counters["lqpn"] == [number]

    guest.run(f"rdma statistic qp unbind {LINK} cntn {counters['cntn']}")
    assert not counter_sets(guest)
    job.wait()


def test_counters_for_a_qp_that_is_not_ready(guest):
    """The card takes them only once the QP is in RTS."""
    job = guest.start("verbs-test qp_is_connected_step_by_step",
                      env={"VERBS_TEST_STEP": "1"})
    job.wait_for_output("at INIT")
    number, = (qp["lqpn"] for qp in json.loads(
        guest.run("rdma -j resource show qp").stdout) if qp["state"] == "INIT")
    guest.run(f"rdma statistic qp bind {LINK} lqpn {number}")
    job.write("\n")
    job.wait_for_output("at written")
    counters, = counter_sets(guest)
    assert counters["rx_write_requests"] == 1
    job.write("\n")
    job.wait()
