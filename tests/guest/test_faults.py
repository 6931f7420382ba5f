# SPDX-License-Identifier: GPL-2.0-or-later
"""What a program sees of each kind of fault, and that all works afterwards."""

import re

import pytest

from support.complaints import expect_fatal_error, expect_refusal, timed_out
from support.mkeys import cause_fatal_error, drop_idle_keys


@pytest.fixture
def guest(frail_guest):
    # With BlueFlame, the first context makes queues of the kernel's own.
    frail_guest.run("ibv_devinfo")
    yield frail_guest
    frail_guest.clear_faults()
    frail_guest.run("loopback-write")


def complaint(guest, rule):
    guest.add_fault(rule)
    result = guest.run("loopback-write", check=False)
    assert result.status == 1 and guest.fired()
    return result.stderr.strip().removeprefix("loopback-write: ")


def witness(guest, kind, expected):
    job = guest.start(["witness", kind])
    job.wait_for_output(expected)
    return job.wait().stdout


@pytest.mark.parametrize("rule, seen", [
    ("cmd=ALLOC_PD", "ibv_alloc_pd: Resource temporarily unavailable"),
    ("cmd=CREATE_CQ,status=limit-exceeded",
     "ibv_create_cq: Cannot allocate memory"),
    ("cmd=CREATE_QP,after=1,status=internal-error",
     "ibv_create_qp: Input/output error"),
    ("cmd=RTR2RTS_QP,delay=50ms,status=bad-qp-state",
     "ibv_modify_qp to RTS: Invalid argument"),
])
def test_command(guest, rule, seen):
    expect_refusal(guest, re.match(r"cmd=(\w+)", rule)[1])
    assert complaint(guest, rule) == seen


def test_lost_command(guest):
    guest.expect_kernel(timed_out("CREATE_CQ"))
    assert complaint(guest, "cmd=CREATE_CQ,drop,count=1") \
        == "ibv_create_cq: Connection timed out"
    guest.run("loopback-write")
    guest.expect_kernel("completion arrived after timeout")
    guest.clear_faults()
    guest.wait_until(lambda: "arrived after" in str(guest.kernel_log.lines()))


@pytest.mark.parametrize("rule", [
    "cmd=any,delay=5ms", "umr,delay=20ms", "wqe=any,delay=20ms",
    "packet=tx,count=3", "packet=rx,corrupt,every=50,count=2",
    "packet=tx,duplicate", "packet=rx,reorder,every=7",
    "packet=tx,delay=1ms,probability=0.5,seed=1",
])
def test_program_does_not_notice(guest, rule):
    guest.add_fault(rule)
    guest.run("loopback-write")
    assert guest.fired()


@pytest.mark.parametrize("kind, status, seen", [
    ("send", "rnr-retry-exceeded", "RNR retry counter exceeded"),
    ("write", "remote-access", "remote access error"),
    ("read", "retry-exceeded", "transport retry counter exceeded"),
    ("atomic", "local-protection", "local protection error"),
])
def test_work_request(guest, kind, status, seen):
    guest.add_fault(f"wqe={kind},status={status},syndrome=0x88")
    output = witness(guest, kind, f"^completion: {seen}, vendor error 0x88")
    qp = re.search(r"QP 0x\w+", output)[0]
    assert guest.faults()[0]["last-hit"] == f"{kind} at WQE 0 of {qp}"


def test_lost_work_request(guest):
    guest.add_fault("wqe=write,drop")
    job = guest.start("witness write")
    number = int(job.wait_for_output(r"QP (\w+)\n")[1], 0)
    qp, = (each for each in guest.vm.adapter.query("qps")
           if each["number"] == number)
    assert (qp["state"], qp["sends"]) == ("rts", 1)
    assert "completion: Work Request Flushed Error" in job.wait().stdout


def test_all_packets_lost(guest):
    guest.expect_qemu("did not acknowledge")
    guest.add_fault("packet=rx")
    witness(guest, "write", "^completion: transport retry counter exceeded")


def test_overrun(guest):
    guest.expect_kernel("CQ error on CQN")
    guest.add_fault("cq")
    output = witness(guest, "write", "^event: local work queue catastrophic")
    assert "event: CQ error" in output and "completion" not in output


def test_lost_completion(guest):
    guest.add_fault("cq,drop")
    assert "completion" not in witness(guest, "write", "posted")
    assert guest.fired() == 1


def test_link(guest):
    job = guest.start("witness write")
    job.wait_for_output("completion: success")
    guest.add_fault("link")
    guest.wait_until("ibv_devinfo | grep PORT_DOWN")
    # Known of mlx5_ib: it misses the first loss of a link that it found up.
    if guest.driver == "vcx":
        job.wait_for_output("^event: port error")
    guest.clear_faults()
    job.wait_for_output("^event: port active")
    guest.run("ping -c 1 -w 60 10.0.2.2")


@pytest.mark.parametrize("kind, command, limit, errno", [
    ("qps", "CREATE_QP", 50, "ENOMEM"), ("cqs", "CREATE_CQ", 100, "ENOMEM"),
    ("mrs", "CREATE_MKEY", 6400, "EAGAIN")])
def test_limit(guest, kind, command, limit, errno):
    expect_refusal(guest, command)
    guest.expect_qemu(f"is left of the {limit} allowed")
    count, seen = guest.run(["witness", kind]).stdout.strip().split(", then ")
    assert seen == errno and limit - 30 < int(count) < limit
    if guest.driver == "mlx5":
        # Known of mlx5_ib: it keeps idle keys even when others need them.
        drop_idle_keys(guest)


def test_failed_umr(guest):
    if guest.driver == "vcx":
        guest.expect_kernel("vcx_ib: UMR failed")
    else:
        # Known of mlx5_ib: it warns.
        guest.expect_kernel("WARNING: .* mlx5r_umr_post_send_wait")
        guest.expect_kernel("reg umr failed|WC error: 6|cqe_dump")
        if guest.has_oldest_mlx5_ib:
            guest.expect_kernel(r"dump error cqe|\] 000000\d0:( \w\w){16}$")
    assert complaint(guest, "umr,count=1").startswith("ibv_reg_mr: ")
    if guest.driver == "mlx5":
        guest.kernel_log.excuse_splat("mlx5r_umr_post_send_wait")


def test_lost_umr(guest):
    if guest.driver == "vcx":
        guest.expect_kernel("vcx_ib: UMR timed out")
        assert complaint(guest, "umr,drop,count=1") \
            == "ibv_reg_mr: Connection timed out"
        return

    # Known of mlx5_ib: it waits until something else ends the wait.
    expect_fatal_error(guest)
    guest.add_fault("umr,drop,count=1")
    job = guest.start("loopback-write")
    guest.wait_until(lambda: re.search(
        r"loopback-write .* state D\n(  .*\n)*  mlx5r_umr_post_send_wait",
        guest.vm.link.call("tasks")))
    cause_fatal_error(guest)
    assert "ibv_reg_mr: " in job.wait(check=False).stderr
    guest.wait_for_rdma()
