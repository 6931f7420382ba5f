# SPDX-License-Identifier: GPL-2.0-or-later
"""DEVX under stock mlx5_ib.  The suite `extensions` has the long tests."""

import re
from pathlib import Path

from support.mkeys import objects_but_keys

NO_ADDRESSES = "a process's key must be indirect, or an MTT key on a UMEM"
FOREIGN = r"0x\w+ belongs to user context 0x\w+, not to"
REASONS = {
    "PA key": NO_ADDRESSES,
    # The kernel sets the bit that says "on a UMEM".
    "key on a page list": "there is no UMEM 0x0",
    "QP on a page list": "there is no UMEM 0x0",
    "QP for UMRs": "only a QP of the kernel may be QP 0, QP 1 or a QP for",
    "QP that registers": "only a QP of the kernel may register memory",
    "QP with the reserved lkey": "only a QP of the kernel may use the reserv",
    "key in the kernel's PD": "PD 0x1 belongs to the kernel",
    "key in another's PD": f"PD {FOREIGN}",
    "key on another's UMEM": f"UMEM {FOREIGN}",
    "QP on another's UMEM": f"UMEM {FOREIGN}",
    "QP on another's CQ": f"CQ {FOREIGN}",
}


def test_nobody_reaches_only_its_own(nodes):
    guest = nodes["mlx5"]
    for attempt, reason in REASONS.items():
        command = "CREATE_QP" if attempt.startswith("QP") else "CREATE_MKEY"
        guest.expect_qemu(f"^vcx: {command}: {reason}")
    before = objects_but_keys(guest)
    output = guest.run(["python3", Path(__file__).with_name("intruder.py")],
                       user="nobody").stdout
    assert dict(line.split(": ") for line in output.splitlines()) == {
        "own key": "done", "own QP": "done",
        **dict.fromkeys(REASONS, "refused")}
    guest.wait_until(lambda: objects_but_keys(guest) == before)


def test_ucx_makes_its_initiators_through_devx(nodes):
    output = nodes["mlx5"].run(
        "UCX_TLS=dc_mlx5 UCX_LOG_LEVEL=debug UCX_IB_MLX5_DEVX=y "
        "ucx_perftest -l -t tag_bw -s 100000 -n 20 -w 2 < /dev/ptmx").stdout
    assert re.search(r"^Final:\s+20\s", output, re.M)
    assert "created DevX DCI" in output
