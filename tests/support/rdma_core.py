# SPDX-License-Identifier: GPL-2.0-or-later
"""rdma-core's own suite, against a list of the cases that must pass."""

import json

from support.harness import ALWAYS_DEVICE
from vcxlib.build.paths import SOURCE

RUNNER = SOURCE / "tests/roce/run_rdma_core.py"
DEADLINE = 1200
# Known of mlx5_ib: a no-fault prefetch can race with a fault or an munmap.
PREFETCH_RACE = r"umem_odp\.c:\d+ ib_umem_odp_map_dma_and_lock"
# The cases of test_mlx5_mkey invalidate a key that a spare receive still
# names.  Only their keys start at address 0.
SPARE_RECEIVE = (r"^vcx: hazard key-in-use: .* was freed while receive \d+ "
                 r"\(\d+ bytes at 0x0 ")


def listed(path, driver):
    """After a case may stand the only driver that the line is about."""
    return {name for name, *only in map(str.split,
                                        path.read_text().splitlines())
            if not name.startswith("#") and only in ([], [driver])}


def run_suite(nodes):
    jobs = {}
    if ALWAYS_DEVICE.get("check") == "on":
        nodes["mlx5"].expect_qemu(SPARE_RECEIVE)
    for driver, guest in nodes.items():
        # Many cases break rules on purpose.
        guest.expect_qemu("^vcx: (QP 0x|MODIFY_CQ|RTS2RTS_QP: stream)")
        guest.expect_kernel("MODIFY_CQ", required=False)
        guest.run("echo 64 > /proc/sys/vm/nr_hugepages")
        jobs[driver] = guest.start(["python3", RUNNER])
    cases = {driver: [json.loads(line) for line in
                      job.wait(timeout=DEADLINE).stdout.splitlines()]
             for driver, job in jobs.items()}
    nodes["mlx5"].kernel_log.excuse_splat(PREFETCH_RACE)
    return cases


def check(cases, expected_passes):
    failures = [f"{case['name']}\n{case['detail']}" for case in cases
                if case["outcome"] == "fail"]
    assert not failures, "\n".join(failures)
    passes = {case["name"] for case in cases if case["outcome"] == "pass"}
    assert passes == expected_passes, sorted(passes ^ expected_passes)
