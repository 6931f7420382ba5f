# SPDX-License-Identifier: GPL-2.0-or-later
"""vcx_ib sends what mlx5_ib sends, or differences.toml says why not."""

import itertools
import tomllib
from pathlib import Path

from support import comparison, nvme
from support.recording import EVENTS, Message, Recording

ENTRIES = tomllib.loads(
    Path(__file__).with_name("differences.toml").read_text())["difference"]
BUS = "/sys/bus/auxiliary"
MODULES = ["mlx5_ib", "vcx_ib"]
# Its UMR cannot set a page size, so both drivers make each key by command.
SECOND_ADAPTER = "vcx,id=second,addr=1d.0,umr-page-size=off"


def record(guest, module, adapter, is_first):
    """Bind the driver, run the workloads and unbind it."""
    recording = Recording()
    driver = f"{BUS}/drivers/{module}.rdma"
    seen = len(guest.qemu_log.lines())

    def end_step(step):
        nonlocal seen
        lines = guest.qemu_log.lines()
        recording.add(step, lines[seen:])
        seen = len(lines)

    device = guest.run(f"echo {adapter} > {driver}/bind; "
                       "ls /sys/class/infiniband").stdout.strip()
    job = guest.start(["each-verb", *([] if is_first else ["--pinned"])],
                      env={"VCX_DEV": device, "VERBS_TEST_STEP": "1"})
    for done in itertools.count():
        step = job.wait_for_output(rf"\A(?:.*\n){{{done}}}at (.*)\n")[1]
        end_step(step)
        job.write("\n")
        if step == "context: close":
            break
    job.wait()

    if is_first:
        guest.run(nvme.START_TARGET + "nvme discover -t rdma -a $VCX_ADDR")
        guest.run(nvme.STOP_TARGET)
        end_step("NVMe")
    guest.run(f"echo {adapter} > {driver}/unbind")
    end_step("unload")
    return recording


def test_every_difference_is_listed(boot):
    # Neither cache is filled ahead: this profile has no limits for mlx5_ib's.
    # An IOMMU would change the page sizes, and so the list.
    guest = boot(driver="vcx", kernel="stock", mkey_cache="cold", iommu=False,
                 device={"profile": "generic", "virtual-function": "off"},
                 append=["mlx5_core.prof_sel=1"],
                 qemu_args=["-device", SECOND_ADAPTER], fresh_boot=True)
    guest.expect_qemu("nic second has no peer|^vcx_dump_")
    first, second = guest.run(f"ls {BUS}/drivers/vcx_ib.rdma | grep mlx5_core"
                              ).stdout.split()
    guest.wait_until(f"grep -q {guest.netdev} /proc/net/if_inet6")
    guest.run(f"cd {BUS}; echo 0 > drivers_autoprobe; modprobe mlx5_ib; "
              f"for each in {first} {second}; do "
              "echo $each > drivers/vcx_ib.rdma/unbind; done")
    guest.qmp("trace-event-set-state", name=EVENTS, enable=True)

    found = comparison.differences(
        *(record(guest, module, first, True) for module in MODULES))
    found += [
        each._replace(step=f"by command, {each.step}")
        for each in comparison.differences(
            *(record(guest, module, second, False) for module in MODULES))]
    problems = comparison.judge(found, ENTRIES)
    assert not problems, "\n".join(problems)


def recording_of(*messages):
    recording = Recording()
    recording.steps["step"] = [Message(*each) for each in messages]
    return recording


def test_unlisted_and_stale_both_count():
    found = comparison.differences(
        recording_of(("A", {"same": 1, "size": 2}), ("B", {}), ("C", {})),
        recording_of(("B", {}), ("A", {"same": 1, "flag": 1, "size": 3})))
    entry = {"name": "sizes", "step": "*", "message": "A", "mlx5": "0x2",
             "vcx": "0x3", "field": ["size", "same"], "reason": "any will do"}

    assert comparison.judge(found, [entry]) == [
        "stale: field 'same' of 'sizes'",
        "unlisted: [step] A: flag is 0x0 under mlx5_ib, 0x1 under vcx_ib",
        "unlisted: [step] C: count is 1 under mlx5_ib, 0 under vcx_ib",
        "unlisted: [step] all: order is A, B under mlx5_ib, B, A under vcx_ib",
    ]
