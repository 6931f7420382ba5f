# SPDX-License-Identifier: GPL-2.0-or-later
"""rdma-core's own suite, against the list of cases that must pass."""

import json
from pathlib import Path

import pytest

HERE = Path(__file__).parent
DEADLINE = 1200
# Known of mlx5_ib: a no-fault prefetch can race with a fault or an munmap.
PREFETCH_RACE = r"umem_odp\.c:\d+ ib_umem_odp_map_dma_and_lock"


def expected_passes(driver):
    """After a case may stand the only driver that passes it."""
    lines = (HERE / "rdma-core.passes").read_text().splitlines()
    return {name for name, *only in map(str.split, lines)
            if not name.startswith("#") and only in ([], [driver])}


@pytest.fixture(scope="module")
def outcomes():
    """The nodes run the suite side by side, for whichever test is first."""
    return {}


def run_suite(nodes):
    jobs = {}
    for driver, guest in nodes.items():
        # Many cases break rules on purpose.
        guest.expect_qemu("^vcx: (QP 0x|MODIFY_CQ|RTS2RTS_QP: stream)")
        guest.expect_kernel("MODIFY_CQ", required=False)
        guest.run("echo 64 > /proc/sys/vm/nr_hugepages")
        jobs[driver] = guest.start(["python3", HERE / "run_rdma_core.py"])
    cases = {driver: [json.loads(line) for line in
                      job.wait(timeout=DEADLINE).stdout.splitlines()]
             for driver, job in jobs.items()}
    nodes["mlx5"].kernel_log.excuse_splat(PREFETCH_RACE)
    return cases


def test_suite(nodes, outcomes, driver, tmp_path):
    if not outcomes:
        outcomes.update(run_suite(nodes))
    cases = outcomes[driver]
    # The reasons for the skips, for the table in docs/roce.md.
    (tmp_path / "cases.json").write_text(json.dumps(cases))

    failures = [f"{case['name']}\n{case['detail']}" for case in cases
                if case["outcome"] == "fail"]
    assert not failures, "\n".join(failures)
    assert {case["name"] for case in cases if case["outcome"] == "pass"} \
        == expected_passes(driver)
