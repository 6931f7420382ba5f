# SPDX-License-Identifier: GPL-2.0-or-later
"""Real drivers on a QEMU with ASan and UBSan, up to its check for leaks."""

import pytest

from support.complaints import expect_fatal_error
from support.harness import wait_until
from support.hotplug import plug, unplug

PORT = ["-device", "pcie-root-port,id=bay"]


def work(guest):
    for command in ["loopback-write -n 20", "verbs-test paged_far_apart",
                    "ping -c 2 -i 0.1 -s 1400 10.0.2.2"]:
        guest.run(command)
    # This one keeps its objects, for the device to dispose of.
    guest.start("loopback-write -w").wait_for_output("holding")


def reset(guest):
    guest.run("cd /sys/class/infiniband/$VCX_DEV/device; "
              "echo flr > reset_method; echo 1 > reset")


@pytest.fixture
def reports(monkeypatch, tmp_path):
    """Where the sanitizers write.  A leak check says that it has run."""
    monkeypatch.setenv("ASAN_OPTIONS", f"log_path={tmp_path}/report")
    monkeypatch.setenv("LSAN_OPTIONS", "log_threads=1")
    return lambda: "".join(path.read_text() for path in tmp_path.iterdir())


def test_work_unplug_and_reset(reports, boot, driver):
    guest = boot(driver=driver, qemu_args=PORT, device={"bus": "bay"})
    # The guest may end before it has noticed the reset.
    expect_fatal_error(guest, required=False)
    guest.expect_qemu("doorbell|bus address", required=False)
    work(guest)
    unplug(guest)
    plug(guest)
    guest.wait_for_rdma()
    work(guest)
    reset(guest)

    guest.close()
    wait_until(lambda: "Processing thread" in reports(), what="a leak check")
    assert "ERROR" not in reports(), reports()
    assert "runtime error" not in reports(), reports()
