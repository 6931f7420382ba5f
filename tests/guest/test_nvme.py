# SPDX-License-Identifier: GPL-2.0-or-later
"""NVMe over RDMA in one guest: kernel SRQs, fast registration and drains."""

import json

from support import mkeys
from support.complaints import expect_fatal_error
from support.nvme import CONNECT, NAME, SRQ_SIZE, START_TARGET, STOP_TARGET


def copy_and_compare(guest, block, count):
    dd = f"dd bs={block} count={count} status=none"
    guest.run(f"{dd} if=/dev/urandom of=/tmp/data iflag=fullblock; "
              f"{dd} if=/tmp/data of=/dev/nvme0n1 oflag=direct; "
              f"cmp -n $(stat -c %s /tmp/data) /tmp/data /tmp/disk; "
              f"{dd} if=/dev/nvme0n1 iflag=direct | cmp - /tmp/data")


def show(guest, kind):
    return json.loads(guest.run(f"rdma -j -dd resource show {kind}").stdout)


def target_srqs(guest):
    return [srq for srq in show(guest, "srq") if srq["comm"] == "nvmet_rdma"]


def test_nvme_target_with_srq(guest):
    guest.run(START_TARGET)
    keys = len(guest.mkeys())

    # Lists of pages inside the WQE and outside; twice round the SRQ.
    for block, count in ("16K", SRQ_SIZE + 1), ("1M", 4):
        guest.run(CONNECT)
        guest.wait_until("test -b /dev/nvme0n1")
        copy_and_compare(guest, block, count)

        assert any(srq.get("lqpn") for srq in target_srqs(guest))
        if guest.driver == "vcx":
            assert max(cq["drv_cons_index"] for cq in show(guest, "cq")) \
                >= 2 * count

        guest.run(f"nvme disconnect -n {NAME}")
        # Without the last-WQE event, the target would drain for a minute.
        guest.wait_until(lambda: all(qp["type"] != "RC"
                                     for qp in show(guest, "qp")), timeout=40)

    guest.run(STOP_TARGET)
    assert not target_srqs(guest)
    assert len(guest.mkeys()) <= keys


def test_consumers_let_go_of_a_dead_adapter(shared_guest):
    """Their drains end only if the driver flushes in the adapter's place."""
    guest = shared_guest(driver="vcx", mkey_cache="cold")
    expect_fatal_error(guest)
    guest.expect_kernel(r"\] (nvme|I/O error)")
    guest.expect_qemu("halted|no command queue", required=False)
    guest.run(START_TARGET + CONNECT)
    guest.wait_until("test -b /dev/nvme0n1")
    copy_and_compare(guest, "16K", 1)

    guest.add_fault("function,count=1")
    mkeys.wait_for_recovery(guest, timeout=50)
    guest.run(f"nvme disconnect -n {NAME}" + STOP_TARGET)
    guest.wait_for_rdma()
    guest.run("loopback-write")
