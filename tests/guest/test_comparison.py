# SPDX-License-Identifier: GPL-2.0-or-later
"""vcx_ib sends what mlx5_ib sends, or differences.toml says why not."""

from support import both_drivers, comparison
from support.recording import Message, Recording


def test_every_difference_is_listed(boot):
    """The suite "comparison" has the other setups."""
    both_drivers.compare(boot, "generic-stock")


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
